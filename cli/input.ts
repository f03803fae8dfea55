import { existsSync } from "node:fs";
import { stat } from "node:fs/promises";
import type { Config } from "../lib/config/config.ts";
import { readInput } from "../lib/definitions/files.ts";
import type { Input } from "../lib/definitions/parse.ts";
import type { Invocation } from "./invocation.ts";

/** Checking a configuration takes a noticeable part of a short command, so it is loaded only where it is needed. */
export async function readConfig({ files }: Invocation): Promise<Config> {
  return (await import("../lib/config/load.ts")).loadConfig(files.config);
}

/** Reads what `-f` names. A folder's walk passes over speclane's own files, and over `others`. */
export async function readDefinitions(
  invocation: Invocation,
  paths: string[],
  config: () => Promise<Config | undefined>,
  others: string[] = [],
): Promise<Input> {
  const isFolder = await Promise.all(paths.map(async (path) => (await stat(path).catch(() => {}))?.isDirectory()));
  const own = isFolder.includes(true) ? ownPaths(invocation, await config()) : [];
  invocation.input = await readInput(paths, { skip: [...own, ...others], skipPolicies: true });
  return invocation.input;
}

/** For a command that sends them. They are read before the session opens, as a pipe can take its time. */
export function readDefinitionsToSend(invocation: Invocation, paths: string[]): Promise<Input> {
  const overServer = invocation.location.server !== undefined;
  return readDefinitions(invocation, paths, async () => (overServer ? undefined : readConfig(invocation)));
}

function ownPaths({ files }: Invocation, config: Config | undefined): string[] {
  const targets = [...(config?.targets.values() ?? [])];
  const outputs = targets.map((target) => (target.type === "directory" ? target.path : undefined));
  // With no configuration at all, an embedded run will have written here.
  const usualOutput = config || existsSync(files.config ?? "speclane.yaml") ? undefined : "deployed";
  return [files.dataDir, files.config, config?.policies, usualOutput, ...outputs].filter((path) => path !== undefined);
}
