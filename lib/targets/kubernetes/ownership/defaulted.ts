import type { JsonObject } from "../../../definitions/json.ts";
import { withoutDefaults } from "../objects/defaults.ts";
import { type Fields, fieldsIn, type Tree } from "./fields.ts";

/** The fields that hold the server's default. Whoever creates an object without server-side apply is on record for them. */
export function defaultedFields(live: JsonObject, known: Tree): Fields {
  const chosen = fieldsIn(withoutDefaults(live), known);
  return new Set([...fieldsIn(live, known).keys()].filter((field) => !chosen.has(field)));
}
