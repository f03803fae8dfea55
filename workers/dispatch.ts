import type { Fault } from "../lib/definitions/errors.ts";
import { groupMoves } from "../lib/pipeline/groups.ts";
import { mapPaced } from "../lib/pipeline/pace.ts";
import { inWriteOrder } from "../lib/pipeline/plan.ts";
import { endStateOf, resultOf, withProgress } from "../lib/pipeline/results.ts";
import type { Header, Planned } from "../lib/pipeline/work.ts";
import { platformOf } from "../lib/platforms/registry.ts";
import { diff } from "../lib/resolve/diff.ts";
import type { Claim, Ending } from "../lib/store/claims.ts";
import type { Write } from "../lib/targets/target.ts";
import { admit } from "../queues/admission.ts";
import { admissibleOf, newChangeId } from "../queues/prepare.ts";
import type { Services } from "../queues/services.ts";
import { Ledger } from "./ledger.ts";
import { stepOf } from "./steps.ts";
import type { Plan } from "./turn.ts";

/** Carries out the plan, or what an earlier attempt left of it. It decides nothing. */
export async function dispatch(services: Services, claim: Claim<Plan>): Promise<Ending> {
  const { header, work } = claim;
  const ledger = new Ledger(services, claim);
  const isWritten = ({ id }: { id: string }): boolean => claim.progress.get(id)?.outcome === "written";
  const writes = inWriteOrder(platformOf(header.platform), work.plan)
    .filter((planned) => !isWritten(planned))
    .flatMap((planned) => writeOf(claim, planned));

  if (writes.length > 0) {
    const target = await services.targets.open(header.target);
    try {
      await target.write(writes, ledger);
    } catch (error) {
      const mayHaveLandedLate = ledger.unaccounted.size > 0 && !target.dropsOldRevisions;
      if (mayHaveLandedLate && !(await services.store.claims.holds(claim))) {
        await writeAgain(services, header, [...ledger.unaccounted]);
      }
      throw error;
    }
  }
  await ledger.settleUnchanged();
  return endingOf(services, claim, []);
}

/** Ends a change that stopped partway, keeping what is known about each of its writes. */
export async function abandonDispatch(
  services: Services,
  claim: Claim<Plan>,
  errors: readonly Fault[],
): Promise<Ending> {
  await new Ledger(services, claim).recordDoubts();
  return endingOf(services, claim, errors);
}

function writeOf({ header, progress }: Claim<Plan>, planned: Planned): Write[] {
  const { id, action, revision, handover, draft } = planned;
  if (action === "unchanged") return [];
  const patch = planned.patch ?? diff(undefined, draft?.definition);
  const inDoubt = progress.get(id)?.outcome === "unknown";
  return [{ ...stepOf(header, planned), action, revision, patch, handover, inDoubt }];
}

/** This worker was given up for dead, so its writes may have landed on top of newer ones. */
async function writeAgain(services: Services, late: Header, ids: string[]): Promise<void> {
  const { target, platform, defaultNamespace } = late;
  const header: Header = {
    id: newChangeId(),
    target,
    platform,
    defaultNamespace,
    mode: "repair",
    actor: "speclane",
    afterLateWrite: true,
  };
  const repair = await admit(
    services,
    admissibleOf(
      services.catalog,
      header,
      ids.map((id) => ({ id })),
    ),
  );
  services.log.warn(
    { change: late.id, stage: "dispatch", repair },
    "a write may have arrived late; writing the current revisions again",
  );
}

async function endingOf(
  { masker }: Services,
  { header, work, progress }: Claim<Plan>,
  errors: readonly Fault[],
): Promise<Ending> {
  const succeeded = errors.length === 0;
  const isSettled = ({ id }: Planned): boolean => succeeded || progress.get(id)?.outcome === "written";
  const results = await mapPaced(work.plan, (planned) => {
    const result = withProgress(resultOf(planned, masker), progress.get(planned.id));
    return isSettled(planned) ? result : { ...result, revision: planned.before?.revision ?? 0 };
  });

  // A group's history is one of sources, which a re-apply leaves as they are.
  const moves = header.mode === "reapply" ? [] : groupMoves(platformOf(header.platform), work.plan.filter(isSettled));
  const entry = { change: header.id, actor: header.actor, time: new Date().toISOString() };
  const groups = new Map([...moves].map(([group, members]) => [group, { ...entry, members }]));
  const wrote = work.plan.some(({ action }) => action !== "unchanged");
  const state = !succeeded ? endStateOf(errors) : wrote ? "deployed" : "unchanged";
  return { state, deadLetter: !succeeded, errors, results, warnings: work.warnings, groups };
}
