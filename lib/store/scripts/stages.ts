import type { Script } from "../keyspace.ts";
import { ENDING } from "./ending.ts";
import { LANES } from "./lanes.ts";
import { SCHEDULING } from "./scheduling.ts";

// Every script after `claim` answers nil, having written nothing, unless its caller still holds the claim's epoch.

/** Gives a change to the worker that has its current job. A claim that another worker never gave back is a crash. */
export const CLAIM: Script = {
  name: "claim",
  lua: /* lua */ `${SCHEDULING}
local id, change = args.id, key("change", args.id)
local job, stage, claimant, crashes, epoch, failures, timeline, header, seq, policySet = unpack(call("HMGET", change,
  "job", "stage", "claimant", "crashes", "epoch", "failures", "timeline", "header", "seq", "policySet"))
if job ~= args.job then return { "stale" } end
crashes = (tonumber(crashes) or 0) + ((claimant and claimant ~= args.worker) and 1 or 0)
if crashes > args.mostCrashes then return { "suspect" } end
if not takeSlotOrPark(id) then return { "stale" } end

local attempt = (tonumber(failures) or 0) + 1
call("HSET", change, "epoch", epoch + 1, "state", "running", "claimant", args.worker, "crashes", crashes, "claimedAt", now,
  "attempts", attempt, "timeline", extended(timeline, { stage = stage, event = "started", attempt = attempt }))
call("ZADD", key("running"), now, id)
local work = {}
if stage == "normalize" then work = call("HMGET", change, "entries")
elseif not args.hasWork then work = call("HMGET", change, "work", "drafts") end
local writes = stage == "dispatch" and call("HGETALL", key("writes", id)) or {}
return { "claimed", epoch + 1, attempt, crashes, { header, seq, policySet }, work, writes }
`,
};

const LEAVING = /* lua */ `
local id, change = args.id, key("change", args.id)
local epoch, stage, target, claimedAt, timeline = unpack(call("HMGET", change, "epoch", "stage", "target", "claimedAt", "timeline"))
if tonumber(epoch) ~= args.epoch then return nil end
countDuration(stage, now - claimedAt)

local function noteContact(failure)
  local known = call("HGET", key("contact"), target)
  local last = known and cjson.decode(known)
  if last and last.failure == failure then return end
  local since = (last and last.failure and failure) and last.since or now
  call("HSET", key("contact"), target, cjson.encode({ since = since, failure = failure }))
end
`;

/** Saves a stage's work and hands the change on. Opaque: the work, its drafts or "", and the results or "". */
export const ADVANCE: Script = {
  name: "advance",
  lua: /* lua */ `${SCHEDULING}${LEAVING}
call("HSET", change, "stage", args.stage, "work", ARGV[2], "timeline", extended(timeline, { stage = stage, event = "finished" }))
if ARGV[3] ~= "" then call("HSET", change, "drafts", ARGV[3]) end
if ARGV[4] ~= "" then call("HSET", change, "results", ARGV[4]) end
call("HDEL", change, "claimant", "crashes", "failures", "attempts", "errors")
issueJob(id)
return jobs
`,
};

/** Notes a failed attempt. The change keeps its lanes and its job, but its slot is free while it waits. Opaque: the errors, and their summary. */
export const POSTPONE: Script = {
  name: "postpone",
  lua: /* lua */ `${SCHEDULING}${LEAVING}
note(id, { stage = stage, event = "retrying", attempt = call("HINCRBY", change, "failures", 1), message = ARGV[3] })
call("HSET", change, "errors", ARGV[2])
call("HINCRBY", change, "epoch", 1)
call("HDEL", change, "claimant", "crashes")
call("HINCRBY", key("counters"), "retries:" .. target, 1)
call("ZADD", key("running"), now + args.delayMs, id)
if args.silent then noteContact(ARGV[3]) end
freeSlot(target, id)
return jobs
`,
};

/** Ends a change and frees its lanes. Opaque: the errors, their summary, the results, the warnings, then an entry for each group. */
export const FINISH: Script = {
  name: "finish",
  lua: /* lua */ `${SCHEDULING}${LANES}${ENDING}${LEAVING}
local lanes = cjson.decode(call("HGET", change, "lanes"))
call("HINCRBY", change, "epoch", 1)
call("HSET", change, "results", ARGV[4], "warnings", ARGV[5])
call("DEL", key("writes", id))
for i, group in ipairs(args.groups) do
  local history = key("group", target, group)
  local revision = call("HINCRBY", history, "revision", 1)
  call("HSET", history, revision, ARGV[5 + i])
  local oldest = tonumber(call("HGET", history, "oldest")) or 1
  for old = oldest, revision - args.keep do call("HDEL", history, old) end
  call("HSET", history, "oldest", math.max(oldest, revision - args.keep + 1))
end
if args.silent then noteContact(ARGV[3]) elseif stage == "dispatch" then noteContact(nil) end
conclude(id, args.state, ARGV[2], args.dead)

call("ZREM", key("open"), id)
if call("DECRBY", key("reserved"), call("HGET", change, "reserved") or 0) <= 0 then call("DEL", key("reserved")) end
call("ZREM", key("running"), id)
countJoining(target, lanes, -1)
freeSlot(target, id)
for _, freed in ipairs(leaveLanes(id, target, lanes.held, lanes.shared)) do start(freed) end
return jobs
`,
};

/** Records how far writes have got, and the heads and revisions that follow. Opaque, for each: its progress, head and revision, or "". */
export const RECORD: Script = {
  name: "record",
  lua: /* lua */ `
local epoch, target = unpack(call("HMGET", key("change", args.id), "epoch", "target"))
if tonumber(epoch) ~= args.epoch then return nil end

local function keepRevision(definition, number, revision)
  local oldest = tonumber(call("HGET", definition, "oldest")) or 1
  call("HSET", definition, number, revision, "revision", number, "oldest", math.max(oldest, number - args.keep + 1))
  for old = oldest, number - args.keep do call("HDEL", definition, old) end
end

for i, item in ipairs(args.items) do
  local progress, head, revision = ARGV[i * 3 - 1], ARGV[i * 3], ARGV[i * 3 + 1]
  local definition = key("definition", target, item.id)
  if progress ~= "" then call("HSET", key("writes", args.id), item.id, progress) end
  if head ~= "" then call("HSET", definition, "head", head) end
  if revision ~= "" then keepRevision(definition, item.revision, revision) end
  if item.leaves then call("HDEL", key("members", target, item.leaves), item.id) end
  if item.joins then call("HSET", key("members", target, item.joins), item.id, item.lane) end
  if item.live == true then
    call("ZADD", key("ids", target), 0, item.id)
    call("SADD", key("kinds", target), item.kind)
  elseif item.live == false then
    call("ZREM", key("ids", target), item.id)
  end
end
return 1
`,
};

/** Gives a change a new job, if it still has the one that was found missing. */
export const REISSUE: Script = {
  name: "reissue",
  lua: /* lua */ `${SCHEDULING}
if call("HGET", key("change", args.id), "job") == args.job then issueJob(args.id) end
return jobs
`,
};
