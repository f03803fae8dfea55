import { createReadStream, readdirSync, readFileSync, realpathSync, type Stats, statSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { type Fault, messageOf, SpeclaneError } from "./errors.ts";
import { LIMITS, PAST_LIMIT } from "./limits.ts";
import { type Entries, type Entry, type Input, readEntries, toInput } from "./parse.ts";
import { apiGroup } from "./recognize.ts";

/** Skipping applies to what a folder's walk finds, and never to a path that was named. */
export interface ReadOptions {
  /** Files and folders to pass over. */
  skip?: string[];
  skipPolicies?: boolean;
  /** Takes documents that are no definitions too, such as OpenAPI's. */
  anyMap?: boolean;
}

interface Source {
  path: string;
  /** Found in a folder, and not named as well. */
  walked: boolean;
  /** Unknown for a pipe. */
  size?: number;
}

const STDIN = "-";
const EXTENSION = /\.(?:ya?ml|json)$/i;
const CONFIGURATION = "speclane.yaml";
const POLICY_GROUP = /^mutations\.gatekeeper\.sh$|^speclane(?:\.|$)/;
const REASONS: Readonly<Record<string, string>> = {
  ENOENT: "no such file or folder",
  ENOTDIR: "no such file or folder",
  EACCES: "permission denied",
  ELOOP: "a symbolic link leads back to itself",
  ERR_ENCODING_INVALID_ENCODED_DATA: "is not UTF-8 text; if it is UTF-16 or a Windows code page, save it as UTF-8",
};

/** Reads files, folders and `-` (standard input) in the order given, and refuses with the faults of them all. */
export async function readInput(paths: string[], options: ReadOptions = {}): Promise<Input> {
  const { sources, faults } = findSources(paths, options.skip ?? []);
  let room = LIMITS.inputBytes;
  for (const { path, size = 0 } of sources) {
    room -= size;
    if (room < 0) throw tooLarge(path);
  }
  const files: Entries[] = [{ entries: [], warnings: [], faults }];
  for (const { path, walked, size } of sources) {
    const name = path === STDIN ? "stdin" : path;
    let text: string;
    try {
      const bytes = size === undefined ? await readPipe(path, room) : readFileSync(path);
      if (size === undefined) room -= bytes.length;
      text = new TextDecoder("utf-8", { fatal: true }).decode(bytes);
    } catch (error) {
      if (error instanceof SpeclaneError) throw error;
      faults.push(unreadable(name, error));
      continue;
    }
    const file = readEntries(text, name, options.anyMap);
    files.push(walked && options.skipPolicies ? { ...file, entries: file.entries.filter(isNoPolicy) } : file);
  }
  return toInput(files);
}

function isNoPolicy({ document }: Entry): boolean {
  return !POLICY_GROUP.test(apiGroup(document) ?? "");
}

async function readPipe(path: string, room: number): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of path === STDIN ? process.stdin : createReadStream(path)) {
    size += chunk.length;
    if (size > room) throw tooLarge(path === STDIN ? "stdin" : path);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

function findSources(paths: readonly string[], skip: readonly string[]): { sources: Source[]; faults: Fault[] } {
  const skipped = new Set(skip.map(identity));
  const sources = new Map<string, Source>();
  const folders = new Set<string>();
  const faults: Fault[] = [];

  const visit = (path: string, walked: boolean): void => {
    try {
      const real = identity(path);
      if (walked && skipped.has(real)) return;
      const stats = walked && !EXTENSION.test(path) ? statIfThere(path) : statSync(path);
      if (stats?.isDirectory()) walk(path, real);
      else if (stats && (!walked || (stats.isFile() && isDefinitionFile(path)))) {
        const known = sources.get(real) ?? { path, walked, size: stats.isFile() ? stats.size : undefined };
        sources.set(real, { ...known, walked: known.walked && walked });
      }
    } catch (error) {
      faults.push(unreadable(path, error));
    }
  };
  const walk = (folder: string, real: string): void => {
    if (folders.has(real)) return;
    folders.add(real);
    // A mounted ConfigMap keeps its files in hidden folders, and shows each through a link.
    for (const name of readdirSync(folder).sort())
      if (!name.startsWith(".") && name !== "node_modules") visit(join(folder, name), true);
  };

  for (const path of paths) {
    if (path === STDIN) sources.set(STDIN, { path, walked: false });
    else visit(path, false);
  }
  return { sources: [...sources.values()], faults };
}

function isDefinitionFile(path: string): boolean {
  return EXTENSION.test(path) && basename(path).toLowerCase() !== CONFIGURATION;
}

/** The same for every way to reach a file. A path that does not exist, or is a pipe, stands for itself. */
function identity(path: string): string {
  try {
    return realpathSync.native(path);
  } catch {
    return resolve(path);
  }
}

/** A broken link that is not named like a definition is none of our business. */
function statIfThere(path: string): Stats | undefined {
  try {
    return statSync(path);
  } catch (error) {
    if (codeOf(error) === "ENOENT" || codeOf(error) === "ELOOP") return undefined;
    throw error;
  }
}

function codeOf(error: unknown): string {
  return String((error as NodeJS.ErrnoException).code);
}

function unreadable(file: string, error: unknown): Fault {
  const message = /^https?:\/\//.test(file)
    ? "is a URL, and only files are read; download it first, as in: curl -fsSL URL | speclane apply -f -"
    : (REASONS[codeOf(error)] ?? `cannot be read: ${messageOf(error)}`);
  return { code: "invalid-input", message, file };
}

function tooLarge(file: string): SpeclaneError {
  return new SpeclaneError("invalid-input", PAST_LIMIT.inputBytes, { file });
}
