import fc from "fast-check";
import { expect, test } from "vitest";
import { SpeclaneError } from "../../lib/definitions/errors.ts";
import { fromPointer, valueAt, withValue } from "../../lib/definitions/path.ts";
import { Masker } from "../../lib/definitions/secrets.ts";
import { explainFields } from "../../lib/policy/explain.ts";
import { splitImage, withImageParts } from "../../lib/policy/image.ts";
import { parseLocation, printLocation } from "../../lib/policy/location.ts";
import { CONDITIONS, policySets, workloads } from "./arbitraries.ts";
import { apply, compute, deployment, pod, policy } from "./build.ts";
import { mutatePlainly } from "./plain.ts";

const check = (numRuns, ...property) => fc.assert(fc.asyncProperty(...property), { seed: 20_251, numRuns });

/** What it gives, or the code that it refuses with. Any other error fails the test. */
async function settled(run) {
  try {
    return await run();
  } catch (error) {
    if (error instanceof SpeclaneError) return error.code;
    throw error;
  }
}

test("the engine's shortcuts give what the plain algorithm gives, and no input is modified", async () => {
  const seen = new Set();
  await check(4000, policySets, workloads, async (policies, workload) => {
    // Both arguments are frozen at every depth.
    const mutated = await settled(() => apply(policies, workload));
    fc.pre(mutated !== "invalid-policy");
    const plainly = () => mutatePlainly(policies, workload, CONDITIONS);
    if (mutated === "policy-failed") expect(plainly).toThrow("fails");
    else expect(mutated.definition).toEqual(plainly());
    seen.add(mutated === "policy-failed" ? "failed" : mutated.definition === workload ? "same" : "changed");
  });
  expect([...seen].sort()).toEqual(["changed", "failed", "same"]);
});

test("load order changes nothing, and neither does explaining", async () => {
  const shuffled = policySets.chain((set) =>
    fc.tuple(fc.constant(set), fc.shuffledSubarray(set, { minLength: set.length })),
  );
  await check(300, shuffled, workloads, async ([policies, reordered], workload) => {
    const explained = await settled(() => apply(policies, workload, { explain: true }));
    expect(await settled(() => apply(reordered, workload, { explain: true }))).toEqual(explained);
    const plain = await settled(() => apply(reordered, workload));
    expect(plain).toEqual(typeof explained === "string" ? explained : { ...explained, steps: undefined });
  });
});

/** Gives each container a mark of its own that no policy writes, to know it again wherever it moves. */
function marked(workload) {
  const path = ["spec", "template", "spec", "containers"];
  const containers = valueAt(workload, path)?.map((container, index) => ({ ...container, mark: index }));
  return withValue(workload, path, containers);
}

test("what provenance leaves to the author is the author's, wherever it has moved", async () => {
  await check(800, policySets, workloads.map(marked), async (policies, workload) => {
    const mutated = await settled(() => apply(policies, workload));
    fc.pre(typeof mutated !== "string");
    const rows = explainFields(mutated.definition, mutated.edits, new Masker([]));
    for (const { path, setBy, value, removed } of rows) {
      const steps = fromPointer(path);
      if (steps.at(-1) === "mark" && !removed) expect(setBy, path).toBe("author");
      if (setBy !== "author") continue;
      if (steps.length > 5 && steps[3] === "containers")
        steps[4] = valueAt(mutated.definition, [...steps.slice(0, 5), "mark"]);
      // Elements of the inner lists move too, and carry no mark.
      const inner = steps.length > 6 && ["args", "env"].includes(steps[5]);
      const written = inner
        ? valueAt(workload, steps.slice(0, 6))?.map((item) => valueAt(item, steps.slice(7)))
        : [valueAt(workload, steps)];
      // A container that a policy emptied is still the author's.
      if (typeof value === "object") expect(written[0], path).toBeTypeOf("object");
      else expect(written, path).toContain(value);
    }
  });
});

const text = (...units) => fc.string({ unit: fc.constantFrom(...units), maxLength: 12 });

test("a location prints and parses back the same", async () => {
  const name = fc.oneof(fc.string({ unit: "binary" }), text("a", "1", "-", '"', "'", "\\", ".", "*", "\n"));
  const selector = fc.oneof(
    fc.constant([]),
    name.map((key) => [{ type: "glob", name: key }]),
    fc.tuple(name, fc.oneof(name, fc.maxSafeNat())).map(([key, value]) => [{ type: "key", name: key, value }]),
  );
  const part = fc.tuple(name, selector).map(([field, rest]) => [{ type: "field", name: field }, ...rest]);
  await check(1000, fc.array(part, { minLength: 1 }), async (parts) => {
    expect(parseLocation(printLocation(parts.flat()))).toEqual(parts.flat());
  });
});

test("any text is a location that survives printing, or is refused", async () => {
  await check(
    3000,
    text("a", "spec", "7", ".", ".b", "[", "]", "[k:", "[k:*]", "*", '"', "'", "\\", " ", "é", "\ud800"),
    async (typed) => {
      const location = await settled(() => parseLocation(typed));
      if (location !== "invalid-policy") expect(parseLocation(printLocation(location))).toEqual(location);
    },
  );
});

test("any image splits without loss, and any parts are applied or refused", async () => {
  const image = text("a", "r.io", "localhost", "/", ":", "@", ".", "_", "-", "1", "A", "\n", "sha256:", "f".repeat(32));
  const part = fc.oneof(fc.constant(""), image);
  await check(1500, image, part, part, part, async (given, assignDomain, assignPath, assignTag) => {
    expect(withImageParts("", splitImage(given))).toBe(given);
    const document = policy("AssignImage", "a", "spec.image", { assignDomain, assignPath, assignTag });
    const mutated = await settled(() => apply([document], pod({ image: given })));
    if (typeof mutated === "string") return;
    for (const wanted of [assignDomain, assignPath, assignTag]) expect(mutated.definition.spec.image).toContain(wanted);
  });
});

test("any expression gives JSON or is refused", async () => {
  const tokens = [
    "object",
    ".spec",
    ".containers",
    "target",
    "[0]",
    "1",
    "2.5",
    "'a'",
    " + ",
    " == ",
    "(",
    ")",
    "[",
    "]",
    "{'k':",
    "}",
    ".map(x, ",
    "x",
    "size(",
    "null",
  ];
  await check(700, text(...tokens), async (expression) => {
    const mutated = await settled(() => apply([compute("a", "out", expression)], pod()));
    if (typeof mutated !== "string") expect(JSON.parse(JSON.stringify(mutated.definition))).toEqual(mutated.definition);
  });
});

function pathsIn(value, path = []) {
  const children = typeof value === "object" && value !== null ? Object.keys(value) : [];
  return children.flatMap((key) => [[...path, key], ...pathsIn(value[key], [...path, key])]);
}

test("a policy with any value in any place works or is refused", async () => {
  await check(
    1000,
    policySets,
    fc.nat(),
    fc.option(fc.jsonValue({ maxDepth: 2 }), { nil: undefined }),
    async ([document], at, junk) => {
      const paths = pathsIn(document);
      const outcome = await settled(() => apply([withValue(document, paths[at % paths.length], junk)], deployment()));
      if (typeof outcome === "string") expect(["invalid-policy", "policy-failed"]).toContain(outcome);
    },
  );
});
