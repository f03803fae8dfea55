import { afterAll, afterEach, beforeAll, beforeEach, expect, test } from "vitest";
import { configMap, namespace } from "../support/definitions.ts";
import { startPipeline } from "../support/pipeline.ts";
import { startRedis } from "../support/redis.ts";

let redis;
let pipeline;
beforeAll(async () => {
  redis = await startRedis();
});
afterAll(() => redis.stop());
beforeEach(async () => {
  pipeline = await startPipeline(redis.url);
});
afterEach(() => pipeline.stop());

const maps = (names, data) => [...names].map((name) => configMap(name, data));
const replace = (definitions, options) => pipeline.apply(definitions, { group: "shop", mode: "replace", ...options });
const members = async (group = "shop") =>
  (await pipeline.backend.definitions({ group })).items.map(({ id }) => id.split("/").at(-1)).join("");
const actions = (change) => change.results.map(({ id, action }) => `${action} ${id.split("/").at(-1)}`);
const dataOf = async (name) => (await pipeline.backend.definition({ id: `cm/${name}` })).rendered.data;

test("replacing a group prunes the members left out, and merging into it does not", async () => {
  await replace(maps("abc"));
  await pipeline.apply(maps("x"));
  expect((await pipeline.apply(maps("a"), { group: "shop" })).state).toBe("unchanged");
  expect(actions(await replace(maps("abd")))).toEqual(["unchanged a", "unchanged b", "create d", "delete c"]);
  expect(await members()).toBe("abd");
  expect(await dataOf("x")).toEqual({});
});

test.each([
  { name: "emptying a group of one", before: "a", after: "", guarded: true },
  { name: "emptying a group of three", before: "abc", after: "", guarded: true },
  { name: "pruning two of three", before: "abc", after: "a", guarded: true },
  { name: "renaming all three", before: "abc", after: "xyz", guarded: true },
  { name: "pruning exactly half", before: "abcd", after: "ab", guarded: false },
  { name: "renaming both of two", before: "ab", after: "xy", guarded: false },
])("$name needs consent: $guarded", async ({ before, after, guarded }) => {
  await replace(maps(before));
  const change = await replace(maps(after));
  expect(change.state).toBe(guarded ? "rejected" : "deployed");
  if (!guarded) return;
  expect(change.errors).toMatchObject([{ code: "forbidden", message: expect.stringContaining("--allow-destroy") }]);
  expect(await members()).toBe(before);
  expect((await replace(maps(after), { allowDestroy: true })).state).toBe("deployed");
  expect(await members()).toBe(after);
});

test("a Namespace is neither pruned nor deleted without consent", async () => {
  await replace([namespace("shop"), ...maps("ab")]);
  const { backend, ended } = pipeline;
  for (const change of [
    replace(maps("ab")),
    ended(backend.delete({ ids: ["ns/shop"] })),
    ended(backend.delete({ group: "shop" })),
  ]) {
    expect((await change).errors).toMatchObject([{ code: "forbidden", id: "Namespace/shop" }]);
  }
  expect((await ended(backend.delete({ group: "shop", allowDestroy: true }))).state).toBe("deployed");
  expect(await members()).toBe("");
});

test("a definition moves to another group only when adopted, and its old group then never prunes it", async () => {
  await replace(maps("abx"));
  const refused = await pipeline.apply(maps("x"), { group: "child" });
  expect(refused.errors).toMatchObject([{ code: "conflict", message: expect.stringMatching(/group shop.*--adopt/) }]);
  expect((await pipeline.apply(maps("x"), { group: "child", adopt: true })).state).toBe("unchanged");
  expect((await replace(maps("ab"))).state).toBe("unchanged");
  expect(await members("child")).toBe("x");
});

test("a change with no group keeps a definition's membership", async () => {
  await replace(maps("ab"));
  await pipeline.apply(maps("b", { key: "new" }), { mode: "replace" });
  expect(actions(await replace(maps("a")))).toEqual(["unchanged a", "delete b"]);
});

test("an Ingress that moves to its new API group is one definition with one history", async () => {
  const ingress = (apiVersion, spec) => ({ apiVersion, kind: "Ingress", metadata: { name: "web" }, spec });
  await replace([ingress("extensions/v1beta1", { backend: { serviceName: "web", servicePort: 80 } })]);
  const defaultBackend = { service: { name: "web", port: { number: 80 } } };
  expect(actions(await replace([ingress("networking.k8s.io/v1", { defaultBackend })]))).toEqual(["unchanged web"]);
  const history = await pipeline.backend.history({ id: "ing/web" });
  expect(history.map(({ revision, action }) => [revision, action])).toEqual([
    [1, "create"],
    [2, "unchanged"],
  ]);
});

test("rolling a group back restores edited and pruned members, and removes added ones", async () => {
  const { backend, ended } = pipeline;
  await replace(maps("abc", { v: "1" }));
  await replace([configMap("a", { v: "2" }), configMap("b", { v: "1" }), configMap("d")]);
  expect(actions(await ended(backend.rollback({ group: "shop" }))).sort()).toEqual([
    "create c",
    "delete d",
    "update a",
  ]);
  expect([await members(), await dataOf("a")]).toEqual(["abc", { v: "1" }]);

  await pipeline.apply(maps("b", { v: "3" }));
  await ended(backend.rollback({ group: "shop", toRevision: 2 }));
  expect([await members(), await dataOf("a"), await dataOf("b")]).toEqual(["abd", { v: "2" }, { v: "1" }]);
  expect((await backend.groupHistory({ group: "shop" })).map(({ revision }) => revision)).toEqual([1, 2, 3, 4, 5]);
  expect((await ended(backend.rollback({ group: "shop", toRevision: 9 }))).errors[0].code).toBe("not-found");
});

test("a nested group's replace covers the groups inside it, and the root covers all", async () => {
  const apps = await startPipeline(redis.url, {
    targets: { out: { type: "directory", path: "out", platform: "marathon@1.4" } },
  });
  const app = (id) => ({ id, cmd: "run" });
  const ids = async (group) => (await apps.backend.definitions({ group })).items.map(({ id }) => id);
  await apps.apply(["/shop/web", "/shop/api", "/shop/db/main", "/shopping/cart"].map(app));
  await apps.apply([{ id: "/shop", apps: [app("web"), app("api")] }], { mode: "replace" });
  expect(await ids("/")).toEqual(["/shop/api", "/shop/web", "/shopping/cart"]);
  await expect(apps.submit([app("/other/x")], { group: "/shop" })).rejects.toThrow("is not inside group /shop");
  await apps.ended(apps.backend.rollback({ group: "/shop" }));
  expect(await ids("/shop/db")).toEqual(["/shop/db/main"]);
  await apps.stop();
});
