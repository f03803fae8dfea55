import { type Fault, refuseIfAny } from "../lib/definitions/errors.ts";
import { groupReachFaults, joiningFaults, reachFaults } from "../lib/pipeline/access.ts";
import { baseFaults } from "../lib/pipeline/expectations.ts";
import { settleIds } from "../lib/pipeline/identify.ts";
import { normalizeAll } from "../lib/pipeline/normalize.ts";
import type { Draft, Entry, Header, Stored } from "../lib/pipeline/work.ts";
import type { Dialect } from "../lib/platforms/platform.ts";
import { platformOf } from "../lib/platforms/registry.ts";
import { pinOf } from "../lib/store/dialects.ts";
import type { Services } from "../queues/services.ts";
import { loadVisible } from "./blind.ts";
import { applyPolicies } from "./mutate.ts";
import { earlierSources, liveSources, type Sources, sentSources, storedSources } from "./sources.ts";
import type { Drafted, Turn } from "./turn.ts";

/** Finds each definition's complete source, and fits it to the version that the target runs. */
export async function normalize(services: Services, turn: Turn<Entry[]>): Promise<Drafted> {
  const { header, work } = turn;
  if (header.mode === "delete") return { drafts: [], deletions: work.map(({ id }) => id), warnings: [] };
  const { store, targets } = services;
  await refuseOthersGroup(services, header);
  const faults: Fault[] = [];
  const { wanted: fromStore, deletions, stored } = await sourcesByIds(services, header, work, faults);
  if (header.wholeGroup) refuseIfAny(groupReachFaults(platformOf(header.platform), header, fromStore));

  const target = await targets.open(header.target);
  const schema = await target.schema([...work, ...fromStore].map(({ id }) => id));
  const targetDialect = await store.dialects.of(schema);
  const carriesSources = header.mode === "merge" || header.mode === "replace";
  const wanted = carriesSources ? await sourcesSent(services, header, work, targetDialect, faults) : fromStore;

  const beforePolicies = header.mode !== "import" && header.mode !== "repair";
  const { drafts, dialect } = await normalizeAll(targetDialect, wanted, faults, { beforePolicies });
  if (drafts.some(({ unmet }) => unmet)) {
    // Trying the policies now lets this stage list all of the sources' faults. Their own are the next stage's.
    const tried: Fault[] = [];
    await applyPolicies(services, turn, { drafts, dialect }, tried);
    for (const fault of tried) if (fault.code !== "policy-failed") faults.push(fault);
  }
  refuseIfAny(faults.sort((a, b) => (a.index ?? 0) - (b.index ?? 0)));
  const warnings = [...dialect.warnings];
  // An import records what is live, and a repair what was deployed, so neither goes through the policies.
  if (header.mode === "import") return { drafts, deletions, warnings };
  if (header.mode === "repair")
    return { drafts: drafts.map((draft) => asDeployed(draft, stored)), deletions, warnings };
  if (!header.dryRun) await store.dialects.save(schema);
  return { schema: pinOf(schema), drafts, deletions, warnings };
}

/** The change holds the group's lane, so its members stay as they are read here. */
async function refuseOthersGroup({ store }: Services, header: Header): Promise<void> {
  if (header.limitedTo === undefined || header.group === undefined) return;
  const platform = platformOf(header.platform);
  const members = await store.definitions.members(header.target, header.group, platform.enclosingGroups !== undefined);
  refuseIfAny(joiningFaults(platform, header, members));
}

/** For the operations that carry ids only. */
async function sourcesByIds(
  services: Services,
  header: Header,
  entries: readonly Entry[],
  faults: Fault[],
): Promise<Sources & { stored?: Map<string, Stored> }> {
  if (header.mode === "import") return liveSources(services, header, entries, faults);
  if (header.mode === "rollback") return earlierSources(services, header, entries, faults);
  if (header.mode !== "repair" && header.mode !== "reapply") return { wanted: [], deletions: [] };
  const { definitions } = services.store;
  const nested = platformOf(header.platform).enclosingGroups !== undefined;
  const ids = header.wholeGroup
    ? await definitions.members(header.target, header.group ?? "", nested)
    : entries.map(({ id }) => id);
  const stored = await definitions.load(header.target, ids);
  return { ...storedSources(header, stored), stored };
}

async function sourcesSent(
  services: Services,
  header: Header,
  entries: readonly Entry[],
  dialect: Dialect,
  faults: Fault[],
): Promise<Sources["wanted"]> {
  const { store } = services;
  const { target, namespace, defaultNamespace } = header;
  const platform = platformOf(header.platform);
  const { scopes } = dialect.including(entries.map(({ definition = {} }) => definition));
  if (Object.keys(scopes).length > 0 && !header.dryRun) await store.definitions.learnScopes(target, scopes);
  const learned = entries.some(({ alternative }) => alternative) ? await store.definitions.scopes(target) : {};
  const settled = await settleIds(
    platform,
    entries,
    { namespace, defaultNamespace, scopes: { ...learned, ...scopes } },
    faults,
  );
  refuseIfAny(reachFaults(platform, header.limitedTo, settled));
  const stored = await loadVisible(
    services,
    header,
    settled.map(({ id }) => id),
  );
  refuseIfAny(baseFaults(header, settled, stored));
  return (await sentSources(header, settled, stored, faults)).wanted;
}

function asDeployed(draft: Draft, stored: Map<string, Stored> | undefined): Draft {
  const current = stored?.get(draft.id)?.current;
  return { ...draft, source: current?.source ?? draft.source, edits: [...(current?.edits ?? []), ...draft.edits] };
}
