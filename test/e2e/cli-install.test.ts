import { execFile } from "node:child_process";
import { cpSync, readFileSync } from "node:fs";
import { join, relative } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { parseDefinitions } from "../../index.ts";
import { cleanEnv } from "../support/cli.ts";
import { deployment } from "../support/definitions.ts";
import { scratch } from "../support/folders.ts";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const run = async (cwd, program, args, env) => (await promisify(execFile)(program, args, { cwd, env })).stdout;

async function packed() {
  const folder = scratch();
  const [{ filename }] = JSON.parse(await run(ROOT, "npm", ["pack", "--json", "--pack-destination", folder]));
  return join(folder, filename);
}

/** A repository of the working tree, so that it needs no history and sees edits that are not yet committed. */
async function committed() {
  const folder = scratch();
  const filter = (path) => !["node_modules", "dist", ".git", "test"].includes(relative(ROOT, path));
  cpSync(ROOT, folder, { recursive: true, filter });
  const author = ["-c", "user.name=test", "-c", "user.email=test@example.com"];
  for (const args of [
    ["init", "-q"],
    ["add", "."],
    [...author, "commit", "-qm", "Test"],
  ])
    await run(folder, "git", args, cleanEnv());
  return `git+${pathToFileURL(folder)}`;
}

test.each([
  ["a packed tarball", packed],
  ["a git URL", committed],
])("installed from %s in an empty folder, apply deploys to the default target", async (_, source) => {
  const folder = scratch({ "package.json": { private: true }, "web.json": deployment("web") });
  await run(folder, "npm", ["install", "--prefer-offline", "--no-audit", "--no-fund", await source()]);
  const speclane = (...args) => run(folder, join(folder, "node_modules/.bin/speclane"), args, cleanEnv());
  expect(await speclane("apply", "-f", "web.json")).toContain("Deployed to local: 1 created.");
  const written = readFileSync(join(folder, "deployed/default/deployment.apps/web.yaml"), "utf8");
  expect(parseDefinitions(written)).toEqual([deployment("web")]);
  expect(await speclane("--version")).toMatch(/^\d+\.\d+\.\d+/);
});
