import { startDaemon } from "../backend/daemon.ts";
import { createLog } from "../backend/log.ts";
import { STAGES, type Stage } from "../lib/pipeline/change.ts";
import { runUntilStopped } from "./daemon.ts";
import type { Exit } from "./exit.ts";
import { readConfig } from "./input.ts";
import type { Invocation } from "./invocation.ts";

export async function worker(invocation: Invocation<{ stages?: Stage[] }>): Promise<Exit> {
  const { storeLocation, options, stopped } = invocation;
  const config = await readConfig(invocation);
  const log = createLog("info");
  void stopped.then(() => log.info("stopping, after the work in hand"));
  return runUntilStopped(invocation, startDaemon(storeLocation, config, options.stages ?? STAGES, log));
}
