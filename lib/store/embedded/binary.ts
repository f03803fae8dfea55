import { execFile } from "node:child_process";
import { access, constants } from "node:fs/promises";
import { homedir } from "node:os";
import { delimiter, isAbsolute, join } from "node:path";
import { promisify } from "node:util";
import { SpeclaneError } from "../../definitions/errors.ts";

const PROGRAMS = ["redis-server", "valkey-server"];
/** BullMQ runs on 5.0, but with workarounds, and warns at every connection below this. */
const OLDEST = "6.2";

/** Where `speclane setup` keeps a server of its own. */
export function cachedPrefix(): string {
  return join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "speclane", "redis");
}

/** The path of the first server that runs and is new enough: on `PATH`, then in the user's cache. */
export async function findRedis(): Promise<string> {
  // A relative entry would run whatever the current folder holds under that name.
  const folders = [...(process.env.PATH ?? "").split(delimiter), join(cachedPrefix(), "bin")].filter(isAbsolute);
  let problem = "found neither";
  for (const path of folders.flatMap((folder) => PROGRAMS.map((program) => join(folder, program)))) {
    const version = await versionOf(path);
    if (version === undefined) continue;
    if (version.localeCompare(OLDEST, "en", { numeric: true }) >= 0) return path;
    problem = `${path} is ${version}`;
  }
  throw new SpeclaneError(
    "unavailable",
    `embedded mode needs redis-server or valkey-server ${OLDEST} or later, but ${problem}. ` +
      "Run `speclane setup` to install one, or give --redis or --server",
  );
}

async function versionOf(path: string): Promise<string | undefined> {
  try {
    await access(path, constants.X_OK);
    const { stdout } = await promisify(execFile)(path, ["--version"], { timeout: 10_000 });
    return /\bv=(\d+\.\d+\.\d+)/.exec(stdout)?.[1];
  } catch {
    return undefined;
  }
}
