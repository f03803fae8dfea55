import { describe, expect, test } from "vitest";
import { parseYaml } from "../../lib/definitions/yaml.ts";
import { faultsOf, KUBECTL_READINGS } from "./support.ts";

describe("reads as kubectl does", () => {
  test.each(KUBECTL_READINGS)("%s", (_, text, value) => expect(parseYaml(text).documents).toStrictEqual([value]));
});

test.each([
  ["nothing", "", []],
  ["only comments and markers", "# a\n---\n...\n--- # b\nnull\n", []],
  ["values of any type", "1\n---\n[a]\n---\ntext\n---\nfalse", [1, ["a"], "text", false]],
  ["old Mac line ends", "a: 1\r---\ra: |\r  x\r  z\r", [{ a: 1 }, { a: "x\nz\n" }]],
  ["joined files that each had a byte order mark", "\uFEFFa: 1\n\uFEFF---\na: 2\n", [{ a: 1 }, { a: 2 }]],
  ["a version directive", "%YAML 1.1\n---\na: 1\n...\n%YAML 1.2\n---\na: 2\n", [{ a: 1 }, { a: 2 }]],
  ["a document on the marker's line", "--- {a: 1}\n--- [2]\n", [{ a: 1 }, [2]]],
  ["JSON among comments", '# a\n{"a": 1} # b\n\n[2]', [{ a: 1 }, [2]]],
  ["JSON with brackets and escapes in strings", '{"a": "}\\"\\\\"}{"b": "]:"}', [{ a: '}"\\' }, { b: "]:" }]],
  ["JSON with a trailing comma", '{"a": [1,],}', [{ a: [1] }]],
  ["long numbers that are exact", '{"a": 9007199254740991, "b": 1000000000000000000}', [{ a: 2 ** 53 - 1, b: 1e18 }]],
  ["a template in quotes or a block", 'a: "{{ .x }}"\nb: |-\n  {{ .y }}\n', [{ a: "{{ .x }}", b: "{{ .y }}" }]],
])("reads %s", (_, text, documents) => expect(parseYaml(text).documents).toStrictEqual(documents));

test.each([
  ["block YAML", "__proto__:\n  a: 1\nconstructor: 2\n"],
  ["flow YAML", "{__proto__: {a: 1}, constructor: 2}"],
  ["a merge", "<<: {__proto__: {a: 1}, constructor: 2}"],
])("keys such as __proto__ are data in %s", (_, text) => {
  const { documents, warnings } = parseYaml(text);
  expect(JSON.stringify(documents)).toBe('[{"__proto__":{"a":1},"constructor":2}]');
  expect(warnings).toEqual([]);
});

test("an alias is a copy, so that editing one place leaves the other", () => {
  const [{ a, b }] = parseYaml("a: &x {c: [1]}\nb: *x\n").documents;
  expect(b).toEqual(a);
  expect(b.c).not.toBe(a.c);
});

test.each([
  ["a repeated key", "a:\n  b: 1\n  b: 2\n", { code: "repeated-key", path: "/a/b", line: 3 }],
  ["a repeated key in JSON", '{}\n{"b": 1,\n "b": 2}', { code: "repeated-key", path: "/b", line: 3 }],
  ["a forgotten separator", "kind: A\nkind: B\n", { line: 2, message: expect.stringContaining('"---"') }],
  ["a key that a later merge overwrites", "a: 1\n<<: {a: 2}\n", { code: "repeated-key", path: "/a", line: 2 }],
  ["a value that was taken for a tag", "a: 1\nb: !canary\n", { code: "tag-ignored", path: "/b", line: 2 }],
  ["a schema's bound past 2^53", "maximum: 9223372036854775807\n", { code: "number-rounded", path: "/maximum" }],
])("warns of %s", (_, text, warning) => {
  const { warnings } = parseYaml(text, "a.yaml");
  expect(warnings).toMatchObject([{ ...warning, file: "a.yaml" }]);
  expect(JSON.stringify(warnings)).not.toContain("canary");
});

test("overriding a merged key is no repeat", () => expect(parseYaml("<<: {a: 1}\na: 2\n").warnings).toEqual([]));

test.each([
  ["an integer past 2^53", "a: 1\nb: 9007199254740993\n", 2, /2\^53/],
  ["an integer past 2^53 in JSON", '{"a": 1,\n"b": -9007199254740993}', 2, /2\^53/],
  ["a hexadecimal integer past 2^53", "b: 0x20000000000001\n", 1, /2\^53/],
  ["NaN in JSON", '{"a": NaN}', 1, /no JSON form/],
  ["a comment in JSON", '{\n  // canary\n  "a": 1\n}', 2, /no \/\/ or/],
  ["a comment after a JSON value", '{\n  "a": 1 /* canary */\n}', 2, /no \/\/ or/],
  ["a missing comma", '{\n  "a": "canary"\n  "b": 1\n}', 3, /comma/],
  ["JSON cut short", '{"a": 1}\n{"a": [\n"canary"', 3, /never closed/],
  ["an open quote", 'a: "canary\nb: 1\nc: "x"\n', 2, /quote above is still open/],
  ["a value that starts with *", "a: 1\nb: *canary\n", 2, /alias/],
  ["a value that starts with !", "a: 1\nb: !canary!x\n", 2, /tag/],
  ["a tag with odd characters", "a: !canary^\n", 1, /tag/],
  ["a wrong explicit tag", "a: !!int canary\n", 1, /not a !!int/],
  ["binary that is not text", "a: !!binary /w==\n", 1, /UTF-8/],
  ["a Windows path in double quotes", 'a: "C:\\canary"\n', 1, /backslash/],
  ["an alias inside its anchor", "a: &canary\n  b: *canary\n", 2, /its own anchor/],
  ["a merge of a scalar", "<<: canary\n", 1, /takes a map/],
  ["a null key", "a: 1\n~: canary\n", 2, /null/],
  ["a control character", "a: 1\nb: canary\x1b\n", 2, /control character/],
  ["UTF-16 without a byte order mark", "a\0:\0", 1, /UTF-16/],
  ["tabs", "a:\n\tb: canary\n", 2, /tab/],
  ["a non-breaking space", "a:\u00a0canary\nb: 1\n", 1, /non-breaking/],
  ["a template as a value", "a: 1\nb: {{ .Values.canary }}\n", 2, /helm template/],
  ["a template inside a value", "a: 1\nb: {{ .Release.Name }}-canary\n", 2, /helm template/],
  ["a template's condition", "{{- if .Values.canary }}\na: 1\n{{- end }}\n", 1, /helm template/],
  ["a template's include", 'a:\n  b: 1\n  {{- include "canary" . | nindent 2 }}\nc: 1\n', 3, /helm template/],
  ["a merge conflict", "a: 1\n<<<<<<< HEAD\nb: canary\n=======\nb: 2\n>>>>>>> main\n", 2, /merge conflict/],
  ["a Markdown fence", "```yaml\na: canary\n```\n", 1, /Markdown/],
])("refuses %s, with its line and none of its text", async (_, text, line, message) => {
  const faults = await faultsOf(() => parseYaml(text, "a.yaml"));
  expect(faults).toMatchObject([{ file: "a.yaml", line, message: expect.stringMatching(message) }]);
  expect(JSON.stringify(faults)).not.toContain("canary");
});

test("reports the faults of every document at once", async () => {
  const faults = await faultsOf(() => parseYaml("a: b: c\n---\nfine: 1\n---\na: .inf\nb: *x\n"));
  expect(faults.map(({ line }) => line)).toEqual([1, 5, 6]);
});

describe("lineOf", () => {
  const text = `# intro\r\n---\r\na: 1\r\n---\n---\n\nlist:\n- name: x\n  a/b: [\n    1,\n    2,\n  ]\n-\non: &x\n  c: 1\nd: *x\n---\n{"a":\n 1} {\n"b": 1}`;
  test.each([
    ["a document", 0, "", 3],
    ["a document after an empty one", 1, "", 7],
    ["a list item", 1, "/list/0", 8],
    ["an escaped key", 1, "/list/0/a~1b/1", 11],
    ["a key that was not written as a string", 1, "/true/c", 15],
    ["a missing field, at its nearest ancestor", 1, "/list/0/missing/name", 8],
    ["a field behind an alias, at the alias", 1, "/d/c", 16],
    ["JSON in a row", 3, "/b", 20],
    ["no document", 4, "", undefined],
  ])("finds %s", (_, index, pointer, line) => expect(parseYaml(text).lineOf(index, pointer)).toBe(line));
});
