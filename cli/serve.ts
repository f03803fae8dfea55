import { createLog } from "../backend/log.ts";
import { STAGES } from "../lib/pipeline/change.ts";
import { serveApi } from "../server/serve.ts";
import { runUntilStopped } from "./daemon.ts";
import type { Exit } from "./exit.ts";
import { readConfig } from "./input.ts";
import type { Invocation } from "./invocation.ts";

export async function serve(invocation: Invocation<{ host?: string; port?: number; workers: boolean }>): Promise<Exit> {
  const { storeLocation: location, options, stopped } = invocation;
  const { host, port = 8080, workers } = options;
  const config = await readConfig(invocation);
  const log = createLog("info");
  void stopped.then(() => log.info("stopping, after the work in hand"));
  return runUntilStopped(invocation, serveApi({ location, config, stages: workers ? STAGES : [], log, host, port }));
}
