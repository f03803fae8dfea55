import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { withoutServerFields } from "../../lib/platforms/kubernetes/convert/exported.ts";
import { convert } from "../../lib/platforms/kubernetes/convert/index.ts";
import { kindOf } from "../../lib/platforms/kubernetes/ids.ts";
import { BUILT_IN_KINDS, groupOf, qualify } from "../../lib/platforms/kubernetes/kinds.ts";
import { crd, object, SAMPLES, servingOnly, template, versionsOf } from "../platforms/kubernetes/samples.ts";
import { startKube } from "../support/kube.ts";

/** A server with its alpha APIs on, and all that its discovery lists. */
function useServer(version, flags = []) {
  const server = { kube: undefined, resources: [], minor: Number(version.split(".")[1]) };
  beforeAll(async () => {
    server.kube = await startKube(version, ["--runtime-config=api/all=true", ...flags]);
    const read = (path) => JSON.parse(server.kube.kubectl(["get", "--raw", path]));
    const versions = read("/apis").groups.flatMap((group) => group.versions.map(({ groupVersion }) => groupVersion));
    server.resources = ["v1", ...versions].flatMap((apiVersion) =>
      read(rootOf(apiVersion))
        .resources.filter(({ name }) => !name.includes("/"))
        .map((resource) => ({ ...resource, apiVersion })),
    );
  });
  afterAll(() => server.kube?.stop());
  return server;
}

const rootOf = (apiVersion) => (apiVersion === "v1" ? "/api/v1" : `/apis/${apiVersion}`);
const serves = ({ resources }, apiVersion, kind) =>
  resources.some((resource) => resource.apiVersion === apiVersion && resource.kind === kind);

function urlOf(definition, apiVersion = definition.apiVersion) {
  const { namespaced, plural } = BUILT_IN_KINDS.get(kindOf(definition));
  return `${rootOf(apiVersion)}${namespaced ? "/namespaces/default" : ""}/${plural}`;
}

/** What the server makes of a definition, read in the given version. */
function meaningOf({ kube }, definition, apiVersion) {
  kube.kubectl(["create", "--raw", urlOf(definition), "-f", "-"], definition);
  const stored = JSON.parse(
    kube.kubectl(["get", "--raw", `${urlOf(definition, apiVersion)}/${definition.metadata.name}`]),
  );
  kube.kubectl(["delete", "--raw", `${urlOf(definition)}/${definition.metadata.name}?propagationPolicy=Background`]);
  // Only a CRD outlives its deletion for a moment.
  if (definition.kind === "CustomResourceDefinition") kube.kubectl(["delete", "crd", "--all"]);
  return withoutServerFields(stored).definition;
}

function checkKindTable(server) {
  for (const { apiVersion, kind, name, namespaced, shortNames = [] } of server.resources) {
    const listed = BUILT_IN_KINDS.get(qualify(groupOf(apiVersion), kind));
    expect(listed, `${apiVersion} ${kind}`).toMatchObject({ plural: name, namespaced });
    expect(listed.shortNames, kind).toEqual(expect.arrayContaining(shortNames));
  }
  expect(server.resources.length).toBeGreaterThan(50);
}

function checkConversions(server) {
  let compared = 0;
  for (const [name, sample] of Object.entries(SAMPLES)) {
    if (!serves(server, sample.apiVersion, sample.kind)) continue;
    const versions = versionsOf(sample).filter((version) => serves(server, version, sample.kind));
    const meant = meaningOf(server, sample, versions[0]);
    for (const version of versions.filter((other) => other !== sample.apiVersion)) {
      const { definition, faults } = convert(sample, servingOnly(version, server.minor));
      if (faults.length > 0) continue;
      expect.soft(meaningOf(server, definition, versions[0]), `${name} in ${version}`).toEqual(meant);
      compared++;
    }
  }
  return compared;
}

describe("Kubernetes 1.21, which serves most kinds in two or three versions", () => {
  const server = useServer("1.21.2");

  test("the table of kinds agrees with discovery", () => checkKindTable(server));

  test("a converted definition means to the server what the original does", () => {
    expect(checkConversions(server)).toBeGreaterThanOrEqual(35);
  });

  test("a loose v1beta1 CRD is accepted as v1, and still keeps every field", () => {
    const properties = {
      port: { anyOf: [{ type: "string" }, { type: "integer" }] },
      anything: { description: "Free." },
      list: { type: "array" },
      rows: { items: { properties: { id: { type: "string" } } } },
      byName: { type: "object", additionalProperties: { type: "object" } },
    };
    const spec = { properties, oneOf: [{ required: ["port"] }, { required: ["url"] }] };
    const metadata = { type: "object", description: "The usual." };
    const loose = crd("v1beta1", {
      version: "v1",
      validation: { openAPIV3Schema: { properties: { metadata, spec } } },
    });
    const { kubectl, get } = server.kube;
    kubectl(["create", "-f", "-"], convert(loose, servingOnly("apiextensions.k8s.io/v1")).definition);
    kubectl(["wait", "--for=condition=established", "crd/widgets.example.com"]);
    const written = {
      port: 80,
      anything: [{ a: 1 }],
      list: [{ b: 2 }],
      rows: [{ id: "x", c: 3 }],
      byName: { d: { e: 4 } },
      f: 5,
    };
    const widget = object("example.com/v1", "Widget", { spec: written, extra: true });
    kubectl(["create", "--raw", "/apis/example.com/v1/namespaces/default/widgets", "-f", "-"], widget);
    expect(get("widgets.example.com", "web")).toMatchObject({ spec: written, extra: true });
  });

  test("an exported Job can be created again", () => {
    const job = object("batch/v1", "Job", {
      spec: { template: { spec: { ...template.spec, restartPolicy: "Never" } } },
    });
    const { kubectl, get } = server.kube;
    kubectl(["apply", "-f", "-"], job);
    const exported = get("job", "web");
    kubectl(["delete", "job", "web"]);
    expect(() => kubectl(["create", "-f", "-"], exported)).toThrow(/selector/);
    expect(kubectl(["create", "-f", "-"], convert(exported, servingOnly("batch/v1")).definition)).toContain("created");
  });

  test("nulls are taken as the server takes them", () => {
    const written = object(
      "v1",
      "ConfigMap",
      { data: { a: null }, binaryData: null },
      { labels: { b: null }, annotations: null },
    );
    const { definition } = convert(written, servingOnly("v1"));
    expect(meaningOf(server, written, "v1")).toEqual({
      ...definition,
      metadata: { ...definition.metadata, namespace: "default" },
    });
  });
});

describe("Kubernetes 1.34", () => {
  const server = useServer("1.34.3", ["--feature-gates=AllAlpha=true,AllBeta=true"]);

  test("the table of kinds agrees with discovery", () => checkKindTable(server));

  test("a converted definition means to the server what the original does", () => {
    expect(checkConversions(server)).toBeGreaterThanOrEqual(4);
  });
});
