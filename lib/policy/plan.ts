import type { Path } from "../definitions/path.ts";
import { fields, type Location } from "./location.ts";
import { kindsOf, namesPod } from "./match.ts";
import type { PathTest, Policy } from "./policy.ts";
import { LABELS } from "./view.ts";

/** A policy aimed at one part of a definition: the definition itself, or its pod template. */
export interface Binding {
  policy: Policy;
  onTemplate: boolean;
  /** The policy's location and tests, from the root of the definition. */
  location: Location;
  tests: readonly (PathTest | undefined)[];
  /** Above this depth a missing step is not made, as the walk could never reach its end. */
  createsFrom: number;
  /** Where the labels that it matches on are. */
  labels: Path;
  /** What `woken` has worked out so far. */
  wakes: (readonly number[] | undefined)[];
}

/** The policies of one priority that could match a kind, in running order. */
export interface Tier {
  bindings: readonly Binding[];
  maxPasses: number;
}

/** All that decides which policies a definition could meet, and where. */
export interface Shape {
  kind: string;
  template: Path | undefined;
  /** Set for a definition that has labels but no `metadata`. */
  labels: Path | undefined;
}

/** Works out the tiers for each shape of definition, once. */
export function planner(policies: readonly Policy[]): (shape: Shape) => readonly Tier[] {
  // If a policy writes `kind`, any other may come to match.
  const indexed = !policies.some((policy) => policy.location[0]?.name === "kind");
  const named = new Set(policies.flatMap((policy) => kindsOf(policy) ?? []));
  const plans = new Map<string, { shape: Shape; tiers: readonly Tier[] }[]>();

  return (shape) => {
    // The kinds that no policy names share one plan, so definitions cannot make the index grow.
    const kind = named.has(shape.kind) ? shape.kind : "";
    const known = plans.get(kind) ?? [];
    const plan = known.find((other) => alike(other.shape, shape));
    if (plan) return plan.tiers;
    const mayMatch = (policy: Policy): boolean => !indexed || (kindsOf(policy)?.includes(kind) ?? true);
    const tiers = byPriority(policies).flatMap((tier) => planTier(tier, shape, mayMatch));
    plans.set(kind, [...known, { shape, tiers }]);
    return tiers;
  };
}

function alike(a: Shape, b: Shape): boolean {
  return samePath(a.template, b.template) && samePath(a.labels, b.labels);
}

function samePath(a: Path | undefined, b: Path | undefined): boolean {
  return a === b || (a?.length === b?.length && a !== undefined && a.every((step, depth) => step === b?.[depth]));
}

function byPriority(policies: readonly Policy[]): Policy[][] {
  const tiers: Policy[][] = [];
  for (const policy of policies) {
    const last = tiers.at(-1);
    if (last && last[0]?.priority === policy.priority) last.push(policy);
    else tiers.push([policy]);
  }
  return tiers;
}

function planTier(policies: readonly Policy[], shape: Shape, mayMatch: (policy: Policy) => boolean): Tier[] {
  const aimed = policies.map((policy) =>
    [mayMatch(policy) && onDefinition(policy, shape), onTemplate(policy, shape)].filter((binding) => !!binding),
  );
  const bindings = aimed.flat();
  // As in Gatekeeper, each policy buys a pass whether it matches or not. One that runs in two places buys two.
  const maxPasses = aimed.reduce((sum, own) => sum + Math.max(1, own.length), 1);
  return bindings.length > 0 ? [{ bindings, maxPasses }] : [];
}

function onDefinition(policy: Policy, { labels }: Shape): Binding | undefined {
  if (!labels || policy.location[0]?.name !== "metadata") return bind(policy, [], 0, labels ?? LABELS);
  return policy.location[1]?.name === "labels" ? bind(policy, labels, LABELS.length, labels) : undefined;
}

function onTemplate(policy: Policy, { template }: Shape): Binding | undefined {
  if (!template || !namesPod(policy)) return undefined;
  const binding = bind(policy, template, 0, [...template, ...LABELS]);
  binding.onTemplate = true;
  return binding;
}

/** Puts `prefix` in the place of the location's first `replaced` steps. */
function bind(policy: Policy, prefix: Path, replaced: number, labels: Path): Binding {
  const location = [...fields(prefix), ...policy.location.slice(replaced)];
  const tests = location.map((_, depth) => policy.tests[depth - prefix.length + replaced]);
  const lastNeeded = location.findLastIndex((step, depth) => step.type === "glob" || tests[depth] === "MustExist");
  const createsFrom = policy.action.type === "remove" ? location.length : lastNeeded + 1;
  return { policy, onTemplate: false, location, tests, createsFrom, labels, wakes: [] };
}
