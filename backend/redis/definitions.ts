import { SpeclaneError } from "../../lib/definitions/errors.ts";
import type { Head, Revision as StoredRevision } from "../../lib/pipeline/work.ts";
import { explainFields, whyAbsent } from "../../lib/policy/explain.ts";
import { diff, maskPatch, type Patch } from "../../lib/resolve/diff.ts";
import { readableDiff } from "../../lib/resolve/readable-diff.ts";
import type {
  Definition,
  DefinitionQuery,
  DefinitionRef,
  DefinitionSummary,
  Explanation,
  GroupRevision,
  LocalBackend,
  Page,
  Revision,
} from "../backend.ts";
import { badCursor, type Context, idsOf, membersOf, pageSize, type Scope, scopeOf, scopesOf } from "./context.ts";

const IDS_AT_ONCE = 2000;

export async function listDefinitions(context: Context, query: DefinitionQuery): Promise<Page<DefinitionSummary>> {
  const { store } = context;
  const limit = pageSize(query);
  const [, fromTarget = "", after] = /^([\w.-]+):(.+)$/.exec(query.cursor ?? "") ?? [];
  if (query.cursor !== undefined && after === undefined) throw badCursor();
  const policySet = await store.policySets.current();

  const items: DefinitionSummary[] = [];
  for (const scope of scopesOf(context, query.target).filter(({ target }) => target >= fromTarget)) {
    // One more than fits tells whether there is another page.
    const ids = await matchingIds(
      context,
      scope,
      query,
      scope.target === fromTarget ? after : undefined,
      limit + 1 - items.length,
    );
    for (const [id, head] of await store.definitions.heads(scope.target, ids))
      items.push(summaryOf(scope.target, id, head, policySet));
    const last = items[limit - 1];
    if (last && items.length > limit) return { items: items.slice(0, limit), next: `${last.target}:${last.id}` };
  }
  return { items };
}

async function matchingIds(
  context: Context,
  scope: Scope,
  query: DefinitionQuery,
  after: string | undefined,
  count: number,
): Promise<string[]> {
  const search = query.search?.toLowerCase() ?? "";
  const matches = (id: string): boolean =>
    scope.reaches(id) &&
    id.toLowerCase().includes(search) &&
    (query.namespace === undefined || scope.platform.facts(id).namespace === query.namespace);

  if (query.group !== undefined) {
    const members = await membersOf(context, scope, query.group, query.target === undefined);
    return members.filter((id) => id > (after ?? "") && matches(id)).slice(0, count);
  }
  const found: string[] = [];
  for (let from = after, size = count; ; size = IDS_AT_ONCE) {
    const ids = await context.store.definitions.ids(scope.target, { after: from, count: size });
    found.push(...ids.filter(matches));
    if (found.length >= count || ids.length < size) return found.slice(0, count);
    from = ids.at(-1);
  }
}

function summaryOf(target: string, id: string, head: Head, current: string | undefined): DefinitionSummary {
  const { group, revision, change, actor, time, policySet } = head;
  return { target, id, group, revision, change, actor, time, policySet, outdated: policySet !== current };
}

/** A definition that has at least one revision, though the last may be its deletion. */
async function find(context: Context, ref: DefinitionRef): Promise<{ target: string; id: string; head: Head }> {
  const scope = scopeOf(context, ref.target);
  const [id = ref.id] = await idsOf(context, scope, { ids: [ref.id], namespace: ref.namespace });
  const head = (await context.store.definitions.heads(scope.target, [id])).get(id);
  if (head && head.revision > 0) return { target: scope.target, id, head };
  throw new SpeclaneError("not-found", `is not a definition of target ${scope.target}`, { id });
}

async function revisionOf({ store }: Context, target: string, id: string, number: number): Promise<StoredRevision> {
  const revision = await store.definitions.revision(target, id, number);
  if (revision) return revision;
  throw new SpeclaneError("not-found", `has no revision ${number}, or no longer keeps it`, { id });
}

function deleted(id: string, revision: number): SpeclaneError {
  return new SpeclaneError("not-found", `was deleted in revision ${revision}; its history remains`, { id });
}

export async function definition(context: Context, ref: DefinitionRef & { revision?: number }): Promise<Definition> {
  const { target, id, head } = await find(context, ref);
  const { source, rendered, revision, change, actor, time } = await revisionOf(
    context,
    target,
    id,
    ref.revision ?? head.revision,
  );
  if (!source || !rendered) throw deleted(id, revision);
  const summary = summaryOf(
    target,
    id,
    { ...head, revision, change, actor, time },
    await context.store.policySets.current(),
  );
  return { ...summary, source: context.masker.mask(source), rendered: context.masker.mask(rendered) };
}

export async function lookUp(
  context: Context,
  selection: Parameters<LocalBackend["lookUp"]>[0],
): Promise<Definition[]> {
  const { store, masker } = context;
  const scope = scopeOf(context, selection.target);
  const ids = "ids" in selection ? selection.ids : await membersOf(context, scope, selection.group, false);
  const stored = await store.definitions.load(scope.target, ids.filter(scope.reaches));
  const policySet = await store.policySets.current();
  return [...stored].flatMap(([id, { head, current: { source, rendered } = {} }]) => {
    if (!source || !rendered) return [];
    const summary = summaryOf(scope.target, id, head, policySet);
    return { ...summary, source: masker.mask(source), rendered: masker.mask(rendered) };
  });
}

export async function history(context: Context, ref: DefinitionRef): Promise<Revision[]> {
  const { target, id } = await find(context, ref);
  const revisions = await context.store.definitions.revisions(target, id);
  return revisions.map(({ revision, change, actor, time, action, patch, rendered }) => {
    return {
      revision,
      change,
      actor,
      time,
      action,
      patch: maskPatch(patch ?? diff(undefined, rendered), rendered, context.masker),
    };
  });
}

export async function groupHistory(
  context: Context,
  ref: { target?: string; group: string },
): Promise<GroupRevision[]> {
  const { target, platform, reaches } = scopeOf(context, ref.target);
  const entries = await context.store.definitions.groupHistory(target, platform.groupName(ref.group));
  const seen = entries
    .map((entry) => ({ ...entry, members: entry.members.filter(({ id }) => reaches(id)) }))
    .filter(({ members }) => members.length > 0);
  if (seen.length === 0) throw new SpeclaneError("not-found", `target ${target} has no group ${ref.group}`);
  return seen.map(({ revision, change, actor, time, members }) => {
    const action = revision === 1 ? "create" : members.every(({ to }) => to === 0) ? "delete" : "update";
    return { revision, change, actor, time, action, members };
  });
}

export async function compare(
  context: Context,
  ref: DefinitionRef & { from?: number; to: number },
): Promise<{ patch: Patch; diff: string }> {
  const { target, id } = await find(context, ref);
  const after = await revisionOf(context, target, id, ref.to);
  const before =
    ref.from === undefined
      ? await predecessor(context, target, id, after)
      : await revisionOf(context, target, id, ref.from);
  const patch = maskPatch(diff(before?.rendered, after.rendered), after.rendered, context.masker);
  return { patch, diff: readableDiff(before?.rendered, after.rendered, context.masker) };
}

/** Numbers can have gaps, where a write got no answer. */
async function predecessor(
  { store }: Context,
  target: string,
  id: string,
  of: StoredRevision,
): Promise<StoredRevision | undefined> {
  if (!of.patch) return undefined;
  const before = (await store.definitions.revisions(target, id)).findLast(({ revision }) => revision < of.revision);
  if (before) return before;
  throw new SpeclaneError("not-found", `no longer keeps the revision before ${of.revision}`, { id });
}

export async function explain(context: Context, ref: DefinitionRef & { pointer?: string }): Promise<Explanation[]> {
  const { pointer = "" } = ref;
  if (pointer !== "" && !pointer.startsWith("/")) {
    throw new SpeclaneError(
      "invalid-input",
      "a field is named by a JSON pointer, such as /spec/template/spec/containers/0/image",
    );
  }
  const { target, id, head } = await find(context, ref);
  const { rendered, edits } = await revisionOf(context, target, id, head.revision);
  if (!rendered) throw deleted(id, head.revision);
  const fields = explainFields(rendered, edits, context.masker, pointer);
  if (fields.length > 0) return fields;
  const why = whyAbsent(edits, pointer);
  throw new SpeclaneError("not-found", `has no such field${why ? `: ${why}` : ""}`, { id, path: pointer });
}
