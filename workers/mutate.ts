import { type Fault, refuseIfAny } from "../lib/definitions/errors.ts";
import { mutateAll, namespaceLabels } from "../lib/pipeline/mutate.ts";
import type { Draft, Header } from "../lib/pipeline/work.ts";
import { platformOf } from "../lib/platforms/registry.ts";
import type { Labels } from "../lib/policy/subject.ts";
import type { Services } from "../queues/services.ts";
import type { Drafted, Turn } from "./turn.ts";

/** Applies the policy set that was current when the change was accepted. */
export async function mutate(services: Services, { header, work, policySet }: Turn<Drafted>): Promise<Drafted> {
  const { store, targets, config } = services;
  const policies = await store.policySets.compiled(policySet);
  if (!work.schema || policies.policies.length === 0) return work;

  const dialect =
    (await store.dialects.pinned(work.schema)) ??
    (await store.dialects.of(await (await targets.open(header.target)).schema(work.drafts.map(({ id }) => id))));
  const namespaces = policies.readsNamespaces ? await namespacesOf(services, header, work.drafts) : new Map();
  const context = {
    platform: platformOf(header.platform),
    dialect: dialect.including(work.drafts.map(({ source }) => source)),
    policies,
    surroundings: { target: header.target, namespaces, podTemplates: config.podTemplates },
  };
  const faults: Fault[] = [];
  const drafts = await mutateAll(work.drafts, context, faults);
  refuseIfAny(faults);
  return { ...work, drafts };
}

/** The labels of the drafts' Namespaces, from the target or, where it cannot say, from the store. */
export async function namespacesOf(
  { store, targets }: Services,
  header: Pick<Header, "target" | "platform">,
  drafts: readonly Pick<Draft, "id">[],
): Promise<Map<string, Labels>> {
  const platform = platformOf(header.platform);
  const names = [...new Set(drafts.flatMap(({ id }) => platform.facts(id).namespace ?? []))];
  const target = await targets.open(header.target);
  if (target.namespaces) return target.namespaces(names);

  const stored = await store.definitions.load(
    header.target,
    names.map((name) => `Namespace/${name}`),
  );
  return new Map(
    names.flatMap((name) => {
      const namespace = stored.get(`Namespace/${name}`)?.current?.rendered;
      return namespace ? [[name, namespaceLabels(name, namespace)] as const] : [];
    }),
  );
}
