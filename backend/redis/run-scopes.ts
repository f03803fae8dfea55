import { SpeclaneError } from "../../lib/definitions/errors.ts";
import type { Scope } from "../../lib/pipeline/reapply/coverage.ts";
import { labelMatcher } from "../../lib/pipeline/reapply/labels.ts";
import type { RunRecord } from "../../lib/pipeline/reapply/record.ts";
import type { RunSelection } from "../../lib/pipeline/reapply/run.ts";
import { type Context, scopesOf, type Scope as TargetScope } from "./context.ts";

/** Spells a selection out for each target that it can mean. A name that only some platforms allow is no mistake. */
export async function runScopes(context: Context, selection: RunSelection): Promise<Scope[]> {
  const { namespace, label } = selection;
  const limitedTo = context.caller?.namespaces;
  if (namespace !== undefined && limitedTo?.includes(namespace) === false)
    throw new SpeclaneError(
      "forbidden",
      `this token may not use namespace ${namespace}, only: ${limitedTo.join(", ")}`,
    );
  if (label !== undefined) labelMatcher(label);

  const spelled = await Promise.allSettled(
    scopesOf(context, selection.target).map(
      async (scope): Promise<Scope> => ({
        target: scope.target,
        platform: scope.platform.name,
        group: selection.group === undefined ? undefined : scope.platform.groupName(selection.group),
        kinds: selection.kind === undefined ? undefined : await kindsOf(context, scope, selection.kind),
        namespaces: namespace === undefined ? limitedTo : [namespace],
        label,
      }),
    ),
  );
  const scopes = spelled.flatMap((one) => (one.status === "fulfilled" ? [one.value] : []));
  for (const one of spelled)
    if (one.status === "rejected" && (scopes.length === 0 || !(one.reason instanceof SpeclaneError))) throw one.reason;
  return scopes;
}

async function kindsOf({ store }: Context, { target, platform }: TargetScope, list: string): Promise<string[]> {
  const [scopes, inUse] = await Promise.all([store.definitions.scopes(target), store.definitions.kinds(target)]);
  return list.split(",").flatMap((text) => {
    const typed = text.trim();
    if (!/^[\w.-]+$/.test(typed)) throw new SpeclaneError("invalid-input", `${JSON.stringify(typed)} is not a kind`);
    if (platform.name !== "kubernetes" && /^apps?$/i.test(typed)) return ["App"];
    if (platform.name === "marathon") throw new SpeclaneError("not-found", `target ${target} has only the kind App`);
    const ids = platform.spell(`${typed}/any`, { defaultNamespace: "default", scopes }, inUse);
    return ids.map((id) => platform.facts(id).kind);
  });
}

/** A limited token sees the runs that stay inside its limits. */
export function maySeeRun({ caller }: Context, { scopes }: RunRecord): boolean {
  return scopes.every(
    ({ target, namespaces }) =>
      (caller?.targets?.includes(target) ?? true) &&
      (!caller?.namespaces || (namespaces?.every((name) => caller.namespaces?.includes(name)) ?? false)),
  );
}
