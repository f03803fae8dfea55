import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readdirSync, readFileSync, watch } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { openSession } from "../../backend/open.ts";
import { scratch } from "../support/folders.ts";
import { configMap } from "../targets/steps.ts";

const APPLY = fileURLToPath(new URL("embedded-apply.ts", import.meta.url));
const NAMES = Array.from({ length: 200 }, (_, n) => `n${n}`);

const folder = scratch({ "speclane.yaml": { targets: { out: { type: "directory", path: "out", platform: "none" } } } });
const location = { dataDir: join(folder, ".speclane"), config: join(folder, "speclane.yaml") };
const files = join(folder, "out/shop/config-map");
mkdirSync(files, { recursive: true });

function fileAppears(pattern) {
  return new Promise((resolve) => {
    const watcher = watch(files, (_, name) => pattern.test(name) && resolve());
    onTestFinished(() => watcher.close());
  });
}

// One store goes through them all, so each also starts from what the last one left.
test.each([
  ["as soon as its change is accepted", () => undefined],
  ["in the stages", () => sleep(50)],
  ["halfway through writing a file", () => fileAppears(/\.tmp$/)],
  ["with some files recorded and others not", () => fileAppears(/^n150\.yaml$/)],
])("an apply that is killed %s is finished by the next command, once", async (moment, reached) => {
  const definitions = NAMES.map((name) => configMap(name, { moment }));
  const child = spawn(process.execPath, ["--import", "tsx", APPLY], { stdio: ["pipe", "pipe", "inherit"] });
  const exited = once(child, "exit");
  child.stdin.end(JSON.stringify({ location, request: { target: "out", namespace: "shop", definitions } }));
  const [printed] = await once(child.stdout, "data");
  await Promise.race([reached(), exited]);
  child.kill("SIGKILL");
  await exited;

  const { backend } = await openSession(location, { notify: () => {}, actor: "test", policies: "leave" });
  onTestFinished(() => backend.close());
  const change = await backend.change(String(printed).trim());
  expect([change.state, change.results.map(({ outcome }) => outcome)]).toEqual([
    "deployed",
    NAMES.map(() => "written"),
  ]);
  expect(readdirSync(files).sort()).toEqual(NAMES.map((name) => `${name}.yaml`).sort());
  for (const name of NAMES) {
    expect(readFileSync(join(files, `${name}.yaml`), "utf8")).toContain(moment);
    const history = await backend.history({ target: "out", id: `ConfigMap/shop/${name}` });
    expect(history.filter((revision) => revision.change === change.id)).toHaveLength(1);
  }
});
