import { describe, type Fault, type Warning } from "../definitions/errors.ts";
import type { EndState, Result, Stage } from "../pipeline/change.ts";
import type { Progress } from "../pipeline/results.ts";
import type { GroupEntry, Head, Header, Revision } from "../pipeline/work.ts";
import { type Keyspace, parsed, type Script } from "./keyspace.ts";
import { ADVANCE, CLAIM, FINISH, POSTPONE, RECORD, REISSUE } from "./scripts/stages.ts";

/** A job that the store has issued, and that its caller must now add to the stage's queue. */
export interface Ticket {
  change: string;
  stage: Stage;
  job: string;
  /** Part of a re-apply run, which builds go ahead of. */
  background: boolean;
}

export type RawTicket = [change: string, stage: Stage, job: string, background: string];

export function toTickets(raw: readonly RawTicket[]): Ticket[] {
  return raw.map(([change, stage, job, background]) => ({ change, stage, job, background: background === "1" }));
}

/** The stream of `ended` events, in the form that BullMQ's `QueueEvents` reads for a queue of this name. */
export const OUTCOMES = "outcomes";

export function outcomesKey({ prefix }: Keyspace): string {
  return `${prefix}:${OUTCOMES}:events`;
}

/** One worker's hold on one stage of a change. */
export interface Claim<Work = unknown> {
  header: Header;
  /** The entries for normalize; for any later stage, what the one before it saved. */
  work: Work;
  epoch: number;
  seq: number;
  policySet?: string;
  attempt: number;
  /** How many workers vanished while they held this stage. */
  crashes: number;
  /** What earlier attempts at dispatch recorded. */
  progress: Map<string, Progress>;
}

/** The change was given to another worker, so nothing was written. */
export class Fenced extends Error {
  override readonly name = "Fenced";
}

/** What to store about one definition. Every part is optional. */
export interface Recording {
  id: string;
  progress?: Progress;
  head?: Head;
  revision?: Revision;
  /** Whether it now exists, and its entries in the indexes. */
  index?: { live: boolean; kind: string; lane: string; leaves?: string; joins?: string };
}

export interface Ending {
  state: EndState;
  deadLetter: boolean;
  errors: readonly Fault[];
  results: readonly Result[];
  warnings: readonly Warning[];
  groups: ReadonlyMap<string, GroupEntry>;
}

const SUMMARY_LENGTH = 500;

type ClaimReply = ["stale" | "suspect"] | ["claimed", number, number, number, (string | null)[], string[]];

/** Moves changes through the stages. Each write checks the claim's epoch, so a worker that wakes up late harms nothing. */
export class Claims {
  readonly #keys: Keyspace;
  readonly #keep: number;

  constructor(keys: Keyspace, revisionsKept: number) {
    this.#keys = keys;
    this.#keep = revisionsKept;
  }

  /** `stale`: the job is no longer the change's. `suspect`: more than `mostCrashes` workers have vanished holding it. */
  async claim(id: string, job: string, worker: string, mostCrashes: number): Promise<Claim | "stale" | "suspect"> {
    const reply = await this.#keys.run<ClaimReply>(CLAIM, { id, job, worker, mostCrashes });
    if (reply[0] !== "claimed") return reply[0];
    const [, epoch, attempt, crashes, [header, work, seq, policySet], writes] = reply;
    const progress = new Map<string, Progress>();
    for (let i = 0; i < writes.length; i += 2) progress.set(String(writes[i]), JSON.parse(String(writes[i + 1])));
    return {
      header: JSON.parse(String(header)),
      work: parsed(work),
      seq: Number(seq),
      policySet: policySet || undefined,
      epoch,
      attempt,
      crashes,
      progress,
    };
  }

  async holds({ header, epoch }: Claim): Promise<boolean> {
    return Number(await this.#keys.redis.hget(this.#keys.key("change", header.id), "epoch")) === epoch;
  }

  async advance(claim: Claim, stage: Stage, work: unknown, results?: readonly Result[]): Promise<Ticket[]> {
    const opaque = results ? [JSON.stringify(work), JSON.stringify(results)] : [JSON.stringify(work)];
    return toTickets(await this.#fenced(ADVANCE, claim, { stage }, opaque));
  }

  async postpone(claim: Claim, errors: readonly Fault[], delayMs: number): Promise<Ticket[]> {
    const args = { delayMs, silent: isSilence(errors) };
    return toTickets(await this.#fenced(POSTPONE, claim, args, [JSON.stringify(errors), summary(errors)]));
  }

  async record(claim: Claim, recordings: readonly Recording[]): Promise<void> {
    const items = recordings.map(({ id, revision, index }) => ({ id, revision: revision?.revision, ...index }));
    const opaque = recordings.flatMap(({ progress, head, revision }) =>
      [progress, head, revision].map((part) => (part ? JSON.stringify(part) : "")),
    );
    await this.#fenced(RECORD, claim, { items, keep: this.#keep }, opaque);
  }

  async finish(claim: Claim, { state, deadLetter, errors, results, warnings, groups }: Ending): Promise<Ticket[]> {
    const args = {
      state,
      dead: deadLetter,
      silent: isSilence(errors),
      groups: [...groups.keys()],
      keep: this.#keep,
      outcomes: outcomesKey(this.#keys),
    };
    const documents = [results, warnings, ...groups.values()].map((document) => JSON.stringify(document));
    return toTickets(await this.#fenced(FINISH, claim, args, [JSON.stringify(errors), summary(errors), ...documents]));
  }

  /** The jobs of the changes that have not moved for this long, longest first. Looking counts as moving. */
  async quiet(forMs: number, limit: number): Promise<Ticket[]> {
    return toTickets(await this.#keys.run(QUIET, { forMs, limit }));
  }

  async reissue({ change, job }: Ticket): Promise<Ticket[]> {
    return toTickets(await this.#keys.run(REISSUE, { id: change, job }));
  }

  /** Every change that has a job, whether it is due or not. */
  async all(): Promise<Ticket[]> {
    return toTickets(await this.#keys.run(QUIET, { limit: -1 }));
  }

  async #fenced<Reply>(script: Script, claim: Claim, args: object, opaque: string[]): Promise<Reply> {
    const { header, epoch } = claim;
    const reply = await this.#keys.run<Reply | null>(script, { id: header.id, epoch, ...args }, opaque);
    if (reply === null) throw new Fenced(`change ${header.id} was given to another worker`);
    return reply;
  }
}

const QUIET: Script = {
  name: "quiet",
  lua: /* lua */ `
local now, tickets = call("TIME")[1] * 1000, {}
local before = args.forMs and now - args.forMs or "+inf"
for i, id in ipairs(call("ZRANGEBYSCORE", key("running"), "-inf", before, "LIMIT", 0, args.limit)) do
  local stage, job, background = unpack(call("HMGET", key("change", id), "stage", "job", "background"))
  tickets[i] = { id, stage, job, background }
  call("ZADD", key("running"), now, id)
end
return tickets
`,
};

/** Whether the target gave no usable answer, as opposed to refusing this one change. */
function isSilence(errors: readonly Fault[]): boolean {
  return errors.some(({ code }) => code === "unavailable" || code === "timeout");
}

function summary([first]: readonly Fault[]): string {
  return first ? describe(first).slice(0, SUMMARY_LENGTH) : "";
}
