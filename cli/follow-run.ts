import { setTimeout as sleep } from "node:timers/promises";
import type { Session } from "../backend/open.ts";
import { SpeclaneError } from "../lib/definitions/errors.ts";
import { isAtRest, type Run } from "../lib/pipeline/reapply/run.ts";
import { before, deadlineIn } from "./deadline.ts";
import { EXIT, type Exit } from "./exit.ts";
import type { Invocation } from "./invocation.ts";
import { progressOf, reportRun } from "./output/run.ts";
import type { Terminal } from "./output/terminal.ts";
import { styled } from "./output/text.ts";

export interface RunWaiting {
  /** False with `--no-wait`. */
  wait?: boolean;
  /** In milliseconds. */
  timeout?: number;
}

/** A run outlives any restart, so its follower is patient too. */
const OUTAGE_MS = 60_000;
const LOOK_MS = 500;
const LOG_LINE_MS = 10_000;
const WORKER_CHECK_MS = 2000;

/** Waits for a run as the flags ask, and prints it as the command's result. */
export async function concludeRun(invocation: Invocation<RunWaiting>, session: Session, started: Run): Promise<Exit> {
  const { options, terminal } = invocation;
  if (options.wait === false && !isAtRest(started)) {
    terminal.result(started, [`Run ${started.id} is ${started.state}. To follow it: ${toFollow(started)}`]);
    if (!session.embedded) return EXIT.done;
    // An embedded run moves only while its process lives, so even `--no-wait` stays for it.
    const { id, state } = await followRun(invocation, session, started);
    terminal.note(`run ${id}: ${state} (embedded, so it was driven before exiting)`);
    return EXIT.done;
  }
  const run = await followRun(invocation, session, started);
  reportRun(terminal, run);
  // An undo goes on past any failure, but has then not done what was asked.
  return run.state === "done" && !(run.undoes && run.failed > 0) ? EXIT.done : EXIT.failed;
}

/** Waits until a run is at rest, and shows how it goes. */
export async function followRun(invocation: Invocation<RunWaiting>, session: Session, first: Run): Promise<Run> {
  const { options, terminal } = invocation;
  const deadline = deadlineIn(options.timeout);
  const narrator = new Narrator(terminal, session);
  let run = first;
  const giveUp = (code: "timeout" | "unavailable", cause: string): SpeclaneError => {
    terminal.result(run);
    return new SpeclaneError(code, `${cause}; ${invocation.whatGoesOn()}`);
  };
  invocation.leftRunning = session.embedded
    ? `run ${run.id} is stored, and goes on with: speclane reapply resume ${run.id}`
    : `run ${run.id} goes on. To follow it: ${toFollow(run)}`;

  for (let heardAt = Date.now(); !isAtRest(run); ) {
    await narrator.tell(run);
    if (Date.now() >= deadline) throw giveUp("timeout", "timed out");
    try {
      const look = session.backend.run(run.id, { waitMs: Math.max(1, Math.min(LOOK_MS, deadline - Date.now())) });
      run = await before(deadline + 1000, look, () => giveUp("timeout", "timed out"));
      heardAt = Date.now();
    } catch (error) {
      if (!(error instanceof SpeclaneError) || error.code !== "unavailable") throw error;
      if (Date.now() - heardAt > OUTAGE_MS) throw giveUp("unavailable", error.message);
      narrator.say("outage", `${error.message}; still waiting for run ${run.id}`);
      await sleep(LOOK_MS);
    }
  }
  invocation.leftRunning = undefined;
  return run;
}

function toFollow({ id }: Run): string {
  return `speclane reapply status ${id} --follow`;
}

class Narrator {
  readonly #said = new Map<string, string>();
  #loggedAt = Date.now();
  #workersCheckedAt = Date.now();

  constructor(
    private readonly terminal: Terminal,
    private readonly session: Session,
  ) {}

  /** Unless it is the last thing said on that topic. */
  say(topic: string, text: string): void {
    if (this.#said.get(topic) !== text) this.terminal.note(styled("dim", text));
    this.#said.set(topic, text);
  }

  async tell(run: Run): Promise<void> {
    const set = run.policySet === undefined ? "no policies" : `policy set ${run.policySet}`;
    this.say("run", `run ${run.id} ${run.undoes ? "goes back to" : "re-applies"} ${set}`);
    if (run.reason && run.state !== "halted") this.say("reason", run.reason);
    await this.#checkWorkers(run);
    if (this.terminal.showsProgress) this.terminal.progress(run.changed, run.changed + run.pending, progressOf(run));
    else if (Date.now() - this.#loggedAt > LOG_LINE_MS) {
      this.#loggedAt = Date.now();
      this.say("progress", progressOf(run));
    }
  }

  async #checkWorkers({ id }: Run): Promise<void> {
    if (this.session.embedded || Date.now() - this.#workersCheckedAt < WORKER_CHECK_MS) return;
    this.#workersCheckedAt = Date.now();
    // It is only a hint, and a token may not be allowed to ask.
    const overview = await this.session.backend.overview().catch(() => undefined);
    const idle = overview?.stages.find(({ stage, workers }) => stage !== "intake" && workers === 0);
    if (idle)
      this.say(
        "workers",
        `no worker runs the ${idle.stage} stage, so run ${id} waits; start one with \`speclane worker\``,
      );
  }
}
