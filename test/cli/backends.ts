import { afterAll, beforeAll, onTestFinished } from "vitest";
import { runCli, startCli, startWorker } from "../support/cli.ts";
import { scratch, writeFiles } from "../support/folders.ts";
import { startRedis } from "../support/redis.ts";

const TOKEN = "token-of-the-command-tests-0123456789";
const TOKENS = [{ name: "ada", role: "admin", env: "ADA_TOKEN" }];

/** `start` gets a folder ready for commands. It gives the variables that they need, and what it started. */
export const BACKENDS = {
  embedded: { start: async () => ({ env: {} }) },
  redis: {
    async start(cwd, redis) {
      const env = { SPECLANE_REDIS: redis };
      return { env, daemon: await startWorker([], { cwd, env }) };
    },
  },
  http: {
    async start(cwd, redis) {
      const daemon = startCli(`serve --redis ${redis} --port 0`, { cwd, env: { ADA_TOKEN: TOKEN } });
      const [, url] = await daemon.said(/listening on ([^"]+)"/);
      return { env: { SPECLANE_SERVER: url, SPECLANE_TOKEN: TOKEN }, daemon };
    },
  },
};

/**
 * Gives a test file `project(backend, files, settings)`: a new folder with a store of its own, in which every command
 * runs as `ada`. Its one target is the directory `out`, unless `settings` name others.
 */
export function useProjects() {
  let redis;
  let made = 0;
  beforeAll(async () => {
    redis = await startRedis();
  });
  afterAll(() => redis.stop());

  return async (backend, files = {}, settings = {}) => {
    const config = {
      targets: { out: { type: "directory", path: "out" } },
      retries: { attempts: 2, delayMs: 10 },
      redis: { prefix: `{project-${made++}}` },
      tokens: TOKENS,
      ...settings,
    };
    const cwd = scratch({ "speclane.yaml": config, ...files });
    const { env, daemon } = await BACKENDS[backend].start(cwd, redis.url);
    if (daemon) onTestFinished(() => daemon.stop("SIGKILL"));
    const options = (more = {}) => ({ cwd, ...more, env: { SPECLANE_ACTOR: "ada", ...env, ...more.env } });
    return {
      cwd,
      daemon,
      run: (args, more) => runCli(args, options(more)),
      start: (args, more) => startCli(args, options(more)),
      write: (contents) => writeFiles(cwd, contents),
    };
  };
}
