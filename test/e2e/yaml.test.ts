import fc from "fast-check";
import { afterAll, beforeAll, expect, test } from "vitest";
import { parseDefinitions } from "../../lib/definitions/parse.ts";
import { printYaml } from "../../lib/definitions/print.ts";
import { DEFAULT_MASK, Masker } from "../../lib/definitions/secrets.ts";
import { awkwardJson, numberLike } from "../definitions/arbitraries.ts";
import { KUBECTL_READINGS } from "../definitions/support.ts";
import { startKube } from "../support/kube.ts";

let kube: Awaited<ReturnType<typeof startKube>>;
beforeAll(async () => {
  kube = await startKube("1.34.3");
});
afterAll(() => kube?.stop());

const header = { apiVersion: "example.com/v1", kind: "Widget", metadata: { name: "w" } };
const widget = (text) => printYaml([header]) + text;

/** Removing a label that is not there makes kubectl print what it read. */
function readByKubectl(text) {
  const output = kube.kubectl(["label", "--local", "-f", "-", "absent-", "-o", "json"], text);
  const objects = output.slice(output.search(/^\{/m)).match(/^\{$.*?^\}$/gms);
  return objects.map((object) => ({ ...JSON.parse(object), metadata: header.metadata }));
}

test("kubectl reads printed YAML as the values that were printed", () => {
  const definitions = fc.sample(awkwardJson, { seed: 2, numRuns: 2000 }).map((spec) => ({ ...header, spec }));
  expect(readByKubectl(printYaml(definitions))).toEqual(definitions);
});

test("kubectl reads numbers, booleans and their lookalikes as speclane does", () => {
  const scalars = fc.sample(numberLike, { seed: 7, numRuns: 5000 }).filter((text) => !/^-$|:$/.test(text));
  const text = scalars.map((scalar) => widget(`spec: ${scalar}\n`)).join("---\n");
  expect(JSON.stringify(parseDefinitions(text).map(({ spec }) => spec))).toBe(
    JSON.stringify(readByKubectl(text).map(({ spec }) => spec)),
  );
});

test.each(KUBECTL_READINGS)("kubectl agrees on %s", (_, text, value) => {
  expect(readByKubectl(widget(text))).toEqual([{ ...header, ...value }]);
});

test("an export of a live Secret reads the same as YAML and JSON, and masks whole", () => {
  const secret = { apiVersion: "v1", kind: "Secret", metadata: { name: "db" }, stringData: { password: "canary" } };
  kube.kubectl(["apply", "-f", "-"], secret);
  const exported = parseDefinitions(kube.kubectl(["get", "secrets", "-o", "yaml", "--show-managed-fields"]));
  expect(exported).toEqual(kube.get("secrets", "--show-managed-fields").items);
  expect(JSON.stringify(exported)).toMatch(/Y2FuYXJ5.*canary/);
  expect(JSON.stringify(new Masker(DEFAULT_MASK).mask(exported))).not.toMatch(/Y2FuYXJ5|canary/);
});
