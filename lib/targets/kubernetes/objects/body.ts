import { type Json, type JsonObject, put } from "../../../definitions/json.ts";
import { type Path, valueAt, withValue } from "../../../definitions/path.ts";
import { kindOf } from "../../../platforms/kubernetes/ids.ts";
import { BUILT_IN_KINDS } from "../../../platforms/kubernetes/kinds.ts";
import { objectOr, objectsIn } from "../../../platforms/kubernetes/schema/openapi.ts";
import type { Address } from "../api/discovery.ts";
import { podSpecPath, withoutPaths, withoutServerMetadata } from "./assigned.ts";
import { CRD } from "./metadata.ts";

/** A rendered definition as server-side apply needs it. */
export function bodyOf(definition: JsonObject, { resource, namespace }: Address): JsonObject {
  let body = withValue(withoutServerMetadata(definition), ["metadata", "namespace"], namespace);
  if (resource.hasStatus) body = withValue(body, ["status"], undefined);
  body = withoutPaths(body, placeholders(body));
  if (kindOf(body) === "Secret") return withDataOnly(body);
  if (kindOf(body) === "Service") return withProtocols(body, ["spec", "ports"]);
  if (BUILT_IN_KINDS.has(kindOf(body)) && kindOf(body) !== CRD)
    for (const path of numericQuantities(body.spec, ["spec"]))
      body = withValue(body, path, String(valueAt(body, path)));
  const podSpec = podSpecPath(body);
  return podSpec ? withPodSpecComplete(body, podSpec) : body;
}

const QUANTITY_MAPS = new Set(["limits", "requests", "hard", "capacity", "min", "max", "default", "defaultRequest"]);

/** Older servers refuse to apply `cpu: 1`, though they store it as the string that they would accept. */
function numericQuantities(value: Json | undefined, path: Path, found: Path[] = []): Path[] {
  if (typeof value !== "object" || value === null) return found;
  const holdsQuantities = QUANTITY_MAPS.has(String(path.at(-1)));
  for (const [name, part] of Object.entries(value)) {
    if (typeof part === "object") numericQuantities(part, [...path, name], found);
    else if (holdsQuantities && typeof part === "number") found.push([...path, name]);
  }
  return found;
}

/** Empty values that mean "not set" to people, while applying them would clear what the cluster filled in. */
function placeholders(body: JsonObject): Path[] {
  const isEmpty = (value: Json | undefined): boolean =>
    value === null || value === "" || (Array.isArray(value) && value.length === 0);
  const candidates: Record<string, Path[]> = {
    Service: [["spec", "clusterIP"]],
    "ClusterRole.rbac.authorization.k8s.io": body.aggregationRule ? [["rules"]] : [],
    "Deployment.apps": [
      ["spec", "replicas"],
      ["spec", "strategy", "rollingUpdate"],
    ],
    "StatefulSet.apps": [
      ["spec", "replicas"],
      ["spec", "updateStrategy", "rollingUpdate"],
    ],
  };
  const kind = kindOf(body);
  return Object.hasOwn(candidates, kind) ? (candidates[kind] ?? []).filter((path) => isEmpty(valueAt(body, path))) : [];
}

/** The server tracks `stringData` apart from the `data` it ends up in, so a key taken out of it would stay. */
function withDataOnly({ stringData, ...secret }: JsonObject): JsonObject {
  const entries = Object.entries(objectOr(stringData));
  if (entries.length === 0) return secret;
  const data = { ...objectOr(secret.data) };
  for (const [key, value] of entries)
    put(data, key, typeof value === "string" ? Buffer.from(value).toString("base64") : value);
  return { ...secret, data };
}

function withPodSpecComplete(body: JsonObject, path: Path): JsonObject {
  const spec = objectOr(valueAt(body, path));
  // The server refills either of these from the other, so they must come and go together.
  const account = spec.serviceAccountName || spec.serviceAccount;
  let complete = account
    ? withValue(body, path, { ...spec, serviceAccountName: account, serviceAccount: account })
    : body;
  for (const list of ["initContainers", "containers"])
    for (const index of objectsIn(spec[list]).keys())
      complete = withProtocols(complete, [...path, list, index, "ports"]);
  return complete;
}

/** Servers before 1.20 refuse to apply a port that leaves out its protocol, which is part of its key. */
function withProtocols(body: JsonObject, path: Path): JsonObject {
  const ports = objectsIn(valueAt(body, path));
  if (ports.every(({ protocol }) => protocol)) return body;
  const complete = ports.map((port) => ({ ...port, protocol: port.protocol || "TCP" }));
  return withValue(body, path, complete);
}
