import fc from "fast-check";
import { parseLocation, printLocation } from "../../lib/policy/location.ts";
import { DEPLOYMENTS, deployment, PODS, policy } from "./build.ts";

/* A world small enough that policies keep running into one another. */

const { constant, constantFrom: pick, oneof, tuple } = fc;
const few = (item, maxLength = 3) => fc.array(item, { maxLength });
const sometimes = (item) =>
  oneof({ arbitrary: constant([]), weight: 3 }, { arbitrary: item.map((one) => [one]), weight: 1 });
const partial = (fields) => fc.record(fields, { requiredKeys: [], noNullPrototype: true });

const word = pick("a", "b", "c");
const box = partial({ x: word, y: word });
const variable = tuple(word, word).map(([name, value]) => ({ name, value }));
const contents = partial({
  image: pick("app:1", "r.io/app", "shop/web:feature/login"),
  args: few(word),
  box,
  env: few(variable),
});
const container = tuple(word, contents).map(([name, rest]) => ({ name, ...rest }));
const labels = partial({ a: word, b: word });

export const workloads = tuple(partial({ box, containers: few(container) }), labels, labels).map(
  ([spec, outer, inner]) => ({
    ...deployment(),
    metadata: { name: "web", labels: outer },
    spec: { template: { metadata: { labels: inner }, spec } },
  }),
);

export const CONDITIONS = {
  "has(object.spec) && has(object.spec.box)": (object) => object.spec?.box !== undefined,
  "!(has(object.spec) && has(object.spec.containers)) || size(object.spec.containers) < 2": (object) =>
    (object.spec?.containers?.length ?? 0) < 2,
};

const selector = pick("a", "b", "*");
const inContainer = (rest) => selector.map((name) => `spec.containers[name: ${name}]${rest}`);
const assigning = (location, value) =>
  tuple(
    constant("Assign"),
    location,
    value.map((one) => ({ assign: { value: one } })),
  );
const set = tuple(pick("merge", "prune"), few(word)).map(([operation, fromList]) => ({
  operation,
  values: { fromList },
}));

/** A kind, a location in a Pod, and parameters. */
const writes = oneof(
  assigning(oneof(pick("spec.box.x", "spec.box.y"), inContainer(".box.x"), inContainer(".env[name: a].value")), word),
  assigning(oneof(constant("spec.box"), inContainer(".box")), box),
  assigning(inContainer(".args"), few(word)),
  assigning(constant("spec.containers"), few(container)),
  container.map((value) => ["Assign", `spec.containers[name: ${value.name}]`, { assign: { value } }]),
  tuple(constant("ModifySet"), inContainer(".args"), set),
  tuple(
    constant("AssignImage"),
    inContainer(".image"),
    pick({ assignDomain: "m.io" }, { assignPath: "base" }, { assignTag: ":2" }),
  ),
  tuple(word, fc.boolean(), word).map(([key, overwrite, value]) => [
    "AssignMetadata",
    `metadata.labels.${key}`,
    { overwrite, assign: { value } },
  ]),
  tuple(
    constant("Remove"),
    oneof(
      pick("spec.box", "spec.box.x", "metadata.labels.a"),
      inContainer(""),
      inContainer(".box.x"),
      inContainer(".env[name: a]"),
    ),
    constant({}),
  ),
);

/** For the workload only. The first two see the containers in another shape than the policies for Pods do. */
const oddWrites = oneof(
  tuple(
    constant("Assign"),
    constant("spec.template.spec.containers[image: *].name"),
    word.map((value) => ({ assign: { value } })),
  ),
  tuple(
    constant("ModifySet"),
    constant("spec.template.spec.containers"),
    constant({ values: { fromList: [{ name: "c" }] } }),
  ),
  assigning(constant("apiVersion"), pick("apps/v1", "apps/v2")),
  tuple(constant("Remove"), pick("spec.template", "spec.template.metadata"), constant({})),
);

const drafts = fc.record({
  aimed: oneof(
    { arbitrary: tuple(writes, pick("pod", "pod", "workload")), weight: 8 },
    { arbitrary: tuple(oddWrites, constant("odd")), weight: 1 },
  ),
  version: pick("v1", "v1", "v1", "v2"),
  priority: pick(undefined, undefined, undefined, undefined, 1, 2),
  terms: sometimes(tuple(word, pick("Exists", "DoesNotExist"))),
  conditions: sometimes(pick(...Object.keys(CONDITIONS))),
  tests: sometimes(tuple(fc.nat(3), pick("MustExist", "MustNotExist"))),
});

function documentOf({ aimed: [[kind, inPod, parameters], aim], version, priority, terms, conditions, tests }, index) {
  const location = aim === "workload" && inPod.startsWith("spec") ? `spec.template.${inPod}` : inPod;
  const steps = parseLocation(location);
  const types = aim === "pod" ? PODS : [{ ...DEPLOYMENTS[0], versions: [version] }];
  const match = {
    labelSelector: { matchExpressions: terms.map(([key, operator]) => ({ key, operator })) },
    conditions: conditions.map((expression) => ({ expression })),
  };
  const pathTests = tests.map(([short, condition]) => ({
    subPath: printLocation(steps.slice(0, Math.max(1, steps.length - short))),
    condition,
  }));
  const limits =
    kind === "AssignMetadata"
      ? { match: { ...match, kinds: [{ kinds: types[0].kinds }] } }
      : { applyTo: types, match, pathTests };
  return policy(kind, `p${index}`, location, { ...limits, ...parameters, ...(priority && { priority }) });
}

export const policySets = fc
  .array(drafts, { minLength: 1, maxLength: 9, size: "max" })
  .map((all) => all.map(documentOf));
