import type { ApplyTo } from "../policy.ts";
import type { Field } from "./field.ts";

const MAX_TYPES = 1000;

export function readApplyTo(field: Field): ApplyTo[] {
  const entries = nonEmpty(field.required('list the types, such as {groups: [""], versions: [v1], kinds: [Pod]}'));
  let types = 0;
  return entries.flatMap((entry) => {
    entry.object(["groups", "versions", "kinds", "operations"]);
    const groups = names(entry.get("groups"));
    const versions = names(entry.get("versions"));
    const kinds = names(entry.get("kinds"));
    types += groups.length * versions.length * kinds.length;
    if (types > MAX_TYPES) return entry.fault(`brings applyTo to over ${MAX_TYPES} types`) ?? [];
    if (!coversWrites(entry.get("operations"))) return [];
    const apiVersions = groups.flatMap((group) => versions.map((at) => (group ? `${group}/${at}` : at)));
    return [{ apiVersions, kinds }];
  });
}

function nonEmpty(field: Field): Field[] {
  if (Array.isArray(field.raw) && field.raw.length === 0) field.fault("must not be empty");
  return field.items();
}

function names(field: Field): string[] {
  const listed = nonEmpty(field.required()).flatMap((item) => item.string() ?? []);
  if (listed.includes("*")) field.warn("policy-field-ignored", "* is no wildcard in applyTo, and matches nothing");
  return listed;
}

/** A definition is rendered from its source every time, so there is no telling a creation from an update. */
function coversWrites(field: Field): boolean {
  const operations = field.items().map((item) => item.oneOf(["CREATE", "UPDATE", "DELETE", "CONNECT", "*"]));
  if (operations.length === 0 || operations.includes("*")) return true;
  const [creates, updates] = [operations.includes("CREATE"), operations.includes("UPDATE")];
  if (creates !== updates) field.warn("policy-field-ignored", "the policy runs on creations and updates alike");
  else if (!creates) field.warn("policy-never-runs", "policies run only on what is created or updated");
  return creates || updates;
}
