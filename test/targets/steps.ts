/** A journal that notes its calls, and where each id stands by them. */
export function recordingJournal(change = "change-1") {
  const outcomes = {};
  const calls = [];
  const note = (call, outcome, ids) => {
    calls.push([call, ids]);
    for (const id of ids) outcomes[id] = outcome;
  };
  return {
    change,
    outcomes,
    calls,
    sending: async (ids) => note("sending", "unknown", ids),
    notWritten: async (ids) => note("notWritten", "not-written", ids),
    written: async (receipts) =>
      note(
        "written",
        "written",
        receipts.map(({ id }) => id),
      ),
  };
}

export const configMap = (name, data = { a: "1" }) => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name },
  data,
});

/** A write, which serves as a step too. With no definition it is a deletion. */
export function writeOf(id, definition = undefined, more = {}) {
  const action = definition ? "create" : "delete";
  return { id, definition, action, mode: "merge", recreate: false, revision: 1, patch: [], inDoubt: false, ...more };
}
