import type { Keyspace, Script } from "../keyspace.ts";

/**
 * Lua for finding a store's keys, BullMQ's included. Only a script is sure to run on the Cluster node that has them.
 * Names leave out `base`, which is the prefix. Under `scratch` are the copies that a backup or a restore works on.
 */
export const LISTING = /* lua */ `
local base = KEYS[2]
local scratch = base .. "scratch:"

local function scan(under, cursor)
  local reply = call("SCAN", cursor, "MATCH", under .. "*", "COUNT", 2000)
  for i, name in ipairs(reply[2]) do reply[2][i] = name:sub(#under + 1) end
  return reply[1], reply[2]
end

local function allUnder(under)
  local cursor, page, seen, names = "0", nil, {}, {}
  repeat
    cursor, page = scan(under, cursor)
    for _, name in ipairs(page) do
      if not seen[name] then seen[name], names[#names + 1] = true, name end
    end
  until cursor == "0"
  return names
end

-- What is left out says who is at work, not what the work is, and changes even while nothing moves.
local passing = { lock = true, stalled = true, ["stalled-check"] = true, marker = true, events = true }
local function isState(name)
  if name:find("^store:") then return name ~= "store:workers" end
  return not name:find("^scratch:") and not passing[name:match("[^:]*$")]
end
`;

const SCAN: Script = {
  name: "scan-state",
  lua: /* lua */ `${LISTING}
local cursor, page = scan(base, args.cursor)
local names = {}
for _, name in ipairs(page) do
  if isState(name) then names[#names + 1] = name end
end
return { cursor, names }
`,
};

const DROP: Script = {
  name: "drop-scratch",
  lua: /* lua */ `${LISTING}
local cursor, page = scan(scratch .. args.under, args.cursor)
for _, name in ipairs(page) do call("UNLINK", scratch .. args.under .. name) end
return cursor
`,
};

/** The names of the keys that hold the store's state, found a page at a time. */
export async function listState(keys: Keyspace): Promise<string[]> {
  const names = new Set<string>();
  let cursor = "0";
  do {
    const [next, page] = await keys.run<[string, string[]]>(SCAN, { cursor });
    for (const name of page) names.add(name);
    cursor = next;
  } while (cursor !== "0");
  return withoutOtherStores([...names]);
}

const FORMAT_KEY = ":store:format";

/** Another store's prefix may start with this one's, as `{speclane}:staging` does. Sorted. */
export function withoutOtherStores(names: readonly string[]): string[] {
  const others = names
    .filter((name) => name.endsWith(FORMAT_KEY) && !name.startsWith("store:"))
    .map((name) => name.slice(0, 1 - FORMAT_KEY.length));
  return names.filter((name) => !others.some((other) => name.startsWith(other))).sort();
}

export async function dropScratch(keys: Keyspace, under: string): Promise<void> {
  let cursor = "0";
  do cursor = await keys.run<string>(DROP, { under, cursor });
  while (cursor !== "0");
}
