import { spawn } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { afterAll } from "vitest";

export const MAIN = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));

/** No `SPECLANE_*`, kubeconfig, proxy or colour setting of whoever runs the tests gets through. */
export function cleanEnv(env = {}) {
  const { PATH, HOME, TMPDIR, XDG_CACHE_HOME } = process.env;
  return { PATH, HOME, TMPDIR, XDG_CACHE_HOME, KUBECONFIG: "/dev/null", ...env };
}

const running = new Set();
afterAll(() => Promise.all([...running].map((command) => command.stop("SIGKILL"))));

/**
 * Starts the built command in `cwd`. `args` is an array, or a line to split at its spaces. Whatever is still running
 * when the test file ends is killed.
 *
 * - `stdout` and `stderr` grow as it prints;
 * - `said(pattern)` resolves with the match once either holds it, and fails if the command ends first;
 * - `ended` resolves with `{ code, signal, stdout, stderr, json }`, where reading `json` parses stdout;
 * - `stop(signal)` sends SIGTERM, or another signal, and gives `ended`.
 */
export function startCli(args, { cwd, env = {}, input = undefined }) {
  const words = typeof args === "string" ? args.split(" ").filter(Boolean) : args;
  const child = spawn(process.execPath, [MAIN, ...words], { cwd, env: cleanEnv(env) });
  child.stdin.on("error", () => {}).end(typeof input === "object" ? JSON.stringify(input) : input);
  const listeners = new Set();
  for (const name of ["stdout", "stderr"])
    child[name].setEncoding("utf8").on("data", (text) => {
      command[name] += text;
      for (const listener of listeners) listener();
    });

  const ended = once(child, "close").then(([code, signal]) => {
    running.delete(command);
    const { stdout, stderr } = command;
    const result = { code, signal, stdout, stderr };
    // Vitest reads it too as it shows a failure, so it must not throw where nothing was printed.
    return Object.defineProperty(result, "json", { get: () => (stdout === "" ? undefined : JSON.parse(stdout)) });
  });
  const command = {
    process: child,
    stdout: "",
    stderr: "",
    ended,
    said: (pattern) =>
      new Promise((resolve, reject) => {
        const look = () => {
          const match = pattern.exec(command.stderr) ?? pattern.exec(command.stdout);
          if (!match) return;
          listeners.delete(look);
          resolve(match);
        };
        listeners.add(look);
        look();
        ended.then(() => reject(new Error(`it ended without saying ${pattern}:\n${command.stderr}${command.stdout}`)));
      }),
    stop(signal = "SIGTERM") {
      child.kill(signal);
      return ended;
    },
  };
  running.add(command);
  return command;
}

/** Runs a command to its end. */
export function runCli(args, options) {
  return startCli(args, options).ended;
}

/** A `speclane worker` that is ready for work. */
export async function startWorker(args, options) {
  const worker = startCli(["worker", ...args], options);
  await worker.said(/workers ready/);
  return worker;
}
