import { SpeclaneError } from "../lib/definitions/errors.ts";
import type { Naming, Platform } from "../lib/platforms/platform.ts";
import type { Definitions } from "../lib/store/definitions.ts";

/** The ids that users' spellings stand for on a target: for each, the first reading that the store knows, or else the likeliest. */
export async function resolveIds(
  definitions: Definitions,
  target: string,
  platform: Platform,
  naming: Omit<Naming, "scopes">,
  typed: readonly string[],
): Promise<string[]> {
  if (typed.length === 0) return [];
  const [scopes, kinds] = await Promise.all([definitions.scopes(target), definitions.kinds(target)]);
  const readings = typed.map((text) => platform.spell(text, { ...naming, scopes }, kinds));
  const known = await definitions.heads(target, readings.flat());
  return readings.map((ids, i) => {
    const id = ids.find((candidate) => known.has(candidate)) ?? ids[0];
    if (id !== undefined) return id;
    throw new SpeclaneError("invalid-input", `${JSON.stringify(typed[i])} is not the id of a definition`);
  });
}
