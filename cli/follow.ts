import { setTimeout as sleep } from "node:timers/promises";
import type { Session } from "../backend/open.ts";
import { SpeclaneError } from "../lib/definitions/errors.ts";
import { type Change, hasEnded, STAGES } from "../lib/pipeline/change.ts";
import { before } from "./deadline.ts";
import type { Invocation } from "./invocation.ts";
import type { Terminal } from "./output/terminal.ts";
import { count, few, styled } from "./output/text.ts";

/** Long enough for a restart of Redis or of the server. */
const OUTAGE_MS = 15_000;
const WORKER_CHECK_MS = 2000;

/** Waits for a change to end, and says what keeps it. */
export async function follow(
  invocation: Invocation,
  session: Session,
  accepted: Change,
  deadline: number,
): Promise<Change> {
  const giveUp = (code: "timeout" | "unavailable", cause: string): SpeclaneError =>
    new SpeclaneError(code, `${cause}; ${invocation.whatGoesOn()}`);
  const narrator = new Narrator(invocation.terminal, session);
  let change = accepted;
  let heardAt = Date.now();
  while (!hasEnded(change.state)) {
    invocation.following = change;
    // Each look carries every result, so a large change is looked at less often.
    const waitMs = Math.min(5000, invocation.terminal.showsProgress ? 400 + change.size : 1000 + 4 * change.size);
    const look = session.backend.change(change.id, { waitMs: Math.min(waitMs, Math.max(0, deadline - Date.now())) });
    const late = (): SpeclaneError => giveUp("timeout", `timed out in ${change.stage}`);
    try {
      // The last look ends at the deadline, and gets a moment to come back.
      change = await before(deadline + 1000, look, late);
      heardAt = Date.now();
    } catch (error) {
      if (!(error instanceof SpeclaneError) || error.code !== "unavailable") throw error;
      if (Date.now() - heardAt > OUTAGE_MS) throw giveUp("unavailable", error.message);
      narrator.once("outage", `${error.message}; still waiting for change ${change.id}`);
      await sleep(500);
    }
    if (!hasEnded(change.state)) invocation.following = change;
    await narrator.tell(change);
    if (!hasEnded(change.state) && Date.now() >= deadline) throw late();
  }
  invocation.following = undefined;
  return change;
}

class Narrator {
  readonly #said = new Set<string>();
  readonly #startedAt = Date.now();
  #workersCheckedAt = Date.now();

  constructor(
    private readonly terminal: Terminal,
    private readonly session: Session,
  ) {}

  once(key: string, text: string): void {
    if (!this.#said.has(key)) this.terminal.note(styled("dim", text));
    this.#said.add(key);
  }

  async tell(change: Change): Promise<void> {
    for (const { event, stage, attempt, message = "" } of change.timeline) {
      if (event !== "retrying") continue;
      this.once(`${stage} ${attempt}`, `attempt ${attempt} in ${stage} failed, retrying: ${message.split("\n", 1)[0]}`);
    }
    if (hasEnded(change.state)) return;
    if (change.waitingFor.length > 0) {
      const earlier = few(change.waitingFor.toSorted(), 3);
      this.once(`behind ${earlier}`, `change ${change.id} waits behind ${earlier}`);
    }
    await this.#checkWorkers(change);
    this.#showProgress(change);
  }

  async #checkWorkers(change: Change): Promise<void> {
    if (this.session.embedded || Date.now() - this.#workersCheckedAt < WORKER_CHECK_MS) return;
    this.#workersCheckedAt = Date.now();
    // It is only a hint, and a token may not be allowed to ask.
    const overview = await this.session.backend.overview().catch(() => undefined);
    if (overview?.stages.find(({ stage }) => stage === change.stage)?.workers !== 0) return;
    const advice = "start one with `speclane worker`";
    this.once(
      `no worker ${change.stage}`,
      `no worker runs the ${change.stage} stage, so change ${change.id} waits; ${advice}`,
    );
  }

  #showProgress({ state, stage, size, results }: Change): void {
    const writes = results.filter(({ action }) => action !== "unchanged");
    const written = writes.filter(({ outcome }) => outcome === "written").length;
    const isWriting = stage === "dispatch" && writes.length > 0;
    // The stages before dispatch fill the first third of the bar.
    const share = isWriting ? 3 + (6 * written) / writes.length : STAGES.indexOf(stage) - 1;
    const label = isWriting ? `${written} of ${writes.length} written` : count(size, "definition");
    const seconds = Math.floor((Date.now() - this.#startedAt) / 1000);
    this.terminal.progress(Math.max(0, share), 9, `${state === "queued" ? state : stage}: ${label} (${seconds}s)`);
  }
}
