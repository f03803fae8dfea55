import { spawn } from "node:child_process";
import { closeSync, existsSync, openSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { ask } from "./ask.ts";
import { tryLock } from "./lock.ts";

export interface Site {
  program: string;
  folder: string;
  socket: string;
}

export interface Running {
  exited: Promise<void>;
  stop(): Promise<void>;
}

const SETTINGS = {
  port: "0",
  unixsocketperm: "600",
  pidfile: "redis.pid",
  loglevel: "warning",
  save: "",
  appendonly: "yes",
  appendfsync: "always",
  // Plain commands can be read by other versions, and by Redis and Valkey alike. Their snapshot formats cannot.
  "aof-use-rdb-preamble": "no",
  // Every command replays the log as it starts, so keep it short.
  "auto-aof-rewrite-min-size": "4mb",
  "maxmemory-policy": "noeviction",
};

/**
 * Becomes the server, and leaves a watcher in its process group. Descriptor 4 is a pipe from this process: however
 * this process ends, the pipe closes and the watcher ends the group. Descriptor 3 is the server's lock.
 */
const WATCHED = 'umask 077; (read -r _ <&4; kill 0) 3<&- & exec "$@" 4<&-';

const LEFTOVER_MS = 30_000;
const STOP_MS = 10_000;

/** Starts a server and waits until it has loaded its data. The caller has the folder's turn. */
export async function launch({ program, folder, socket }: Site): Promise<Running> {
  const log = openSync(join(folder, "redis.log"), "w", 0o600);
  const lock = await outlastLeftover(folder, socket).catch((error: unknown) => {
    closeSync(log);
    throw error;
  });
  const flags = Object.entries({ ...SETTINGS, unixsocket: socket }).flatMap(([name, value]) => [`--${name}`, value]);
  const child = spawn("/bin/sh", ["-c", WATCHED, "sh", program, ...flags], {
    cwd: folder,
    // Out of the terminal's process group, so that Ctrl-C leaves the server up while the command finishes its work.
    detached: true,
    stdio: ["ignore", log, log, lock, "pipe"],
    // Redis 7.2 and later refuse to start under a locale that is not installed.
    env: { ...process.env, LC_ALL: "C" },
  });
  closeSync(lock);
  closeSync(log);

  let isAlive = true;
  const exited = new Promise<void>((resolve) => {
    const end = (): void => {
      isAlive = false;
      child.stdio[4]?.destroy();
      resolve();
    };
    child.once("exit", end).once("error", end);
  });
  for (let pause = 2; !(await ask(socket, "PING")).startsWith("+PONG"); pause = Math.min(pause + 1, 50)) {
    if (!isAlive) throw new Error(whyNotStarted(program, folder));
    await sleep(pause);
  }

  async function stop(): Promise<void> {
    const force = setTimeout(() => child.kill("SIGKILL"), STOP_MS);
    // Short commands would otherwise cut off every compaction of the log, and it would grow for ever.
    while ((await ask(socket, "INFO persistence")).includes("aof_rewrite_in_progress:1")) await sleep(20);
    // A signal is seen only at the server's next tick, so it is the second choice.
    await ask(socket, "SHUTDOWN NOSAVE");
    child.kill();
    await exited;
    clearTimeout(force);
  }
  return { exited, stop };
}

/**
 * Takes the lock that a server holds for as long as it lives: two on one folder would erase each other's writes.
 * One that a crashed command left is shut down, which loses nothing, as every write is on disk before it is answered.
 */
async function outlastLeftover(folder: string, socket: string): Promise<number> {
  const deadline = Date.now() + LEFTOVER_MS;
  while (Date.now() < deadline) {
    const lock = tryLock(join(folder, "server.lock"));
    if (lock !== undefined) return lock;
    await ask(socket, "SHUTDOWN NOSAVE");
    await sleep(20);
  }
  const pidFile = join(folder, "redis.pid");
  throw new Error(`a server left by an earlier command does not stop. End the process whose id is in ${pidFile}`);
}

function quoted(path: string): string {
  return /^[\w./-]+$/.test(path) ? path : `'${path.replaceAll("'", "'\\''")}'`;
}

function whyNotStarted(program: string, folder: string): string {
  const logFile = join(folder, "redis.log");
  const log = readFileSync(logFile, "utf8");
  if (/unknown command '[a-z]+'/i.test(log)) {
    return `${program} cannot read data that a newer server wrote. Put that one first on PATH (see ${logFile})`;
  }
  if (/bad file format|unexpected end of file|invalid AOF manifest|unable to obtain the AOF/i.test(log)) {
    const checker = program.replace(/server$/, "check-aof");
    const manifest = join(folder, "appendonlydir", "appendonly.aof.manifest");
    const data = existsSync(dirname(manifest)) ? manifest : join(folder, "appendonly.aof");
    return (
      `its data is damaged, and was left as it is (see ${logFile}). Restore a backup into a new folder, or copy ` +
      `this one and cut off the damage, with all that follows it: ${quoted(checker)} --fix ${quoted(data)}`
    );
  }
  return `${program} stopped as it started: ${log.trim().split("\n").at(-1)?.slice(-200)} (see ${logFile})`;
}
