import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { compose, removalsOf } from "../../lib/resolve/compose.ts";
import { frozen } from "../support/cases.ts";

const rulesOf = (fields = {}, own = {}) => ({ ...own, field: (name) => new Map(Object.entries(fields)).get(name) });
const keyed = (...keys) => rulesOf({}, { strategy: "merge", keys });
const rules = rulesOf({
  env: keyed("name"),
  ports: keyed("port", "protocol"),
  spread: keyed("key", "when"),
  finalizers: rulesOf({}, { strategy: "merge" }),
  selector: rulesOf({}, { strategy: "replace" }),
});
const named = (names) => [...names].map((name) => ({ name }));
const deleting = (element) => ({ ...element, $patch: "delete" });
const udp = { port: 53, protocol: "UDP" };

describe("without rules", () => {
  test.each([
    ["maps merge and null deletes", { a: { b: 1, c: 2 } }, { a: { b: null, d: 3 } }, { a: { c: 2, d: 3 } }],
    ["a list is replaced, nulls and all", { a: [1] }, { a: [{ b: null }, null] }, { a: [{ b: null }, null] }],
    ["a map takes the place of a scalar", { a: 1 }, { a: { b: 1, c: null } }, { a: { b: 1 } }],
    ["directives are plain data", { a: { b: 1 } }, { a: { $patch: "delete" } }, { a: { b: 1, $patch: "delete" } }],
    ["nothing need be stored", undefined, { a: null, b: 1 }, { b: 1 }],
  ])("%s", (_, stored, fragment, want) => {
    expect(compose(frozen(stored), frozen(fragment))).toEqual(want);
  });
});

describe("with rules", () => {
  test.each([
    ["UDP joins TCP on one number", { ports: [{ port: 53 }] }, { ports: [udp] }, { ports: [udp, { port: 53 }] }],
    [
      "no protocol is TCP",
      { ports: [udp, { port: 53, protocol: "TCP" }] },
      { ports: [{ port: 53, name: "tcp" }] },
      { ports: [udp, { port: 53, protocol: "TCP", name: "tcp" }] },
    ],
    ["deleting UDP spares TCP", { ports: [{ port: 53 }, udp] }, { ports: [deleting(udp)] }, { ports: [{ port: 53 }] }],
    [
      "an order that gives only numbers covers both protocols",
      { ports: [{ port: 80 }, udp, { port: 53 }] },
      { "$setElementOrder/ports": [{ port: 53 }, { port: 53 }, { port: 80 }] },
      { ports: [udp, { port: 53 }, { port: 80 }] },
    ],
    [
      "any other second key can be changed, as with kubectl",
      { spread: [{ key: "zone", when: "a", skew: 1 }] },
      { spread: [{ key: "zone", when: "b" }] },
      { spread: [{ key: "zone", when: "b", skew: 1 }] },
    ],
    [
      "a second key picks between namesakes",
      { spread: ["a", "b"].map((when) => ({ key: "zone", when })) },
      { spread: [{ key: "zone", when: "b", skew: 2 }] },
      {
        spread: [
          { key: "zone", when: "a" },
          { key: "zone", when: "b", skew: 2 },
        ],
      },
    ],
    [
      "under an order, a new element that follows a deletion goes after those not named",
      { env: named("DAC") },
      { env: [{ name: "G" }, deleting({ name: "C" })], "$setElementOrder/env": named("G") },
      { env: named("DAG") },
    ],
    ["a repeated key stays for validation to see", { env: named("A") }, { env: named("AA") }, { env: named("AA") }],
    ["an element with no key may start a list", {}, { env: [{}] }, { env: [{}] }],
    ["and may be sent again", { env: [{}] }, { env: [{ name: null }] }, { env: [{}] }],
    ["a union holds each value once", { finalizers: ["a"] }, { finalizers: ["b", "b"] }, { finalizers: ["b", "a"] }],
    ["a list that is replaced anyway may say so", { args: [1] }, { args: [{ $patch: "replace" }, 2] }, { args: [2] }],
    ["the whole definition can be replaced", { a: 1 }, { $patch: "replace", b: 2, c: null }, { b: 2 }],
    [
      "no directive is left where nothing is stored",
      undefined,
      { a: { $retainKeys: ["b"], b: 1 }, env: [deleting({ name: "A" })], "$deleteFromPrimitiveList/finalizers": ["a"] },
      { a: { b: 1 }, env: [] },
    ],
  ])("%s", (_, stored, fragment, want) => {
    expect(compose(frozen(stored), frozen(fragment), rules)).toEqual(want);
  });

  test.each([
    [{ env: [{ value: "1" }] }, ["/env/0"], /needs "name"/],
    [{ env: ["A", { $patch: "delete" }] }, ["/env/1", "/env/0"], /needs "name"/],
    [{ env: [{ name: "A", $patch: "replace" }] }, ["/env/0/$patch"], /ambiguous/],
    [{ a: { $patch: "remove" }, env: [{ $patch: 1 }] }, ["/a/$patch", "/env/0/$patch"], /"replace" or "delete"/],
    [{ args: [deleting({ key: "a" })] }, ["/args/0/$patch"], /replaced whole/],
    [{ finalizers: [{ $patch: "delete" }] }, ["/finalizers/0/$patch"], /\$deleteFromPrimitiveList\/finalizers/],
    [{ $retainKeys: "a" }, ["/$retainKeys"], /list of field names/],
    [{ $retainKeys: ["a"], b: 1 }, ["/b"], /must list it/],
    [{ "$setElementOrder/env": ["A"] }, ["/$setElementOrder~1env/0"], /needs "name"/],
    [{ "$deleteFromPrimitiveList/env": named("A") }, ["/$deleteFromPrimitiveList~1env"], /plain values/],
    [{ $patch: "delete" }, ["/$patch"], /speclane delete/],
  ])("refuses %j", (fragment, paths, message) => {
    const errors = paths.map((path) => ({ code: "invalid-definition", path, message: expect.stringMatching(message) }));
    expect(() => compose({ env: named("A") }, fragment, rules)).toThrow(expect.objectContaining({ errors }));
  });

  test("a list of 20,000 merges and reorders", () => {
    const env = Array.from({ length: 20_000 }, (_, index) => ({ name: `V${index}` }));
    const merged = compose({ env }, { env: env.toReversed(), "$setElementOrder/env": env.toReversed() }, rules);
    expect([merged.env.length, merged.env[0]]).toEqual([env.length, env.at(-1)]);
  });

  test("merging a fragment twice equals merging it once", () => {
    const names = fc.shuffledSubarray([..."ABCDEF"]);
    const property = fc.property(names, names, fc.nat(3), (stored, sent, deleted) => {
      const env = named(sent).map((element, index) =>
        index < deleted ? deleting(element) : { ...element, value: "1" },
      );
      const once = compose({ env: named(stored) }, { env }, rules);
      expect(compose(once, { env }, rules)).toEqual(once);
    });
    fc.assert(property, { seed: 1 });
  });
});

test.each([
  ["without rules", undefined],
  ["with rules", rules],
])("__proto__ and constructor are plain keys %s", (_, given) => {
  const fragment = JSON.parse('{"__proto__":{"b":2},"constructor":{"c":null}}');
  const merged = compose(JSON.parse('{"__proto__":{"a":1}}'), fragment, given);
  expect(JSON.stringify(merged)).toBe('{"__proto__":{"a":1,"b":2},"constructor":{}}');
});

describe("removalsOf", () => {
  test.each([
    ["nothing, for a fragment that only sets", { a: { b: 1 }, env: named("A"), args: [{ b: null }] }, undefined],
    ["nulls with their parents", { a: { b: null, c: 1 }, d: 1 }, { a: { b: null } }],
    [
      "an element's keys",
      { ports: [{ ...udp, name: null, to: 1 }, { port: 80 }] },
      { ports: [{ ...udp, name: null }] },
    ],
    ["deleted elements", { env: [{ name: "A" }, deleting({ name: "B" })] }, { env: [deleting({ name: "B" })] }],
    [
      "deleted values",
      { "$deleteFromPrimitiveList/finalizers": ["a"], b: 1 },
      { "$deleteFromPrimitiveList/finalizers": ["a"] },
    ],
    [
      "a replaced list, whole",
      { env: [{ name: "A" }, { $patch: "replace" }] },
      { env: [{ name: "A" }, { $patch: "replace" }] },
    ],
    ["a retaining map, whole", { a: { $retainKeys: ["b"], b: 1 }, c: 1 }, { a: { $retainKeys: ["b"], b: 1 } }],
    ["no part of a map that is replaced anyway", { selector: { a: null, b: 1 } }, undefined],
  ])("gives %s", (_, fragment, want) => {
    expect(removalsOf(frozen(fragment), rules)).toEqual(want);
  });

  test("sees no directive without rules", () => {
    expect(removalsOf({ a: { $patch: "delete" }, b: null })).toEqual({ b: null });
  });
});
