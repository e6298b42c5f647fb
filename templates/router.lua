-- Decides when a shard can take a request, and when a router that was told to stop can exit.

local WAIT_SECONDS = 60
-- A little less than the grace in haproxy.cfg, so that each waiting request still gets an answer.
local STOP_SECONDS = 63
-- Only so many requests may wait, so that the router keeps connections and memory for the other shards.
local PLACES_FOR_A_SHARD, PLACES_FOR_ALL = 500, 1000
-- A request takes one place, and one more for each so many bytes of its body.
local BYTES_FOR_A_PLACE = 32768

local stop_by = math.huge
---@type table<{shard: string, places: integer, deadline: integer}, boolean>
local waiting = {}

-- A server that is not durable gives no sign before it closes its port, and then drops the requests
-- that are just arriving. But its pod's name leaves DNS five seconds earlier, unless a cache keeps it.
---@param shard string
---@return boolean
local function is_stopping(shard)
  local servers = core.backends[shard].servers
  local name, pod = servers.name:get_stats(), servers.pod:get_stats()
  -- lastchg is the seconds since a status changed. If the pod came up after the name went, it is the next pod.
  return name.status:match("^MAINT") ~= nil and name.lastchg <= 10 and pod.lastchg > name.lastchg
end

---@param txn table
---@return integer
local function places_for(txn)
  local is_chunked = txn.f:req_hdr("transfer-encoding") ~= nil
  local bytes = is_chunked and 10 * BYTES_FOR_A_PLACE or txn.f:req_body_size() or 0
  return math.min(1 + math.floor(bytes / BYTES_FOR_A_PLACE), PLACES_FOR_A_SHARD)
end

---@param request table
---@return boolean
local function has_room_for(request)
  local for_shard, for_all, now = request.places, request.places, core.now().sec
  for other in pairs(waiting) do
    if other.deadline < now then waiting[other] = nil end -- HAProxy has ended its action early
    for_all = for_all + other.places
    if other.shard == request.shard then for_shard = for_shard + other.places end
  end
  return for_shard <= PLACES_FOR_A_SHARD and for_all <= PLACES_FOR_ALL
end

core.register_action("wait_for_shard", { "http-req" }, function(txn)
  local shard = txn.sf:be_name()
  local function is_ready() return txn.sf:srv_is_up(shard .. "/pod") == "1" and not is_stopping(shard) end
  if is_ready() then return end

  txn:set_var("txn.refused", true) -- first, in case HAProxy ends this action early
  local request = { shard = shard, places = places_for(txn), deadline = core.now().sec + WAIT_SECONDS }
  if not has_room_for(request) then return end
  waiting[request] = true
  while core.now().sec < math.min(request.deadline, stop_by) do
    core.msleep(200)
    if is_ready() then
      txn:unset_var("txn.refused")
      txn:set_var("txn.waited", true)
      break
    end
  end
  waiting[request] = nil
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
