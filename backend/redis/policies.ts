import { refuseIfAny, SpeclaneError } from "../../lib/definitions/errors.ts";
import type { JsonObject } from "../../lib/definitions/json.ts";
import { checkJson } from "../../lib/definitions/limits.ts";
import { compilePolicies } from "../../lib/policy/policy-set.ts";
import type { PolicySetSummary } from "../backend.ts";
import type { Context } from "./context.ts";

export async function pushPolicies(
  { store, caller }: Context,
  request: { policies: JsonObject[]; actor?: string },
): Promise<PolicySetSummary> {
  if (caller?.targets || caller?.namespaces) {
    throw new SpeclaneError("forbidden", "policies hold for every target, so a limited token may not push them");
  }
  refuseIfAny(request.policies.flatMap((policy, index) => checkJson(policy).map((fault) => ({ ...fault, index }))));
  const set = await compilePolicies(request.policies);
  const { record } = await store.policySets.push(set, caller?.name ?? request.actor ?? "anonymous", "always");
  return { ...record, current: true };
}

export async function policySets({ store }: Context): Promise<PolicySetSummary[]> {
  const [current, records] = await Promise.all([store.policySets.current(), store.policySets.list()]);
  return records.map((record) => ({ ...record, current: record.id === current }));
}
