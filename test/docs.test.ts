import { execFileSync } from "node:child_process";
import { cpSync, existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { buildConfig } from "../lib/config/load.ts";
import { parseYaml } from "../lib/definitions/yaml.ts";
import { scratch } from "./support/folders.ts";

const ROOT = fileURLToPath(new URL("..", import.meta.url));
const markdownIn = (folder) =>
  readdirSync(join(ROOT, folder), { recursive: true })
    .filter((name) => name.endsWith(".md"))
    .map((name) => join(folder, name));
const PAGES = ["README.md", "CONTRIBUTING.md", ...markdownIn("docs"), ...markdownIn("examples")];

const read = (page) => readFileSync(resolve(ROOT, page), "utf8");
const blocks = (page, language) =>
  [...read(page).matchAll(/^```(\w*)\n(.*?)^```$/gms)].filter(([, tag]) => tag === language).map(([, , text]) => text);

/** Runs a shell script in a new folder that has the examples, with `speclane` on the path. */
function follow(script) {
  const [folder, bin] = [scratch(), scratch()];
  cpSync(join(ROOT, "examples/demo"), join(folder, "examples/demo"), { recursive: true });
  const launcher = `#!/bin/sh\nexec "${process.execPath}" "${ROOT}dist/cli/main.js" "$@"\n`;
  writeFileSync(join(bin, "speclane"), launcher, { mode: 0o755 });
  const env = { HOME: process.env.HOME, PATH: `${bin}:${process.env.PATH}` };
  return execFileSync("bash", ["-e", "-c", script], { cwd: folder, env, encoding: "utf8", stdio: "pipe" });
}

test("the README's first commands deploy, show a difference and fit a probe", () => {
  const script = blocks("README.md", "sh")[1].replace(/^speclane diff .*/m, "$& || test $? = 1");
  const output = follow(`${script}\ncat deployed/*/*/web.yaml`);
  expect(output).toMatch(/^- +replicas: 3$/m);
  expect(output).toContain("example.com/web:1");
  expect(output).not.toContain("periodSeconds");
});

test("getting started runs from top to bottom", () => {
  const output = follow(blocks("docs/getting-started.md", "sh").join("\n"));
  expect(output).toContain("Assign/always-pull");
  expect(output).toContain("there is a difference");
  expect(output.slice(output.lastIndexOf("apiVersion"))).toMatch(/replicas: 3.*imagePullPolicy: Always/s);
});

test("the library's example runs", () => {
  const args = ["--input-type=module", "--eval", blocks("docs/library.md", "js")[0]];
  expect(execFileSync(process.execPath, args, { cwd: ROOT, encoding: "utf8" })).toContain("Assign/add-sidecar");
});

test("every configuration shown is valid", () => {
  const shown = PAGES.flatMap((page) => blocks(page, "yaml")).filter((text) => /^targets:/m.test(text));
  expect(shown.length).toBeGreaterThan(3);
  for (const text of shown) expect(buildConfig(parseYaml(text).documents[0], ROOT).targets.size).toBeGreaterThan(0);
});

test("every command and flag shown exists", () => {
  const reference = read("docs/reference.md");
  const everywhere = reference.slice(
    reference.indexOf("## Flags of every command"),
    reference.indexOf("\n## Commands"),
  );
  const sections = new Map(
    reference
      .split("\n### ")
      .slice(1)
      .map((section) => [section.split("\n")[0], section]),
  );
  const uses = PAGES.flatMap((page) =>
    [...read(page).matchAll(/(?:^|`|\| )speclane ([a-z]+)( [a-z]+)?([^`|#\n]*)/gm)]
      .filter((use) => use[0].startsWith("`") || blocks(page, "sh").some((block) => block.includes(use[0])))
      .map(([line, command, sub = "", rest]) => ({
        page,
        line,
        rest,
        section: sections.get(command + sub) ?? sections.get(command),
      })),
  );
  const flagsOf = (text) => text.match(/(?<= )--?[a-z][a-z-]*/g) ?? [];
  const wrong = uses.filter(
    ({ section, rest }) =>
      !section || flagsOf(rest).some((flag) => flag !== "--help" && !(section + everywhere).includes(flag)),
  );
  expect(uses.length).toBeGreaterThan(50);
  expect(wrong.map(({ page, line }) => `${page}: ${line}`)).toEqual([]);
});

test("every link leads to a file, and to a heading in it", () => {
  const anchorsOf = (file) =>
    [...read(file).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    );
  const broken = PAGES.flatMap((page) =>
    [...read(page).matchAll(/\]\((?!https?:)([^)#\s]*)(?:#([^)]*))?\)/g)]
      .filter(([, path, anchor]) => {
        const file = path === "" ? page : resolve(ROOT, dirname(page), path);
        return !existsSync(resolve(ROOT, file)) || (anchor !== undefined && !anchorsOf(file).includes(anchor));
      })
      .map(([link]) => `${page}: ${link}`),
  );
  expect(broken).toEqual([]);
});
