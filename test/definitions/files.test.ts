import { execFileSync } from "node:child_process";
import { symlinkSync, truncateSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Readable } from "node:stream";
import { afterEach, expect, test, vi } from "vitest";
import { readInput } from "../../lib/definitions/files.ts";
import { LIMITS } from "../../lib/definitions/limits.ts";
import { scratch } from "../support/folders.ts";
import { configMap, faultsOf, configMapYaml as yaml } from "./support.ts";

const names = async (paths, options) => (await readInput(paths, options)).documents.map((d) => d.metadata.name);
const policy = (group, name) => `apiVersion: ${group}/v1\nkind: Assign\nmetadata:\n  name: ${name}\n`;
const pipeIn = (chunks) => vi.spyOn(process, "stdin", "get").mockReturnValue(Readable.from(chunks));
afterEach(() => vi.restoreAllMocks());

test("a folder is walked in name order, for YAML and JSON in any case, without hidden entries", async () => {
  const folder = scratch({
    "c.YML": yaml("c"),
    "a.json": configMap("a"),
    "b.yaml/deep/x.yaml": yaml("b"),
    "empty.yaml": "",
    "notes.txt": "{{",
    ".git/x.yaml": "{{",
    ".x.yaml": "{{",
    "node_modules/x.json": "{{",
  });
  expect(await names([folder])).toEqual(["a", "b", "c"]);
});

test("an empty folder holds nothing", async () => expect(await names([scratch()])).toEqual([]));

test("named files are read in the order given, whatever they are called", async () => {
  const folder = scratch({ z: yaml("z"), ".hidden.txt": yaml("h"), "speclane.yaml": yaml("s") });
  const paths = ["z", ".hidden.txt", "speclane.yaml"].map((name) => join(folder, name));
  expect(await names(paths)).toEqual(["z", "h", "s"]);
});

test("a file reached twice is read once, and links that loop or lead nowhere end the walk", async () => {
  const folder = scratch({ "sub/a.yaml": yaml("a") });
  symlinkSync("..", join(folder, "sub/up"));
  symlinkSync("sub/a.yaml", join(folder, "same.yaml"));
  symlinkSync("self", join(folder, "self"));
  symlinkSync("gone", join(folder, "result"));
  expect(await names([folder, join(folder, "sub/a.yaml"), folder])).toEqual(["a"]);
});

test("a mounted ConfigMap is read once, under its visible names", async () => {
  const folder = scratch({ "..2024_01_01/a.yaml": yaml("a"), "..2023_01_01/a.yaml": yaml("old") });
  symlinkSync("..2024_01_01", join(folder, "..data"));
  symlinkSync("..data/a.yaml", join(folder, "a.yaml"));
  const input = await readInput([folder]);
  expect(input.documents).toEqual([configMap("a")]);
  expect(input.locate({ index: 0 }).file).toBe(join(folder, "a.yaml"));
});

test("a walk passes over speclane's own files, unless they are named", async () => {
  const folder = scratch({
    "app.yaml": `${yaml("app")}---\n${policy("mutations.gatekeeper.sh", "p")}---\n${policy("speclane", "q")}`,
    "deployed/out.yaml": yaml("out"),
    "sub/speclane.yaml": "targets: {}",
  });
  const options = { skip: [join(folder, "deployed"), join(folder, "absent")], skipPolicies: true };
  expect(await names([folder], options)).toEqual(["app"]);
  expect(await names([folder])).toEqual(["app", "p", "q", "out"]);
  const named = [folder, join(folder, "app.yaml"), join(folder, "deployed")];
  expect(await names(named, options)).toEqual(["app", "p", "q", "out"]);
});

test("faults and warnings are placed in the right file", async () => {
  const folder = scratch({ "a.yaml": policy("speclane", "p"), "b.yaml": `\uFEFF\n${yaml("b")}  name: c\n` });
  const input = await readInput([folder], { skipPolicies: true });
  const file = join(folder, "b.yaml");
  expect(input.locate({ index: 0, path: "/kind" })).toMatchObject({ file, line: 3 });
  expect(input.warnings).toMatchObject([{ file, line: 6 }]);
});

test("standard input is read once, even where a chunk ends inside a character", async () => {
  const bytes = Buffer.from(yaml("é"));
  pipeIn([bytes.subarray(0, -2), bytes.subarray(-2)]);
  const input = await readInput(["-", "-"]);
  expect(input.documents).toEqual([configMap("é")]);
  expect(input.locate({ index: 0 }).file).toBe("stdin");
});

test("a pipe is read when it is named, and not waited for in a walk", async () => {
  const folder = scratch();
  const pipe = join(folder, "pipe.yaml");
  execFileSync("mkfifo", [pipe]);
  expect(await names([folder])).toEqual([]);
  const [read] = await Promise.all([names([pipe]), writeFile(pipe, yaml("a"))]);
  expect(read).toEqual(["a"]);
});

test("the faults of all files come at once", async () => {
  const folder = scratch({
    "latin1.yaml": Buffer.from(yaml("café"), "latin1"),
    "syntax.yaml": "a: b: c",
    "utf16.yaml": Buffer.from(`\uFEFF${yaml("a")}`, "utf16le"),
  });
  symlinkSync("gone", join(folder, "broken.yaml"));
  const faults = await faultsOf(() => readInput([folder, join(folder, "absent"), "https://example.com/a.yaml"]));
  expect(Object.fromEntries(faults.map(({ file, message }) => [file.replace(`${folder}/`, ""), message]))).toEqual({
    absent: "no such file or folder",
    "broken.yaml": "no such file or folder",
    "https://example.com/a.yaml": expect.stringContaining("is a URL"),
    "latin1.yaml": expect.stringContaining("not UTF-8"),
    "syntax.yaml": expect.stringContaining("indentation"),
    "utf16.yaml": expect.stringContaining("UTF-16"),
  });
});

test("files that together pass the size limit are refused", async () => {
  const folder = scratch({ "a.yaml": "", "b.yaml": "" });
  for (const name of ["a.yaml", "b.yaml"]) truncateSync(join(folder, name), LIMITS.inputBytes / 2 + 1);
  const [fault] = await faultsOf(() => readInput([folder]));
  expect(fault).toMatchObject({ file: join(folder, "b.yaml"), message: expect.stringContaining("256 MiB") });
});

test("standard input is refused as it passes the size limit", async () => {
  pipeIn(Array(300).fill(Buffer.alloc(1 << 20)));
  const [fault] = await faultsOf(() => readInput(["-"]));
  expect(fault).toMatchObject({ file: "stdin", message: expect.stringContaining("256 MiB") });
});
