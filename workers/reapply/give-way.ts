import type { Services } from "../../queues/services.ts";

/** A change older than this is waiting for its target, and no longer for its share of the workers. */
const FRESH_MS = 1000;
/** So that a steady stream of builds slows a run, and never stops it. */
const LONGEST_WAIT_MS = 100;

/**
 * Stands back while a build's change goes through. Its jobs have priority, but that only counts once a queue is full,
 * and until then it would share the processor with all of a run's work.
 */
export async function giveWay({ store, outcomes }: Services): Promise<void> {
  const build = await store.runs.freshBuild(FRESH_MS);
  if (build !== undefined) await outcomes.wait(build, LONGEST_WAIT_MS);
}
