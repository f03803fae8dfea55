// Loaded into a real worker with --import, to break what FAULT_HOOKS names. The product has no such switches.
import fs, { writeSync } from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { setTimeout as sleep } from "node:timers/promises";

const built = (path) => import(new URL(`../../dist/${path}.js`, import.meta.url));

function rewrite(script, from, to) {
  if (!script.lua.includes(from)) throw new Error(`the ${script.name} script no longer holds: ${from}`);
  script.lua = script.lua.replace(from, to);
}

function beforeFileCall(name, action) {
  const real = fs.promises[name];
  fs.promises[name] = async (path, ...rest) => {
    if (String(path).includes("/deployed")) await action(String(path));
    return real(path, ...rest);
  };
  syncBuiltinESMExports();
}

function failDisk() {
  throw Object.assign(new Error("EIO: i/o error"), { code: "EIO" });
}

const HOOKS = {
  /** After SIGUSR2, the worker stops itself between recording that it will write a file and writing it. */
  trap() {
    let isArmed = false;
    process.on("SIGUSR2", () => {
      isArmed = true;
    });
    beforeFileCall("writeFile", (path) => {
      if (!isArmed) return;
      isArmed = false;
      const [, namespace, name] = /([^/]+)\/config-map\/\.(.+)\.yaml/.exec(path);
      writeSync(2, `trapped before writing ${namespace}/${name}\n`);
      process.kill(process.pid, "SIGSTOP");
    });
  },

  /** Some writes fail or are slow. Some land, and then the flush of their folder fails. */
  "flaky disk"() {
    let [writes, flushes] = [0, 0];
    beforeFileCall("writeFile", () => (++writes % 23 === 0 ? failDisk() : writes % 61 === 0 && sleep(500)));
    beforeFileCall("open", () => ++flushes % 67 === 0 && failDisk());
  },

  async "no lanes"() {
    const { ADMIT } = await built("lib/store/scripts/admit");
    rewrite(ADMIT, "if not other then return end", "do return end");
  },

  async "no fencing"() {
    const { ADVANCE, POSTPONE, RECORD, FINISH } = await built("lib/store/scripts/stages");
    for (const script of [ADVANCE, POSTPONE, RECORD, FINISH]) rewrite(script, "== epoch", "~= nil");
  },

  async "no repair"() {
    const { Claims } = await built("lib/store/claims");
    Claims.prototype.holds = async () => true;
  },
};

for (const name of process.env.FAULT_HOOKS.split(",")) await HOOKS[name]();
