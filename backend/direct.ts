import type { Config } from "../lib/config/config.ts";
import { describe, SpeclaneError } from "../lib/definitions/errors.ts";
import { STAGES } from "../lib/pipeline/change.ts";
import { isUnused } from "../lib/store/store.ts";
import { openServices, type Services } from "../queues/services.ts";
import { takeOver } from "../queues/sweeper.ts";
import { startWorkers } from "../workers/workers.ts";
import type { Cleanup } from "./cleanup.ts";
import { drivingOwnRuns, mentionLeftRuns, previewingEdits } from "./embedded-runs.ts";
import { createLog } from "./log.ts";
import type { Opening, Session } from "./open.ts";
import { readPolicies } from "./policy-files.ts";
import { redisBackend } from "./redis/index.ts";
import type { Site } from "./site.ts";

/** A change that cannot finish, as when its target is down, must not lock every later command out. */
const LEFTOVERS_WAIT_MS = 60_000;

/** A session straight on Redis. Where the command has an embedded one to itself, the workers run here too. */
export async function openDirect(site: Site, config: Config, opening: Opening, cleanup: Cleanup): Promise<Session> {
  const { address, owned } = site;
  // An embedded server that dies is started again at once, so there it pays to wait.
  const services = await openServices({ address, config, log: createLog("silent"), role: owned ? "worker" : "client" });
  cleanup.add(services.close);
  const direct = { ...redisBackend(services), close: (): Promise<void> => cleanup.run() };
  const backend = site.embedded ? previewingEdits(direct, services, opening) : direct;
  if (site.embedded) await pushEditedPolicies(services, opening);
  if (!owned) return { backend, config, embedded: false, unused: false };

  await takeOver(services);
  const runs = new Set<string>();
  // Nobody can publish to a private server, so there is nothing for intake to do.
  const workers = startWorkers(services, STAGES.slice(1), runs);
  cleanup.add(() => workers.stop({ abandon: true }));
  await finishLeftovers(services, opening);
  await mentionLeftRuns(services, opening);
  return { backend: drivingOwnRuns(backend, runs), config, embedded: true, unused: await isUnused(services.store) };
}

async function pushEditedPolicies({ config, store }: Services, { policies, notify, actor }: Opening): Promise<void> {
  if (config.policies === undefined || policies === "leave") return;
  try {
    const { set, warnings } = await readPolicies(config.policies);
    const { pushed, record } = await store.policySets.push(set, actor, "edited");
    if (!pushed) return;
    for (const warning of warnings) notify(`warning: ${describe(warning)}`);
    notify(
      `policy set ${record.id} is now current (${set.policies.length} ${set.policies.length === 1 ? "policy" : "policies"})`,
    );
  } catch (error) {
    if (policies === "push" || !(error instanceof SpeclaneError)) throw error;
    notify(`warning: the edited policies were not pushed: ${error.message}`);
  }
}

async function finishLeftovers({ store, outcomes }: Services, { notify }: Opening): Promise<void> {
  const count = await store.changes.backlog();
  if (count === 0) return;
  notify(`finishing ${count === 1 ? "a change" : `${count} changes`} that an earlier command left`);
  const deadline = Date.now() + LEFTOVERS_WAIT_MS;
  while (Date.now() < deadline) {
    const [oldest] = await store.changes.page("open", undefined, 1);
    if (!oldest) return;
    await outcomes.wait(oldest.view.id, deadline - Date.now());
    const state = await store.changes.state(oldest.view.id);
    notify(`change ${oldest.view.id}: ${state}`);
  }
}
