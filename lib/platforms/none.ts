import { refuseIfAny } from "../definitions/errors.ts";
import { isObject, type JsonObject } from "../definitions/json.ts";
import type { Subject } from "../policy/subject.ts";
import { compose, removalsOf } from "../resolve/compose.ts";
import { kindOf, namespaceFaults, typeFaults, withNamespace } from "./kubernetes/ids.ts";
import { kubernetes } from "./kubernetes/index.ts";
import { BUILT_IN_KINDS } from "./kubernetes/kinds.ts";
import { marathon } from "./marathon/index.ts";
import type { Dialect, Identity, Naming, Outcome, Platform } from "./platform.ts";

const asItIs = (definition: JsonObject): Outcome => ({ definition, warnings: [], faults: [] });

const dialect: Dialect = {
  label: "none",
  warnings: [],
  scopes: {},
  including: () => dialect,
  compose: (stored, fragment) => asItIs(compose(stored, fragment)),
  removals: (fragment) => removalsOf(fragment),
  convert: asItIs,
  fit: asItIs,
};

/** Kubernetes objects and Marathon apps, taken as they are written: no schema, no version, no default namespace. */
export const none: Platform = {
  name: "none",
  unpack: (document) => (isApp(document) ? marathon : kubernetes).unpack(document),
  identify: (definition, naming) =>
    isApp(definition) ? { id: marathon.identify(definition, naming).id, definition } : identify(definition, naming),
  facts: (id) => (isAppId(id) ? marathon : kubernetes).facts(id),
  spell,
  groupName: kubernetes.groupName,
  subject: (definition, id): Subject => (isAppId(id) ? marathon : kubernetes).subject(definition, id),
  dialect: async () => dialect,
};

function isApp({ apiVersion, kind, id }: JsonObject): boolean {
  return apiVersion === undefined && kind === undefined && id !== undefined;
}

function isAppId(id: string): boolean {
  return id.startsWith("/");
}

function identify(written: JsonObject, naming: Naming): Identity {
  const kind = kindOf(written);
  const { name, generateName, namespace } = isObject(written.metadata) ? written.metadata : {};
  const wanted = BUILT_IN_KINDS.get(kind)?.namespaced === false ? undefined : naming.namespace;
  const faults = typeFaults(written);
  if (namespace || wanted) faults.push(...namespaceFaults(namespace, { ...naming, namespace: wanted }));
  refuseIfAny(faults);
  // The star stands for what a server would make up.
  const label = String(name || `${generateName || ""}*`).replaceAll("/", "%2F");
  const place = namespace || wanted;
  return { id: place ? `${kind}/${place}/${label}` : `${kind}/${label}`, definition: withNamespace(written, wanted) };
}

function spell(typed: string, naming: Naming, kinds: readonly string[]): string[] {
  if (isAppId(typed)) return marathon.spell(typed, naming, kinds);
  const ids = kubernetes.spell(typed, naming, kinds);
  if (naming.namespace || typed.split("/").length > 2) return ids;
  return [...new Set([...ids.map((id) => id.replace(/\/.*\//, "/")), ...ids])];
}
