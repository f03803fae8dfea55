import { execFile } from "node:child_process";
import { readdirSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { cleanEnv } from "../support/cli.ts";
import { scratch } from "../support/folders.ts";

const DEMO = fileURLToPath(new URL("../../examples/demo/run.mjs", import.meta.url));

test("the demo shows priorities, merge and replace, and versions, and leaves nothing behind", async () => {
  const cwd = scratch();
  const env = cleanEnv({ TMPDIR: cwd, SPECLANE_REDIS: "not for the demo" });
  const { stdout, stderr } = await promisify(execFile)(process.execPath, [DEMO], { cwd, env });
  expect(stdout.match(/(?<=^=> ).*/gm)).toEqual([
    "the sidecar's imagePullPolicy: not set",
    "the sidecar's imagePullPolicy: Always",
    "replicas after the merge: 3",
    "replicas after the replace: not set",
    "the probe for 1.1: httpGet",
    "the probe for 1.2: httpGet, periodSeconds, successThreshold, failureThreshold",
  ]);
  expect(stdout).toMatch(/containers\/1\/imagePullPolicy +Assign\/always-pull/);
  expect(stderr.match(/^warning: probe.yaml:\d+: /gm)).toHaveLength(3);
  expect(readdirSync(cwd)).toEqual([]);
});
