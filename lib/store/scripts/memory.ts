/** Lua that says how much Redis can still take. A quarter of its limit stays free for buffers, jobs and surprises. */
export const MEMORY = /* lua */ `
-- Gives that and what is in use, in bytes. Nothing, if Redis has no limit or does not tell.
local function usableMemory()
  local info = redis.pcall("INFO", "memory")
  if type(info) ~= "string" then return nil end
  local used, limit = tonumber(info:match("used_memory:(%d+)")), tonumber(info:match("maxmemory:(%d+)"))
  if limit and limit > 0 then return limit * 0.75 - used, used end
end
`;
