import type { Json, JsonObject } from "../../../definitions/json.ts";
import { valueAt } from "../../../definitions/path.ts";
import { objectOr, stringsIn } from "../../../platforms/kubernetes/schema/openapi.ts";

export const CRD = "CustomResourceDefinition.apiextensions.k8s.io";

export const metadataOf = (object: Json | undefined): JsonObject => objectOr(objectOr(object).metadata);

export const isTerminating = (object: JsonObject): boolean => Boolean(metadataOf(object).deletionTimestamp);

export function finalizersOf(object: JsonObject): string[] {
  const lists = [
    metadataOf(object).finalizers,
    object.kind === "Namespace" ? valueAt(object, ["spec", "finalizers"]) : [],
  ];
  return lists.flatMap(stringsIn);
}
