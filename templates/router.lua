-- Decides when a shard can take a request, and when a router that was told to stop can exit.

local WAIT_SECONDS = 60
-- A little less than the grace in haproxy.cfg, so that each waiting request still gets an answer.
local STOP_SECONDS = 63

local stop_by = math.huge

-- A server that is not durable gives no sign before it closes its port, and then drops the requests
-- that are just arriving. But its pod's name leaves DNS five seconds earlier, unless a cache keeps it.
---@param servers table those of a shard's backend
---@return boolean
local function is_stopping(servers)
  local name = servers.name:get_stats()
  if not name.status:match("^MAINT") or name.lastchg > 10 then return false end
  -- A cache may still say that the name is missing when the shard is back.
  return servers.pod:get_stats().lastchg > name.lastchg
end

core.register_fetches("is_stopping", function(txn)
  return is_stopping(core.backends[txn.sf:be_name()].servers)
end)

-- Clears txn.waits once the shard can take the request.
core.register_action("wait_for_shard", { "http-req" }, function(txn)
  local servers, deadline = core.backends[txn.sf:be_name()].servers, core.now().sec + WAIT_SECONDS
  while not servers.pod:get_stats().status:match("^UP") or is_stopping(servers) do
    if core.now().sec >= math.min(deadline, stop_by) then return end
    core.msleep(200)
  end
  txn:unset_var("txn.waits")
end)

-- Counts the shards that have passed their check. It is 0 while any shard has no address or no result yet.
core.register_fetches("checked_shards", function()
  local passed = 0
  for _, backend in pairs(core.backends) do
    local stats = backend.servers.pod and backend.servers.pod:get_stats()
    if stats and not stats.status:match("^DOWN") then
      -- HAProxy takes a server for up as soon as it has an address, a moment before the first check.
      if not stats.status:match("^UP") or not stats.check_status:match("L7OK") then return 0 end
      passed = passed + 1
    end
  end
  return passed
end)

core.register_task(function()
  while core.get_info().Stopping == 0 do
    core.msleep(500)
  end
  stop_by = core.now().sec + STOP_SECONDS
  while core.frontends.clients:get_stats().scur > 0 do
    core.msleep(200)
  end
  os.exit(0)
end)
