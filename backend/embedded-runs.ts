import { describe } from "../lib/definitions/errors.ts";
import { isGoing, type Run } from "../lib/pipeline/reapply/run.ts";
import { policySetId } from "../lib/store/policy-sets.ts";
import type { Services } from "../queues/services.ts";
import type { Backend } from "./backend.ts";
import type { Opening } from "./open.ts";
import { readPolicies } from "./policy-files.ts";

/**
 * With the workers in a command's own process, a run moves only if that command starts it or waits for it. So `get`
 * never rolls a fleet because an earlier `reapply` was killed. The workers drive the runs in `wanted`.
 */
export function drivingOwnRuns(backend: Backend, wanted: Set<string>): Backend {
  const own = (run: Run): Run => {
    wanted.add(run.id);
    return run;
  };
  return {
    ...backend,
    startRun: async (request) => own(await backend.startRun(request)),
    resumeRun: async (id, changes) => own(await backend.resumeRun(id, changes)),
    undoRun: async (id, options) => own(await backend.undoRun(id, options)),
    run(id, options) {
      if (options?.waitMs) wanted.add(id);
      return backend.run(id, options);
    },
  };
}

export async function mentionLeftRuns({ store }: Services, { notify }: Opening): Promise<void> {
  for (const { id } of (await store.runs.open()).filter(({ state }) => isGoing(state)))
    notify(`an earlier command left run ${id} unfinished; \`speclane reapply resume ${id}\` goes on with it`);
}

/** An embedded run would push the configured policies if they were edited, so its preview reads them, and pushes nothing. */
export function previewingEdits(backend: Backend, { config, store }: Services, { notify }: Opening): Backend {
  return {
    ...backend,
    async previewRun(request) {
      if (request.policies || config.policies === undefined) return backend.previewRun(request);
      const { set, warnings } = await readPolicies(config.policies);
      if (policySetId(set) === (await store.policySets.configured())) return backend.previewRun(request);
      for (const warning of warnings) notify(`warning: ${describe(warning)}`);
      notify("previewing the edited policies, which have not been pushed");
      return backend.previewRun({ ...request, policies: set.policies.map(({ document }) => document) });
    },
  };
}
