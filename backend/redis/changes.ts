import { SpeclaneError } from "../../lib/definitions/errors.ts";
import { type Change, type ChangeRequest, type ChangeSummary, hasEnded } from "../../lib/pipeline/change.ts";
import type { Expectation } from "../../lib/pipeline/work.ts";
import { type ChangeRecord, headline } from "../../lib/store/changes.ts";
import type { Health } from "../../lib/targets/target.ts";
import { admit } from "../../queues/admission.ts";
import { prepare, type Submission } from "../../queues/prepare.ts";
import { checkRequest } from "../../queues/request.ts";
import { preview as runPreview } from "../../workers/preview.ts";
import type { ChangeQuery, Page, SelectionChange } from "../backend.ts";
import { badCursor, type Context, maySee, pageSize } from "./context.ts";

/** A page's filter gives up after this many changes, so that a rare match costs several quick requests and no slow one. */
const MOST_SCANNED = 2000;
const SCANNED_AT_ONCE = 200;
const DRY_RUN_WAIT_MS = 120_000;

export async function submit(context: Context, request: ChangeRequest): Promise<Change> {
  return accept(context, checkRequest(request));
}

export async function preview(context: Context, request: ChangeRequest): Promise<Change> {
  return dryRun(context, checkRequest(request));
}

export async function submitIf(context: Context, request: ChangeRequest, expects?: Expectation): Promise<Change> {
  return (request.dryRun ? dryRun : accept)(context, { ...checkRequest(request), expects });
}

/** The operations that name definitions and carry none. */
export async function operate(
  context: Context,
  mode: "rollback" | "delete" | "import" | "repair",
  { ids = [], toRevision, ...request }: SelectionChange & { toRevision?: number },
): Promise<Change> {
  const target = context.catalog.find(request.target, context.caller).name;
  const checked = checkRequest({ ...request, target, definitions: ids });
  if (ids.length === 0 && (request.group === undefined || mode === "import")) {
    throw new SpeclaneError(
      "invalid-input",
      `name the definitions to ${mode}${mode === "import" ? "" : ", or a group"}`,
    );
  }
  // A repair leaves membership as it is.
  const group = mode === "repair" && ids.length > 0 ? undefined : checked.group;
  return (request.dryRun ? dryRun : accept)(context, { ...checked, group, mode, toRevision });
}

async function accept(context: Context, submission: Submission): Promise<Change> {
  const admissible = await prepare(context, submission, context.caller);
  const id = await admit(context, admissible);
  const record = await context.store.changes.get(id).catch(() => undefined);
  // It was accepted, so its sender must hear that even if Redis has gone since.
  return record?.view ?? { ...unstarted(admissible.header, admissible.entries), id };
}

/** Here and now, storing nothing. Without the target's configuration it takes a worker, and leaves a change's record. */
async function dryRun(context: Context, submission: Submission): Promise<Change> {
  if (context.catalog.borrowed) return dryRunByWorker(context, submission);
  const { header, entries } = await prepare(context, { ...submission, dryRun: true }, context.caller);
  const change = unstarted(header, entries);
  const blind = context.caller?.blind;
  const { state, errors, results, warnings } = await runPreview(context, { ...header, blind }, entries);
  const endedAt = new Date().toISOString();
  return {
    ...change,
    state,
    stage: "resolve",
    attempts: 1,
    endedAt,
    errors: [...errors],
    results: [...results],
    warnings: [...warnings],
  };
}

async function dryRunByWorker(context: Context, submission: Submission): Promise<Change> {
  const { id } = await accept(context, { ...submission, dryRun: true, idempotencyKey: undefined });
  const ended = await change(context, id, { waitMs: DRY_RUN_WAIT_MS });
  if (hasEnded(ended.state)) return ended;
  throw new SpeclaneError("timeout", `no worker has finished the dry run ${id}; with --config it needs none`);
}

function unstarted(header: ChangeRecord["header"], entries: readonly { id: string }[]): Change {
  const summary = headline(
    header,
    entries.map(({ id }) => id),
  );
  const acceptedAt = new Date().toISOString();
  const nothingYet = { attempts: 0, errors: [], results: [], warnings: [], waitingFor: [], timeline: [] };
  return { ...summary, state: "queued", stage: "normalize", acceptedAt, ...nothingYet };
}

export async function recordOf(context: Context, id: string): Promise<ChangeRecord> {
  const record = await context.store.changes.get(id);
  if (record && maySee(context, record)) return record;
  throw new SpeclaneError("not-found", `there is no change ${JSON.stringify(id)}, or it has expired`);
}

export async function change(context: Context, id: string, { waitMs = 0 } = {}): Promise<Change> {
  // A token must not hold a request open on a change that it may not see.
  if (waitMs > 0 && (context.caller?.targets || context.caller?.namespaces)) await recordOf(context, id);
  if (waitMs > 0) await context.outcomes.wait(id, waitMs);
  return (await recordOf(context, id)).view;
}

export async function listChanges(
  context: Context,
  list: "changes" | "dead",
  query: ChangeQuery,
): Promise<Page<ChangeSummary>> {
  if (query.cursor !== undefined && !/^\d{1,15}$/.test(query.cursor)) throw badCursor();
  const limit = pageSize(query);
  const items: ChangeSummary[] = [];
  let from = query.cursor === undefined ? undefined : Number(query.cursor);
  for (let scanned = 0; scanned < Math.max(MOST_SCANNED, limit); ) {
    const count = scanned === 0 ? limit + 1 : SCANNED_AT_ONCE;
    const records = await context.store.changes.page(list, from, count);
    for (const record of records) {
      if (items.length === limit) return { items, next: String(from) };
      if (maySee(context, record) && matches(record, query)) items.push(record.view);
      from = record.seq;
    }
    if (records.length < count) return { items };
    scanned += count;
  }
  return { items, next: String(from) };
}

export async function unfinished(context: Context, name: string): Promise<ChangeSummary[]> {
  const target = context.catalog.find(name, context.caller).name;
  const items: ChangeSummary[] = [];
  for (let from: number | undefined; ; ) {
    const records = await context.store.changes.page("open", from, SCANNED_AT_ONCE);
    for (const record of records)
      if (record.view.target === target && !hasEnded(record.view.state) && maySee(context, record))
        items.push({ ...record.view, ids: record.ids });
    if (records.length < SCANNED_AT_ONCE) return items;
    from = records.at(-1)?.seq;
  }
}

function matches({ view, ids }: ChangeRecord<ChangeSummary>, query: ChangeQuery): boolean {
  const ageMs = Date.now() - Date.parse(view.endedAt ?? view.acceptedAt);
  const search = query.search?.toLowerCase();
  const mentions = (text: string | undefined): boolean => text?.toLowerCase().includes(search ?? "") ?? false;
  return (
    (["target", "state", "stage"] as const).every(
      (field) => query[field] === undefined || query[field] === view[field],
    ) &&
    ageMs >= (query.olderThanMs ?? Number.NEGATIVE_INFINITY) &&
    ageMs <= (query.newerThanMs ?? Number.POSITIVE_INFINITY) &&
    (!search || [view.id, view.group, view.actor, view.run].some(mentions) || ids.some(mentions))
  );
}

export async function health(context: Context, id: string): Promise<Health[]> {
  const { view } = await recordOf(context, id);
  // A malformed job's target may be no target at all.
  if (view.results.length === 0) return [];
  const target = await context.targets.open(view.target);
  if (!target.health) return [];
  const stored = await context.store.definitions.load(
    view.target,
    view.results.map((result) => result.id),
  );
  const deployed = [...stored].flatMap(([each, { head, current }]) =>
    current?.rendered ? [{ id: each, definition: current.rendered, memo: head.memo }] : [],
  );
  const definitions = new Map(deployed.map((item) => [item.id, item.definition]));
  return (await target.health(deployed)).map((item) => ({
    ...item,
    message: context.masker.scrub(item.message, [definitions.get(item.id) ?? {}]),
  }));
}
