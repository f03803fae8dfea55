import { createHash } from "node:crypto";
import {
  chmodSync,
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  realpathSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";

/** All that speclane keeps is one level down, so that a data folder may be one that the user has other files in. */
const STORE = "speclane-store";
/** A socket's address holds 104 bytes on macOS and 108 on Linux. */
const SOCKET_PATH_BYTES = 100;

export function storeFolder(dataDir: string): string {
  return join(realpathSync(dataDir), STORE);
}

/** Redis 7 keeps its log in a folder. An older server would not look there, and would start with an empty store. */
export function oldestReader(dataDir: string): string | undefined {
  return existsSync(join(dataDir, STORE, "appendonlydir")) ? "7.0" : undefined;
}

/** Makes the store's folder, private and ignored by git. The data folder is made so too if it holds nothing else. */
export function prepareFolder(dataDir: string): string {
  if (statSync(dataDir, { throwIfNoEntry: false })?.isDirectory() === false) throw new Error("it is not a folder");
  mkdirSync(dataDir, { recursive: true });
  const outer = realpathSync(dataDir);
  const isDedicated =
    outer !== process.cwd() &&
    statSync(outer).uid === process.getuid?.() &&
    readdirSync(outer).every((name) => name === STORE);
  if (isDedicated) seal(outer);
  const folder = storeFolder(dataDir);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  seal(folder);
  return folder;
}

function seal(folder: string): void {
  chmodSync(folder, 0o700);
  const ignore = join(folder, ".gitignore");
  if (!existsSync(ignore) || statSync(ignore).size === 0) writeFileSync(ignore, "*\n");
}

/** Where the server of this store listens. It follows from the folder alone, so that every command finds the same. */
export function socketPath(folder: string): string {
  const inside = join(folder, "redis.sock");
  if (Buffer.byteLength(inside) <= SOCKET_PATH_BYTES) return inside;
  // Not TMPDIR, which may be deep itself, or differ from one command to the next.
  const shelter = `/tmp/speclane-${process.getuid?.()}`;
  mkdirSync(shelter, { recursive: true, mode: 0o700 });
  const { uid, mode } = lstatSync(shelter);
  if (uid !== process.getuid?.() || (mode & 0o077) !== 0) {
    throw new Error(`its path is too long for a socket, and ${shelter} is not private to you`);
  }
  return join(shelter, `${createHash("sha256").update(folder).digest("hex").slice(0, 32)}.sock`);
}
