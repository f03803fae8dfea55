import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { Queue } from "bullmq";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { parseDefinitions } from "../../index.ts";
import { runCli, startWorker } from "../support/cli.ts";
import { podPolicy } from "../support/definitions.ts";
import { scratch, writeFiles } from "../support/folders.ts";
import { startKube } from "../support/kube.ts";
import { startRedis } from "../support/redis.ts";

const manifest = (name) => fileURLToPath(new URL(`../../../shared/data/manifests/${name}.yaml`, import.meta.url));
const BOUTIQUE = manifest("online-boutique");
const SOCK_SHOP = manifest("sock-shop-2018");

let kube;
beforeAll(async () => {
  kube = await startKube("1.34.3");
});
afterAll(() => kube.stop());

function project(env) {
  const targets = { prod: { type: "kubernetes", kubeconfig: kube.kubeconfig } };
  const policies = [
    podPolicy("pull", "spec.containers[name: *].imagePullPolicy", "Never", { priority: 100 }),
    podPolicy("sidecar", "spec.containers[name: logs]", { name: "logs", image: "logs:1" }, { priority: 10 }),
  ];
  return { cwd: scratch({ "speclane.yaml": { policies: "policies.json", targets }, "policies.json": policies }), env };
}

const objectsIn = (namespace) =>
  kube.get("deploy,svc,sa", "-n", namespace).items.filter(({ metadata }) => metadata.name !== "kubernetes");
const versionsIn = (namespace) => objectsIn(namespace).map(({ metadata }) => metadata.resourceVersion);

/** The sidecar came after the pull policy had run, so it has the server's default. */
function expectPoliciesAtWork(objects) {
  const deployments = objects.filter(({ kind }) => kind === "Deployment");
  const pulls = deployments.map(({ spec }) => spec.template.spec.containers.map((one) => one.imagePullPolicy));
  expect(pulls).toEqual(Array(12).fill(["Never", "IfNotPresent"]));
}

async function expectDriftOnlyAfterAHandEdit(here, namespace, name, container) {
  expect(await runCli("drift", here)).toMatchObject({ code: 0, stderr: "" });
  kube.kubectl(["set", "image", `deploy/${name}`, `${container}=by-hand:1`, "-n", namespace]);
  const { code, stdout } = await runCli("drift", here);
  expect(code).toBe(1);
  expect(stdout).toContain(`${namespace}/${name} was edited on prod: /spec/template/spec/containers/0/image\n`);
  expect((await runCli("drift --fix", here)).code).toBe(0);
  expect(kube.get("deploy", name, "-n", namespace).spec.template.spec.containers[0].image).not.toBe("by-hand:1");
}

test("Online Boutique deploys under policies, then writes only what changes", async () => {
  const here = project();
  const apply = async (file) => (await runCli(["apply", "-f", file, "--group", "shop", "-o", "json"], here)).json;
  expect((await apply(BOUTIQUE)).results.map(({ outcome }) => outcome)).toEqual(Array(35).fill("written"));
  expect(objectsIn("default")).toHaveLength(35);
  expectPoliciesAtWork(objectsIn("default"));

  const before = versionsIn("default");
  expect((await apply(BOUTIQUE)).state).toBe("unchanged");
  expect(versionsIn("default")).toEqual(before);

  writeFiles(here.cwd, { "edited.yaml": readFileSync(BOUTIQUE, "utf8").replace("redis:alpine", "redis:8") });
  const written = (await apply("edited.yaml")).results.filter(({ outcome }) => outcome === "written");
  const patch = [{ op: "replace", path: "/spec/template/spec/containers/0/image", value: "redis:8" }];
  expect(written).toMatchObject([{ id: "Deployment.apps/default/redis-cart", patch }]);
  expect(versionsIn("default").filter((version, i) => version !== before[i])).toHaveLength(1);

  await expectDriftOnlyAfterAHandEdit(here, "default", "frontend", "server");
});

test("the same change deploys when plain BullMQ publishes it", async () => {
  const redis = await startRedis();
  onTestFinished(redis.stop);
  const here = project({ SPECLANE_REDIS: redis.url });
  const worker = await startWorker([], here);
  kube.kubectl(["create", "namespace", "published"]);

  const intake = new Queue("intake", { prefix: "{speclane}", connection: { host: "127.0.0.1", port: redis.port } });
  const definitions = parseDefinitions(readFileSync(BOUTIQUE, "utf8"));
  await intake.add("change", { target: "prod", group: "shop", namespace: "published", definitions });
  await intake.close();

  const deployed = async () => expect((await runCli("get --group shop -o json", here)).json).toHaveLength(35);
  await vi.waitFor(deployed, { timeout: 120_000, interval: 500 });
  expectPoliciesAtWork(objectsIn("published"));
  expect((await worker.stop()).code).toBe(0);
});

test("Sock Shop of 2018, which kubectl cannot apply, deploys unedited", async () => {
  const here = project();
  kube.kubectl(["create", "namespace", "sock-shop"]);
  expect(() => kube.kubectl(["apply", "--dry-run=server", "-f", SOCK_SHOP])).toThrow(
    /no matches for kind "Deployment"/,
  );
  const { code, stderr } = await runCli(["apply", "-f", SOCK_SHOP], here);
  expect([code, stderr.match(/converted from extensions\/v1beta1/g).length]).toEqual([0, 13]);
  expect(objectsIn("sock-shop")).toHaveLength(26);

  await expectDriftOnlyAfterAHandEdit(here, "sock-shop", "carts", "carts");
});
