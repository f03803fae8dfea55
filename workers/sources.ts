import { type Fault, refuseIfAny, SpeclaneError } from "../lib/definitions/errors.ts";
import { equal, type JsonObject } from "../lib/definitions/json.ts";
import { unmask } from "../lib/definitions/secrets.ts";
import { isLive, revisionsBefore } from "../lib/pipeline/groups.ts";
import type { Wanted } from "../lib/pipeline/normalize.ts";
import { mapGathering } from "../lib/pipeline/pace.ts";
import type { Entry, Header, Revision, Stored } from "../lib/pipeline/work.ts";
import { platformOf } from "../lib/platforms/registry.ts";
import type { Services } from "../queues/services.ts";

/** What a change wants to stand on the target, and what it wants gone. */
export interface Sources {
  wanted: Wanted[];
  deletions: string[];
}

const IMPORT_HINT = "no source is stored to merge this into; send the whole definition, or run `speclane import` first";

/** What was sent, with each masked value restored. */
export async function sentSources(
  header: Header,
  entries: readonly Entry[],
  stored: ReadonlyMap<string, Stored>,
  faults: Fault[],
): Promise<Sources> {
  const wanted = await mapGathering(entries, faults, ({ id, index, definition = {} }): Wanted => {
    const current = stored.get(id)?.current;
    const unmasked = unmask(
      definition,
      [current?.source, current?.rendered].filter((known) => known !== undefined),
    );
    refuseIfAny(unmasked.faults);
    const merge = header.mode === "merge" ? { base: current?.source, hint: IMPORT_HINT } : undefined;
    return { id, index, definition: unmasked.definition, unknownFields: header.unknownFields ?? "fit", merge };
  });
  return { wanted, deletions: [] };
}

/** What is stored now. A definition that has been deleted meanwhile stays deleted. */
export function storedSources(
  header: Pick<Header, "mode" | "afterLateWrite">,
  stored: ReadonlyMap<string, Stored>,
): Sources {
  const sources: Sources = { wanted: [], deletions: [] };
  for (const [id, { head, current }] of stored) {
    // A repair puts back what was deployed. Only a re-apply rolls new policies out.
    const definition = header.mode === "repair" ? current?.rendered : current?.source;
    if (current && definition) sources.wanted.push({ id, definition, unknownFields: current.unknownFields });
    else if (head.deleted && header.afterLateWrite) sources.deletions.push(id);
  }
  return sources;
}

export async function liveSources(
  { targets }: Services,
  header: Header,
  entries: readonly Entry[],
  faults: Fault[],
): Promise<Sources> {
  const target = await targets.open(header.target);
  if (!target.read) throw new SpeclaneError("invalid-input", `target ${header.target} cannot be read from`);
  const wanted: Wanted[] = [];
  for (const { id } of entries) {
    const definition = await target.read(id);
    if (definition) wanted.push({ id, definition, unknownFields: header.unknownFields ?? "fit" });
    else faults.push({ code: "not-found", id, message: `does not exist on target ${header.target}` });
  }
  return { wanted, deletions: [] };
}

/** The sources of earlier revisions, for some definitions or for a whole group. */
export async function earlierSources(
  services: Services,
  header: Header,
  entries: readonly Entry[],
  faults: Fault[],
): Promise<Sources> {
  const { definitions } = services.store;
  const numbers = header.wholeGroup
    ? await groupRevisions(services, header)
    : new Map(entries.map(({ id }) => [id, header.toRevision]));
  const heads = await definitions.heads(header.target, [...numbers.keys()]);
  const nested = platformOf(header.platform).enclosingGroups !== undefined;
  const sources: Sources = { wanted: [], deletions: [] };
  if (header.wholeGroup && !nested) await refuseIfUnheld(services, header, [...numbers.keys()]);

  for (const [id, number] of numbers) {
    const head = heads.get(id);
    if (header.wholeGroup && number === 0) {
      if (isLive(head) && (nested || head.group === header.group)) sources.deletions.push(id);
      continue;
    }
    const revision =
      number === undefined
        ? lastOtherSource(await definitions.revisions(header.target, id))
        : await definitions.revision(header.target, id, number);
    if (revision?.source)
      sources.wanted.push({ id, definition: revision.source, unknownFields: revision.unknownFields });
    else if (!revision)
      faults.push({ code: "not-found", id, message: whyNoRevision(header, head !== undefined, number) });
    else if (isLive(head)) sources.deletions.push(id);
  }
  return sources;
}

/** A definition that left the group just as its rollback was accepted is in no lane of it, so others may be writing it. */
async function refuseIfUnheld({ store }: Services, header: Header, ids: readonly string[]): Promise<void> {
  const held = await store.changes.heldLanes(header.id);
  const unheld = held ? ids.filter((id) => !held.has(platformOf(header.platform).facts(id).lane)) : [];
  const message = `left group ${header.group} while this rollback was being accepted; roll back again`;
  refuseIfAny(unheld.map((id) => ({ code: "conflict", id, message })));
}

/** Revisions that only a policy set apart have the same source, so going back to one of them would change nothing. */
function lastOtherSource(revisions: readonly Revision[]): Revision | undefined {
  const current: JsonObject | undefined = revisions.at(-1)?.source;
  return revisions.findLast(({ source }) => source !== undefined && !equal(source, current));
}

function whyNoRevision({ target }: Header, known: boolean, number: number | undefined): string {
  if (!known) return `is not a definition of target ${target}`;
  return number === undefined
    ? "has no earlier source to go back to"
    : `has no revision ${number}, or no longer keeps it`;
}

async function groupRevisions(
  { store }: Services,
  { target, group = "", toRevision }: Header,
): Promise<Map<string, number>> {
  const history = await store.definitions.groupHistory(target, group);
  const [oldest = 0, latest = 0] = [history[0]?.revision, history.at(-1)?.revision];
  const goal = toRevision ?? latest - 1;
  if (goal >= Math.max(1, oldest - 1) && goal <= latest)
    return revisionsBefore(history.filter(({ revision }) => revision > goal));
  const missing = toRevision === undefined ? "no earlier revision" : `no revision ${toRevision}, or no longer keeps it`;
  throw new SpeclaneError("not-found", `group ${group} has ${missing}`);
}
