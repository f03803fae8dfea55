import { describe, expect, test } from "vitest";
import { parseDefinitions, parseInput } from "../../lib/definitions/parse.ts";
import { readCases } from "../support/cases.ts";
import { configMap, configMapYaml, faultsOf } from "./support.ts";

describe("kubectl's cases", () => {
  for (const { name, text, expect: definitions, error } of readCases("yaml"))
    test(name, async () => {
      if (error) await faultsOf(() => parseDefinitions(text));
      else expect(parseDefinitions(text)).toStrictEqual(definitions);
    });
});

const [a, b] = [configMap("a"), configMap("b")];
const list = (kind, items) => ({ apiVersion: "v1", kind, metadata: { resourceVersion: "" }, items });
const allowList = { apiVersion: "example.com/v1", kind: "AllowList", metadata: { name: "a" }, spec: {} };

test.each([
  ["an array of documents is flattened", [a, b], [a, b]],
  ["lists inside lists are flattened", list("List", [list("List", [a]), b]), [a, b]],
  ["a typed list gives its items their header", list("ConfigMapList", [{ metadata: { name: "a" } }]), [a]],
  ["an empty list holds nothing", [list("List", []), list("PodList", null)], []],
  ["a kind that only ends in List is an object", allowList, [allowList]],
  ["a Marathon app", { id: "/a", cmd: "x" }, [{ id: "/a", cmd: "x" }]],
  ["a Marathon fragment without an id", { instances: 3 }, [{ instances: 3 }]],
  ["a Marathon group stays whole", { apps: [{ id: "a" }] }, [{ apps: [{ id: "a" }] }]],
])("%s", (_, value, definitions) => expect(parseDefinitions(JSON.stringify(value))).toStrictEqual(definitions));

test.each([
  ["plain text", "canary", /found plain text/],
  ["an empty map", "{}", /apiVersion is missing, and kind is missing/],
  ["an object without its header", "metadata: {name: a}\nlabels: {}", /apiVersion is missing, and kind is missing$/],
  ["a misspelt header", "apiversion: v1\nkind: Pod", /misspelt as "apiversion"/],
  ["a header of the wrong type", "apiVersion: 1\nkind:", /must be a string, not a number, and kind is empty/],
  ["a List without items", "apiVersion: v1\nkind: List", /needs items/],
  ["an untyped item of a plain List", "apiVersion: v1\nkind: List\nitems: [{metadata: {}}]", /kind is missing/],
  ["a kustomization", "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization", /kubectl kustomize/],
  ["a kustomization without a header", "resources: [a.yaml]\nlabels: []", /kubectl kustomize/],
  ["a Chart.yaml", "apiVersion: v2\nname: web\nversion: 1.0.0", /helm template/],
  ["a SOPS file", `${configMapYaml("a")}sops: {mac: canary}`, /SOPS/],
  ["a kubeconfig", "apiVersion: v1\nkind: Config\nusers: [canary]", /kubeconfig/],
  ["speclane's configuration", "targets: {}", /--config/],
  ["a Compose file", "version: '3'\nservices: {}", /Compose/],
  ["a package.json", '{"name": "a", "version": "1.0.0", "dependencies": {}}', /nor is it a Marathon app/],
  ["JSON lines under a comment", '// canary\n{"id":"a"}', /comments/],
])("%s is refused by name", async (_, text, message) => {
  const faults = await faultsOf(() => parseInput(text, "a.yaml"));
  expect(faults).toMatchObject([{ file: "a.yaml", message: expect.stringMatching(message) }]);
  expect(faults[0].message).not.toContain("canary");
});

test("bytes in place of text are refused", async () => {
  expect(await faultsOf(() => parseDefinitions(Buffer.from("id: a")))).toMatchObject([
    { message: expect.stringContaining("utf8") },
  ]);
});

test("faults of syntax and of content come together, in the file's order", async () => {
  const faults = await faultsOf(() => parseInput("kind: A\n---\na: b: c\n---\n- id: a\n- 3\n"));
  expect(faults.map(({ line }) => line)).toEqual([1, 3, 6]);
});

describe("locate", () => {
  const text = `${configMapYaml("a")}---\napiVersion: v1\nkind: PodList\nitems:\n- metadata:\n    name: b\n- metadata:\n    name: c\n`;
  test.each([
    ["a field", { index: 0, path: "/metadata/name" }, { file: "a.yaml", line: 4 }],
    ["a field of a list's item", { index: 2, path: "/metadata/name" }, { file: "a.yaml", line: 12 }],
    ["a whole definition", { index: 1, id: "Pod/b" }, { file: "a.yaml", line: 9 }],
    ["nothing without an index", { path: "/metadata" }, {}],
    ["nothing that is already placed", { index: 0, file: "policy.yaml" }, {}],
  ])("places %s", (_, item, place) => {
    expect(parseInput(text, "a.yaml").locate(Object.freeze(item))).toStrictEqual({ ...item, ...place });
  });
});
