import { EXIT, type Exit } from "./exit.ts";
import type { Invocation } from "./invocation.ts";

/** Keeps a daemon up until a signal comes. One that is still starting, as when Redis is down, has nothing to finish. */
export async function runUntilStopped(
  { stopped, terminal }: Invocation,
  starting: Promise<{ stop(): Promise<void> }>,
): Promise<Exit> {
  const daemon = await Promise.race([starting, stopped]);
  await stopped;
  await daemon?.stop();
  terminal.result({ state: "stopped" });
  return EXIT.done;
}
