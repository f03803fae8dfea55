import { SpeclaneError } from "../../definitions/errors.ts";
import { isObject, type JsonObject } from "../../definitions/json.ts";
import { withValue } from "../../definitions/path.ts";
import { compose as mergeInto, removalsOf } from "../../resolve/compose.ts";
import type { MergeRules } from "../../resolve/merge-rules.ts";
import type { Outcome } from "../platform.ts";
import type { KubernetesApi } from "./api.ts";
import { withoutServerFields } from "./convert/exported.ts";
import { withoutNulls } from "./convert/nulls.ts";
import { present } from "./convert/step.ts";
import { historyOf } from "./convert/versions.ts";
import { kindOf } from "./ids.ts";
import { BUILT_IN_KINDS, POD_TEMPLATES } from "./kinds.ts";
import { keyRemovals, withoutOverriddenKeys } from "./merge-secret.ts";
import { inServedVersion, mergeAcrossVersions } from "./merge-versions.ts";
import { mergeWarnings } from "./merge-warnings.ts";

/** Merges a fragment into a stored source: strategically for a built-in kind, by RFC 7386 for a custom one. */
export function compose(stored: JsonObject | undefined, fragment: JsonObject, api: KubernetesApi): Outcome {
  const rules = rulesFor(fragment, api);
  const merge = (base: JsonObject | undefined): Outcome => mergeInOneVersion(base, fragment, rules);
  try {
    if (!stored || stored.apiVersion === fragment.apiVersion) return merge(stored);
    return mergeAcrossVersions(stored, fragment, api.minor, merge);
  } catch (error) {
    if (!(error instanceof SpeclaneError)) throw error;
    return { definition: fragment, warnings: [], faults: [...error.errors] };
  }
}

function mergeInOneVersion(
  stored: JsonObject | undefined,
  fragment: JsonObject,
  rules: MergeRules | undefined,
): Outcome {
  const kind = kindOf(fragment);
  const base = stored && kind === "Secret" ? withoutOverriddenKeys(stored, fragment) : stored;
  const merged = mergeInto(base, fragment, rules);
  return {
    // Nulls remain inside lists that are replaced whole. In a custom resource, they are values.
    definition: BUILT_IN_KINDS.has(kind) ? withoutNulls(merged) : merged,
    warnings: base ? mergeWarnings(base, fragment, rules) : [],
    faults: [],
  };
}

/** A version too old for any schema merges its lists as the versions after it do. */
function rulesFor(fragment: JsonObject, api: KubernetesApi): MergeRules | undefined {
  const kind = String(fragment.kind);
  let rules = api.mergeRules(String(fragment.apiVersion), kind);
  if (!rules) for (const version of historyOf(fragment)?.versions.keys() ?? []) rules ??= api.mergeRules(version, kind);
  return rules;
}

/** What a fragment deletes from the live object, as a patch for the API version that the target serves. */
export function removals(fragment: JsonObject, api: KubernetesApi): JsonObject | undefined {
  const isSecret = kindOf(fragment) === "Secret";
  const { data: _, stringData: __, ...withoutKeys } = fragment;
  const deleting = removalsOf(withoutTimestamps(isSecret ? withoutKeys : fragment), rulesFor(fragment, api));
  const data = isSecret ? keyRemovals(fragment) : undefined;
  if (!deleting && data === undefined) return undefined;
  const type = present({ apiVersion: fragment.apiVersion, kind: fragment.kind });
  const { apiVersion, kind, metadata, ...body } = inServedVersion({ ...deleting, ...type, ...present({ data }) }, api);
  const { namespace: ___, ...fromMetadata } = isObject(metadata) ? metadata : {};
  if (Object.keys(body).length + Object.keys(fromMetadata).length === 0) return undefined;
  const name = isObject(fragment.metadata) ? fragment.metadata.name : undefined;
  return present({ apiVersion, kind, metadata: present({ name, ...fromMetadata }), ...body });
}

/** Generators print `creationTimestamp: null` into every metadata, and mean nothing by it. */
function withoutTimestamps(fragment: JsonObject): JsonObject {
  const template = POD_TEMPLATES.get(kindOf(fragment)) ?? [];
  return template.reduce(
    (partial, _, depth) =>
      withValue(partial, [...template.slice(0, depth + 1), "metadata", "creationTimestamp"], undefined),
    withoutServerFields(fragment).definition,
  );
}
