import type { Fault } from "../lib/definitions/errors.ts";
import { isLive } from "../lib/pipeline/groups.ts";
import type { Draft, Header } from "../lib/pipeline/work.ts";
import { platformOf } from "../lib/platforms/registry.ts";
import type { Definitions } from "../lib/store/definitions.ts";

/** Where ids name groups, one id cannot be both. Deletions come last, so one in the same change makes no room. */
export async function nestingFaults(
  definitions: Definitions,
  { target, platform }: Header,
  added: readonly Draft[],
): Promise<Fault[]> {
  const { enclosingGroups } = platformOf(platform);
  if (!enclosingGroups || added.length === 0) return [];
  const [around, inside] = await Promise.all([
    definitions.heads(target, [...new Set(added.flatMap(({ id }) => enclosingGroups(id)))]),
    Promise.all(added.map(({ id }) => definitions.ids(target, { prefix: `${id}/`, count: 1 }))),
  ]);
  return added.flatMap(({ id, index }, i): Fault[] => {
    const other = inside[i]?.[0] ?? enclosingGroups(id).find((group) => isLive(around.get(group)));
    if (other === undefined) return [];
    const message = `an app and a group cannot share an id, and ${other} exists; delete that first`;
    return [{ code: "invalid-definition", id, index, path: "/id", message }];
  });
}
