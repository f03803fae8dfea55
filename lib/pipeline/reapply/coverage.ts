import { isObject } from "../../definitions/json.ts";
import { valueAt } from "../../definitions/path.ts";
import type { PlatformName } from "../../platforms/platform.ts";
import { platformOf } from "../../platforms/registry.ts";
import { isInReach } from "../access.ts";
import { groupsCovering } from "../groups.ts";
import type { Head, Stored } from "../work.ts";
import { labelMatcher } from "./labels.ts";

/** A selection on one target, in that target's own spelling. */
export interface Scope {
  target: string;
  platform: PlatformName;
  group?: string;
  kinds?: string[];
  /** From the selection, or from the token of whoever asked. */
  namespaces?: string[];
  label?: string;
  /** Only what this run wrote, and what else was rendered under its set. */
  undoing?: { run: string; policySet?: string };
}

/** Whether its id alone leaves a definition in. */
export function mayCover({ platform: name, namespaces, kinds }: Scope, id: string): boolean {
  const platform = platformOf(name);
  return isInReach(platform, namespaces, id) && (kinds?.includes(platform.facts(id).kind) ?? true);
}

export function selector(scope: Scope): (id: string, stored: Stored) => boolean {
  const { group, label, undoing } = scope;
  const platform = platformOf(scope.platform);
  const matches = label === undefined ? undefined : labelMatcher(label);
  return (id, { head, current }) => {
    if (!current?.rendered || !mayCover(scope, id)) return false;
    // The run itself may have taken away the label that selected it.
    if (undoing && isChangeOf(undoing.run, head.change)) return true;
    if (group !== undefined && !groupsCovering(platform, head.group).includes(group)) return false;
    if (!matches) return true;
    const path = platform.subject(current.rendered, id).standIn?.labels ?? ["metadata", "labels"];
    const labels = valueAt(current.rendered, path);
    return matches(isObject(labels) ? labels : {});
  };
}

/** An undo leaves alone what the undone set never reached. */
export function isSpared({ undoing }: Scope, head: Head): boolean {
  return undoing !== undefined && head.policySet !== undoing.policySet;
}

/** Whether two runs could come to cover the same definition. Groups and labels can change, so they do not count. */
export function overlap(some: readonly Scope[], others: readonly Scope[]): boolean {
  const meet = (a?: string[], b?: string[]): boolean => !a || !b || a.some((item) => b.includes(item));
  return some.some((a) =>
    others.some((b) => a.target === b.target && meet(a.namespaces, b.namespaces) && meet(a.kinds, b.kinds)),
  );
}

/** A run's changes are numbered, so that sending one again after a crash sends nothing new. */
export function changeIdOf(run: string, number: number): string {
  return `c-${run}.${number}`;
}

function isChangeOf(run: string, change: string): boolean {
  return change.startsWith(`c-${run}.`);
}
