import { startDaemon } from "../backend/daemon.ts";
import { createLog } from "../backend/log.ts";
import { STAGES, type Stage } from "../lib/pipeline/change.ts";
import { runUntilStopped } from "./daemon.ts";
import type { Exit } from "./exit.ts";
import { readConfig } from "./input.ts";
import type { Invocation } from "./invocation.ts";

export async function worker(
  invocation: Invocation<{ stages?: Stage[]; host?: string; port?: number }>,
): Promise<Exit> {
  const { storeLocation: location, options, stopped } = invocation;
  const { stages = STAGES, host, port } = options;
  const config = await readConfig(invocation);
  const log = createLog("info");
  void stopped.then(() => log.info("stopping, after the work in hand"));
  if (port === undefined) return runUntilStopped(invocation, startDaemon(location, config, stages, log));
  const { serveProbes } = await import("../server/serve.ts");
  return runUntilStopped(invocation, serveProbes({ location, config, stages, log, host, port }));
}
