import type { Check, Policy } from "./policy.ts";
import { groupOf, type View } from "./view.ts";

/** Why the policy is not for this type, or nothing if it is. */
export function typeMismatch({ applyTo, match }: Policy, apiVersion: string, kind: string): string | undefined {
  if (applyTo && !applyTo.some((entry) => entry.kinds.includes(kind) && entry.apiVersions.includes(apiVersion))) {
    return applyTo.some((entry) => entry.kinds.includes(kind))
      ? "applyTo lists this kind only under another group or version"
      : "applyTo does not list this kind";
  }
  if (match.kinds.length === 0) return undefined;
  const group = groupOf(apiVersion);
  const listed = match.kinds.some((entry) => admits(entry.kinds, kind) && admits(entry.apiGroups, group));
  return listed ? undefined : "match.kinds does not list this group and kind";
}

/** Why the first check that fails does, or nothing if all hold. */
export function mismatch(checks: readonly Check[], view: View): string | undefined {
  for (const check of checks) if (!check.holds(view)) return check.otherwise;
  return undefined;
}

/** Whether it asks for Pods by name. A policy for every kind labels a workload, and leaves its template alone. */
export function namesPod(policy: Policy): boolean {
  const named =
    policy.applyTo !== undefined ||
    policy.match.kinds.some((entry) => entry.kinds.includes("Pod") && admits(entry.apiGroups, ""));
  return named && !typeMismatch(policy, "v1", "Pod");
}

function admits(names: readonly string[], name: string): boolean {
  return names.length === 0 || names.includes(name) || names.includes("*");
}
