import type { Script } from "../keyspace.ts";

export const PILES = ["queue", "late", "watch", "failures"] as const;

const RUNS = /* lua */ `
local clock = call("TIME")
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
local piles = { ${PILES.map((pile) => `"run-${pile}"`).join(", ")} }

local function sizesOf(id)
  local sizes = {}
  for i, pile in ipairs(piles) do sizes[i] = call("ZCARD", key(pile, id)) end
  return sizes
end

local function holds(id, epoch)
  return tonumber(call("HGET", key("run", id), "epoch")) == epoch
end
`;

/** Gives a run its turn after those that are open. Opaque: its record. */
export const CREATE: Script = {
  name: "create-run",
  lua: /* lua */ `
if call("HSETNX", key("run", args.id), "record", ARGV[2]) == 0 then return end
local turn = call("INCR", key("run-seq"))
call("ZADD", key("runs"), turn, args.id)
call("ZADD", key("open-runs"), turn, args.id)
-- Ended runs expire by themselves. Each new one clears more of their entries than it adds.
for _, id in ipairs(call("ZRANGE", key("runs"), 0, 199)) do
  if call("EXISTS", key("run", id)) == 0 then call("ZREM", key("runs"), id) end
end
`,
};

/** Opaque: the ids. */
export const READ: Script = {
  name: "read-runs",
  lua: /* lua */ `${RUNS}
local rows = {}
for i = 2, #ARGV do
  local id = ARGV[i]
  local record = call("HGET", key("run", id), "record")
  if record then
    rows[#rows + 1] = { record, sizesOf(id), args.failures > 0 and call("ZRANGE", key("run-failures", id), 0, args.failures - 1) or {} }
  end
end
return rows
`,
};

/** Opaque: the id. */
export const TAKE: Script = {
  name: "take-run",
  lua: /* lua */ `${RUNS}
local run = key("run", ARGV[2])
local record, leased = unpack(call("HMGET", run, "record", "leasedUntil"))
if not record or (not args.force and (tonumber(leased) or 0) > now) then return nil end
call("HSET", run, "leasedUntil", now + args.leaseMs)
return { call("HINCRBY", run, "epoch", 1), record, sizesOf(ARGV[2]) }
`,
};

export const LEASE: Script = {
  name: "lease-run",
  lua: /* lua */ `${RUNS}
if not holds(args.id, args.epoch) then return 0 end
call("HSET", key("run", args.id), "leasedUntil", now + args.forMs)
return 1
`,
};

/** Sent twice, it does the same. A run that opens again takes a new turn. Opaque: the record. */
export const SAVE: Script = {
  name: "save-run",
  lua: /* lua */ `${RUNS}
local id = args.id
if not holds(id, args.epoch) then return nil end
call("HSET", key("run", id), "record", ARGV[2])
for _, move in ipairs(args.moves) do
  local pile = key("run-" .. move.pile, id)
  if move.rank then call("ZADD", pile, move.rank, move.member) else call("ZREM", pile, move.member) end
end
local sizes, parts = sizesOf(id), { "run", unpack(piles) }
if not args.open then
  call("ZREM", key("open-runs"), id)
  for _, part in ipairs(parts) do call("PEXPIRE", key(part, id), args.keptMs) end
elseif not call("ZSCORE", key("open-runs"), id) then
  call("ZADD", key("open-runs"), call("INCR", key("run-seq")), id)
  for _, part in ipairs(parts) do call("PERSIST", key(part, id)) end
end
return sizes
`,
};

/**
 * A change writes a head only while it holds the lane, so with the lane free and the head as it was read, this races
 * with nothing. Opaque, for each: the head as read, the new head, and the amended revision or "".
 */
export const MARK: Script = {
  name: "mark-current",
  lua: /* lua */ `
local isCurrent, missed = (call("GET", key("current-policy-set")) or "") == args.policySet, {}
for i, item in ipairs(args.items) do
  local read, head, amended = ARGV[i * 3 - 1], ARGV[i * 3], ARGV[i * 3 + 1]
  local definition = key("definition", args.target, item.id)
  local isFree = isCurrent and call("HGET", definition, "head") == read
  for _, lane in ipairs(item.lanes) do isFree = isFree and call("HEXISTS", key("holders", args.target), lane) == 0 end
  if not isFree then missed[#missed + 1] = item.id end
  if isFree and head ~= read then call("HSET", definition, "head", head) end
  if isFree and amended ~= "" then call("HSET", definition, item.revision, amended) end
end
return missed
`,
};

export const FRESH_BUILD: Script = {
  name: "fresh-build",
  lua: /* lua */ `${RUNS}
for _, id in ipairs(call("ZREVRANGE", key("open"), 0, 31)) do
  local background, acceptedAt = unpack(call("HMGET", key("change", id), "background", "acceptedAt"))
  if now - acceptedAt > args.withinMs then return nil end
  if background == "0" then return id end
end
`,
};
