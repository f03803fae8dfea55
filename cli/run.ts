import { setTimeout as sleep } from "node:timers/promises";
import { SpeclaneError } from "../lib/definitions/errors.ts";
import type { CommandEntry } from "./commands.ts";
import { EXIT, type Exit, exitOfError } from "./exit.ts";
import { failedChange, refusalOf } from "./failure.ts";
import { Invocation } from "./invocation.ts";
import { Terminal } from "./output/terminal.ts";
import { type Parsed, parse } from "./program.ts";

/** Closing is quick, unless an embedded server is compacting its log. */
const CLOSING_MS = 12_000;

/** Runs one command line. When it resolves, all is closed and all output has left the process. */
export async function run(argv: string[]): Promise<Exit> {
  const terminal = new Terminal();
  const parsed = parse(argv, terminal);
  const invocation = new Invocation(parsed.args, parsed.options, terminal, firstSignal());
  const exit = await Promise.race([execute(parsed, invocation), crash()]).catch((error: unknown) =>
    fail(error, parsed, invocation),
  );
  // A command that was interrupted is still running, and must not be heard from again.
  terminal.silence();
  await Promise.race([invocation.close().catch(() => {}), sleep(CLOSING_MS)]);
  return (await terminal.flush()) ? exit : EXIT.failed;
}

async function execute({ command, stop }: Parsed, invocation: Invocation<never>): Promise<Exit> {
  if (stop instanceof SpeclaneError) throw stop;
  if (stop !== undefined || !command?.load) return stop ?? EXIT.done;
  const running = command.load().then((action) => action(invocation));
  if (command.daemon) return running;
  const interrupted = invocation.stopped.then(() => Promise.reject(interruption(invocation, command)));
  return Promise.race([running, interrupted]);
}

function interruption(invocation: Invocation<never>, { sendsChange }: CommandEntry): SpeclaneError {
  // A change can be accepted a moment before its id comes back.
  const sequel = invocation.whatGoesOn() ?? (sendsChange && "if a change was accepted, it goes on");
  return new SpeclaneError("unavailable", sequel ? `interrupted; ${sequel}` : "interrupted");
}

function fail(error: unknown, { command }: Parsed, invocation: Invocation<never>): Exit {
  const { terminal, following } = invocation;
  const refusal = refusalOf(error, invocation);
  const { code, message, errors } = refusal;
  terminal.faults(errors);
  if (process.env.SPECLANE_LOG_LEVEL === "debug" && error instanceof Error && !(error instanceof SpeclaneError))
    terminal.note(...String(error.stack).split("\n"));
  terminal.result(following || command?.sendsChange ? failedChange(refusal, following) : { code, message, errors });
  return exitOfError(refusal);
}

/** The first Ctrl-C or SIGTERM asks the command to stop. A second does not wait for it. */
function firstSignal(): Promise<void> {
  return new Promise((resolve) => {
    let askedAt: number | undefined;
    const hear = (): void => {
      // npm passes on the Ctrl-C that the terminal has already sent to the whole process group.
      if (askedAt !== undefined && Date.now() - askedAt > 500) process.exit(EXIT.failed);
      askedAt ??= Date.now();
      resolve();
    };
    process.on("SIGINT", hear).on("SIGTERM", hear);
  });
}

/** Left to Node, a stray error would print a stack and exit with 1, which here means that a difference was found. */
function crash(): Promise<never> {
  return new Promise((_, reject) => process.on("uncaughtException", reject));
}
