import type { Match, Policy } from "./policy.ts";
import { groupOf, type View } from "./view.ts";

/** Why the policy does not match, or nothing if it does. */
export function mismatch(policy: Policy, view: View): string | undefined {
  if (!view.exists) return "the workload has no pod template";
  return typeMismatch(policy, view.apiVersion, view.kind) ?? checkMismatch(policy.match, view);
}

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

export function checkMismatch({ checks }: Match, view: View): string | undefined {
  for (const check of checks) if (!check.holds(view)) return check.otherwise;
  return undefined;
}

/** The only kinds that the policy can match, or nothing if it can match any. */
export function kindsOf({ applyTo, match }: Policy): string[] | undefined {
  if (applyTo) return applyTo.flatMap((entry) => entry.kinds);
  if (match.kinds.length === 0 || match.kinds.some((entry) => admits(entry.kinds, "*"))) return undefined;
  return match.kinds.flatMap((entry) => entry.kinds);
}

/** Whether it asks for Pods by name. A policy for every kind labels a workload, and leaves its template alone. */
export function namesPod({ applyTo, match }: Policy): boolean {
  if (applyTo) return applyTo.some((entry) => entry.kinds.includes("Pod") && entry.apiVersions.includes("v1"));
  return match.kinds.some((entry) => entry.kinds.includes("Pod") && admits(entry.apiGroups, ""));
}

function admits(names: readonly string[], name: string): boolean {
  return names.length === 0 || names.includes(name) || names.includes("*");
}
