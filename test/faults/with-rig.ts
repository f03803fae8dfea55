import { test, vi } from "vitest";
import { startRig } from "./rig.ts";

// These tests spend their time waiting for locks to expire, so they wait together.
vi.setConfig({ maxConcurrency: 10, testTimeout: 180_000 });
// Each rig and each Redis listens for the exit, to leave no process behind.
process.setMaxListeners(50);

/** A concurrent test with a rig of its own. */
export function rigTest(name, settings, body) {
  test.concurrent(name, async ({ expect, onTestFinished }) => {
    const rig = await startRig(settings);
    onTestFinished(rig.stop);
    await body(rig, expect);
  });
}

/** Makes the webhook keep its first requests waiting. Gives the way to answer them, and all later ones. */
export function holdRequests({ webhook }, count = Number.POSITIVE_INFINITY) {
  let release;
  const released = new Promise((resolve) => {
    release = resolve;
  });
  webhook.handler = () => (webhook.requests.length <= count ? released : 200);
  return () => release(200);
}

export async function revisionsOf({ backend }, target, id) {
  return (await backend.history({ target, id })).map(({ revision, change }) => [revision, change]);
}
