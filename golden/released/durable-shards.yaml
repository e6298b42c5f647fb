---
apiVersion: v1
data:
  SKETCHLOG_MAX_STREAMS: "5000"
  SKETCHLOG_NAMESPACE_QUOTA_MB: "635"
  SKETCHLOG_NAMESPACE_TOKENS: "{\"\\u0000\\u2205\": [\"/\"]}"
  SKETCHLOG_PEER_ADDRESS: "shards-sketchlog-{}.shards-peers.default.svc:7655"
  SKETCHLOG_SHARDS: "3"
  UVICORN_TIMEOUT_GRACEFUL_SHUTDOWN: "5"
  alpha: "0.01"
  max_streams: "5000"
  retention_days: "7"
  sketch_type: ddsketch
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/component: server
    app.kubernetes.io/instance: shards
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    sketchlog-cluster: shards
  name: shards-config
  namespace: default
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  annotations:
    sketchlog.io/shards: "3"
  labels:
    app.kubernetes.io/component: server
    app.kubernetes.io/instance: shards
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    sketchlog-cluster: shards
  name: shards-sketchlog
  namespace: default
spec:
  persistentVolumeClaimRetentionPolicy:
    whenDeleted: Retain
    whenScaled: Retain
  podManagementPolicy: Parallel
  replicas: 3
  selector:
    matchLabels:
      sketchlog-cluster: shards
      sketchlog.io/workload: statefulset
  serviceName: shards-peers
  template:
    metadata:
      annotations:
        sketchlog.io/config-hash: "717cc2208d91cf5b"
      labels:
        app.kubernetes.io/component: server
        app.kubernetes.io/instance: shards
        app.kubernetes.io/managed-by: sketchlog-operator
        app.kubernetes.io/name: sketchlog
        sketchlog-cluster: shards
        sketchlog.io/workload: statefulset
    spec:
      automountServiceAccountToken: false
      containers:
        - command:
            - python
            - /scripts/launch.py
          env:
            - name: SKETCHLOG_HOST
              value: "0.0.0.0"
            - name: SKETCHLOG_PORT
              value: "8000"
            - name: SKETCHLOG_AUTH_TOKEN
              valueFrom:
                secretKeyRef:
                  key: token
                  name: metrics
            - name: SKETCHLOG_NAMESPACE_TOKENS
              valueFrom:
                secretKeyRef:
                  key: tokens
                  name: teams
            - name: SKETCHLOG_SHARD
              valueFrom:
                fieldRef:
                  apiVersion: v1
                  fieldPath: metadata.name
            - name: UVICORN_HEADERS
              value: "x-sketchlog-pod:default/$(SKETCHLOG_SHARD)"
            - name: SKETCHLOG_DB_URI
              value: "sqlite+aiosqlite:////data/sketchlog.db"
            - name: SKETCHLOG_MEMORY_LIMIT_BYTES
              valueFrom:
                resourceFieldRef:
                  divisor: "1"
                  resource: limits.memory
          envFrom:
            - configMapRef:
                name: shards-config
          image: ghcr.io/sbalavignesh123/sketchlog:1.2.5
          imagePullPolicy: IfNotPresent
          livenessProbe:
            failureThreshold: 6
            httpGet:
              path: /health
              port: http
            periodSeconds: 10
            timeoutSeconds: 5
          name: sketchlog
          ports:
            - containerPort: 8000
              name: http
              protocol: TCP
            - containerPort: 7654
              name: grpc
              protocol: TCP
          readinessProbe:
            failureThreshold: 2
            httpGet:
              path: /ready
              port: http
            periodSeconds: 2
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
                - ALL
            readOnlyRootFilesystem: true
          startupProbe:
            failureThreshold: 600
            httpGet:
              path: /health
              port: http
            periodSeconds: 1
            timeoutSeconds: 2
          volumeMounts:
            - mountPath: /tmp
              name: tmp
            - mountPath: /data
              name: data
            - mountPath: /scripts
              name: sketchlog-scripts
              readOnly: true
      enableServiceLinks: false
      securityContext:
        fsGroup: 10001
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: default
      volumes:
        - emptyDir: {}
          name: tmp
        - configMap:
            name: shards-scripts
          name: sketchlog-scripts
  updateStrategy:
    rollingUpdate:
      partition: 0
    type: RollingUpdate
  volumeClaimTemplates:
    - metadata:
        labels:
          sketchlog.io/shards: "3"
        name: data
      spec:
        accessModes:
          - ReadWriteOnce
        resources:
          requests:
            storage: 1Gi
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/component: server
    app.kubernetes.io/instance: shards
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    sketchlog-cluster: shards
  name: shards-sketchlog
  namespace: default
spec:
  ports:
    - name: http
      port: 8080
      protocol: TCP
      targetPort: http
    - name: grpc
      port: 7654
      protocol: TCP
      targetPort: grpc
  selector:
    app.kubernetes.io/component: router
    app.kubernetes.io/instance: shards
    sketchlog.io/workload: router
  type: ClusterIP
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/component: peers
    app.kubernetes.io/instance: shards
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    sketchlog-cluster: shards
  name: shards-peers
  namespace: default
spec:
  clusterIP: None
  ports:
    - name: http
      port: 8000
      protocol: TCP
      targetPort: http
  publishNotReadyAddresses: true
  selector:
    sketchlog-cluster: shards
    sketchlog.io/workload: statefulset
---
apiVersion: v1
data:
  additions.py: |-
    (templates/launcher/additions.py)
  auth.py: |-
    (templates/launcher/auth.py)
  bucket.py: |-
    (templates/launcher/bucket.py)
  control.py: |-
    (templates/launcher/control.py)
  coordinator.py: |-
    (templates/launcher/coordinator.py)
  database.py: |-
    (templates/launcher/database.py)
  faults.py: |-
    (templates/launcher/faults.py)
  forwarding.py: |-
    (templates/launcher/forwarding.py)
  freshness.py: |-
    (templates/launcher/freshness.py)
  homes.py: |-
    (templates/launcher/homes.py)
  launch.py: |-
    (templates/launcher/launch.py)
  layout.py: |-
    (templates/launcher/layout.py)
  makers.py: |-
    (templates/launcher/makers.py)
  metrics.py: |-
    (templates/launcher/metrics.py)
  mover.py: |-
    (templates/launcher/mover.py)
  peers.py: |-
    (templates/launcher/peers.py)
  receipt.py: |-
    (templates/launcher/receipt.py)
  replicate.py: |-
    (templates/launcher/replicate.py)
  replies.py: |-
    (templates/launcher/replies.py)
  restore.py: |-
    (templates/launcher/restore.py)
  rows.py: |-
    (templates/launcher/rows.py)
  serve.py: |-
    (templates/launcher/serve.py)
  shard.py: |-
    (templates/launcher/shard.py)
  store.py: |-
    (templates/launcher/store.py)
  uploader.py: |-
    (templates/launcher/uploader.py)
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/component: server
    app.kubernetes.io/instance: shards
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    sketchlog-cluster: shards
  name: shards-scripts
  namespace: default
---
apiVersion: v1
data:
  haproxy.cfg: |
    global
      lua-load /etc/router/keys.lua
      lua-load /etc/router/router.lua
      nbthread 1
      # More than the clients may take, so that the probes always get through.
      maxconn 4100
      # Room for 64 KiB of headers. The server takes that much if it arrives at once.
      tune.bufsize 67584
      tune.http.maxhdr 1000
      # Told to stop, go on as usual for this long: a plain stop would end the checks, and a waiting
      # request would never see its shard return. router.lua exits as soon as the last client has gone.
      grace 65s
      hard-stop-after 5s

    defaults
      mode http
      timeout connect 2s
      timeout client 90s
      timeout server 90s
      timeout tunnel 1h
      # A connection for each request, so that none is sent on one that the server is closing.
      option http-server-close
      # Only a request that was never sent is tried again. Any other could count twice.
      retry-on conn-failure
      retries 4
      option redispatch 1
      # Drop a waiting request whose client has given up, since the client may send it again.
      option abortonclose

    resolvers cluster
      parse-resolv-conf
      timeout resolve 1s
      timeout retry 1s
      # If DNS itself fails, keep the last address.
      hold nx 1s
      hold timeout 24h
      hold refused 24h
      hold other 24h

    frontend probes
      bind "${ANY_ADDRESS-0.0.0.0}:8404" v4v6
      maxconn 100
      .if feature(PROMEX)
      http-request use-service prometheus-exporter if { path /metrics }
      .endif
      http-request return status 200 if { path /health } || { lua.checked_shards -m int gt 0 }
      http-request return status 503

    frontend clients
      bind "${ANY_ADDRESS-0.0.0.0}:8080" v4v6
      maxconn 4000
      # Send a client that keeps its connection to another router.
      http-after-response set-header connection close if { stopping } !{ status 101 }
      http-request wait-for-body time 10s if METH_POST { path,url_dec /v1/query }
      http-request lua.find_key
      http-request return status 400 content-type application/json string '{"detail":"The stream id is not UTF-8"}' if { var(txn.not_utf8) -m found }
      http-request return status 422 content-type application/json string '{"detail":"The router cannot read this query. It must be JSON in UTF-8 that arrives within 10 s, and no longer than 64 KiB with the headers"}' if { var(txn.unreadable) -m found }
      # A stored format: saved streams are on the shard that this line chose.
      use_backend shard-%[var(txn.key),crc32,mod(3)] if { var(txn.key) -m found }
      # A request that names no stream, such as /health, goes to the first shard that is up.
      use_backend shard-0 if { srv_is_up(shard-0/pod) }
      use_backend shard-1 if { srv_is_up(shard-1/pod) }
      use_backend shard-2 if { srv_is_up(shard-2/pod) }
      default_backend no-shard

    backend no-shard
      http-request return status 503 content-type application/json string '{"detail":"No shard is ready"}' hdr retry-after 5 hdr connection close

    backend shard-0
      # If both of these are up, the shard takes requests. Otherwise router.lua decides, and may make this one wait.
      http-request lua.wait_for_shard unless { srv_is_up(shard-0/pod) } { srv_is_up(shard-0/name) }
      http-request return status 503 content-type application/json string '{"detail":"shard-0 is not ready"}' hdr retry-after 5 hdr connection close if { var(txn.refused) -m found }
      # A shard that hangs must not take all the connections either.
      http-request return status 503 content-type application/json string '{"detail":"shard-0 has too many open requests"}' hdr retry-after 5 hdr connection close if { be_conn gt 2000 }
      # HAProxy looks whether a client has gone only while it connects to a server. So a request that has
      # waited is first sent to a closed port, and reaches the shard on a retry, one second later.
      use-server closed if { var(txn.waited) -m found }
      server closed 127.0.0.1:1 weight 0
      # A Service may still lead to an address that another pod has taken, so check who answers.
      option httpchk
      http-check send meth GET uri /health ver HTTP/1.1 hdr host shards-shard-0.default
      http-check expect status 200
      http-check expect hdr name x-sketchlog-pod value default/shards-sketchlog-0
      timeout check 10s
      server pod "shards-shard-0.default.${SERVICE_DOMAIN-svc.cluster.local}:8080" resolvers cluster init-addr none check inter 1s rise 1 fall 1 observe layer4 error-limit 1 on-error mark-down
      # Gets no request. It only shows whether the pod's own name is in DNS; see is_stopping in router.lua.
      server name "shards-sketchlog-0.shards-peers.default.${SERVICE_DOMAIN-svc.cluster.local}:1" resolvers cluster init-addr none weight 0
      # A request whose connection failed comes back to us, and waits like the rest.
      server requeue 127.0.0.1:8080 backup

    backend shard-1
      # If both of these are up, the shard takes requests. Otherwise router.lua decides, and may make this one wait.
      http-request lua.wait_for_shard unless { srv_is_up(shard-1/pod) } { srv_is_up(shard-1/name) }
      http-request return status 503 content-type application/json string '{"detail":"shard-1 is not ready"}' hdr retry-after 5 hdr connection close if { var(txn.refused) -m found }
      # A shard that hangs must not take all the connections either.
      http-request return status 503 content-type application/json string '{"detail":"shard-1 has too many open requests"}' hdr retry-after 5 hdr connection close if { be_conn gt 2000 }
      # HAProxy looks whether a client has gone only while it connects to a server. So a request that has
      # waited is first sent to a closed port, and reaches the shard on a retry, one second later.
      use-server closed if { var(txn.waited) -m found }
      server closed 127.0.0.1:1 weight 0
      # A Service may still lead to an address that another pod has taken, so check who answers.
      option httpchk
      http-check send meth GET uri /health ver HTTP/1.1 hdr host shards-shard-1.default
      http-check expect status 200
      http-check expect hdr name x-sketchlog-pod value default/shards-sketchlog-1
      timeout check 10s
      server pod "shards-shard-1.default.${SERVICE_DOMAIN-svc.cluster.local}:8080" resolvers cluster init-addr none check inter 1s rise 1 fall 1 observe layer4 error-limit 1 on-error mark-down
      # Gets no request. It only shows whether the pod's own name is in DNS; see is_stopping in router.lua.
      server name "shards-sketchlog-1.shards-peers.default.${SERVICE_DOMAIN-svc.cluster.local}:1" resolvers cluster init-addr none weight 0
      # A request whose connection failed comes back to us, and waits like the rest.
      server requeue 127.0.0.1:8080 backup

    backend shard-2
      # If both of these are up, the shard takes requests. Otherwise router.lua decides, and may make this one wait.
      http-request lua.wait_for_shard unless { srv_is_up(shard-2/pod) } { srv_is_up(shard-2/name) }
      http-request return status 503 content-type application/json string '{"detail":"shard-2 is not ready"}' hdr retry-after 5 hdr connection close if { var(txn.refused) -m found }
      # A shard that hangs must not take all the connections either.
      http-request return status 503 content-type application/json string '{"detail":"shard-2 has too many open requests"}' hdr retry-after 5 hdr connection close if { be_conn gt 2000 }
      # HAProxy looks whether a client has gone only while it connects to a server. So a request that has
      # waited is first sent to a closed port, and reaches the shard on a retry, one second later.
      use-server closed if { var(txn.waited) -m found }
      server closed 127.0.0.1:1 weight 0
      # A Service may still lead to an address that another pod has taken, so check who answers.
      option httpchk
      http-check send meth GET uri /health ver HTTP/1.1 hdr host shards-shard-2.default
      http-check expect status 200
      http-check expect hdr name x-sketchlog-pod value default/shards-sketchlog-2
      timeout check 10s
      server pod "shards-shard-2.default.${SERVICE_DOMAIN-svc.cluster.local}:8080" resolvers cluster init-addr none check inter 1s rise 1 fall 1 observe layer4 error-limit 1 on-error mark-down
      # Gets no request. It only shows whether the pod's own name is in DNS; see is_stopping in router.lua.
      server name "shards-sketchlog-2.shards-peers.default.${SERVICE_DOMAIN-svc.cluster.local}:1" resolvers cluster init-addr none weight 0
      # A request whose connection failed comes back to us, and waits like the rest.
      server requeue 127.0.0.1:8080 backup
  keys.lua: |
    -- Finds the stream that a request names, and reads it as the server does.

    ---@param text string
    ---@return string
    local function url_decode(text)
      return (text:gsub("%%(%x%x)", function(hex) return string.char(tonumber(hex, 16)) end))
    end

    ---@param query string
    ---@param name string
    ---@return string? value the last one given
    local function parameter(query, name)
      local found
      for pair in query:gsub("%+", " "):gmatch("[^&]+") do
        local key, value = pair:match("^([^=]*)=?(.*)")
        if url_decode(key) == name then found = url_decode(value) end
      end
      return found
    end

    local JSON_ESCAPES = { ['"'] = "\\u0022", ["\\"] = "\\u005c", ["/"] = "/", b = "\b", f = "\f", n = "\n", r = "\r", t = "\t" }

    ---@param text string a JSON string's content, with no escapes but \u
    ---@return string
    local function decode_unicode(text)
      text = text:gsub("\\u([dD][89abAB]%x%x)\\u([dD]%x%x%x)", function(high, low)
        return utf8.char(0x10000 + (tonumber(high, 16) - 0xd800) * 0x400 + tonumber(low, 16) % 0x400)
      end)
      return (text:gsub("\\u(%x%x%x%x)", function(hex) return utf8.char(tonumber(hex, 16)) end))
    end

    -- Returns the body's own field "query", and not one of an object inside it. HAProxy's json_query
    -- cannot do this job, because it does not decode \u escapes.
    ---@param body string
    ---@return string? sql empty if the body has none, and nil if the body is cut off or is not UTF-8
    local function sql_of(body)
      if body:find("\0", 1, true) then return nil end
      local text = body:gsub("\\(.)", JSON_ESCAPES) -- now each quote starts or ends a string
      local at, depth, key, sql = text:find("[{[]"), 0, nil, nil
      while at do
        local char = text:sub(at, at)
        if char == '"' then
          local content, colon, after = text:match('^"([^"]*)"%s*(:?)()', at)
          if not content then break end
          if depth == 1 and colon == ":" then
            key = decode_unicode(content)
          elseif depth == 1 and key == "query" then
            sql = decode_unicode(content)
          end
          at = after
        else
          depth, at = depth + ((char == "{" or char == "[") and 1 or -1), at + 1
          if depth == 0 then return sql or "" end
        end
        at = text:find('["{}[%]]', at)
      end
      return sql
    end

    -- Splits at the spaces that are outside quotes and parentheses.
    ---@param sql string
    ---@return string[]
    local function words_of(sql)
      local words, start, depth, quote = {}, 1, 0, nil
      for at, char in (sql .. " "):gmatch("()([%s'\"()])") do
        if quote then
          if char == quote then quote = nil end
        elseif char == "'" or char == '"' then
          quote = char
        elseif char == "(" or char == ")" then
          depth = depth + (char == "(" and 1 or -1)
        elseif depth == 0 then
          if at > start then table.insert(words, sql:sub(start, at - 1)) end
          start = at + 1
        end
      end
      return words
    end

    -- FROM names [namespace/]stream, quoted or not.
    ---@param sql string
    ---@return string?
    local function queried_stream(sql)
      local words, from = words_of(sql), nil
      for i, word in ipairs(words) do
        word = word:upper()
        if not from then
          if word == "FROM" then from = {} end
        elseif word == "HAVING" or word == "GROUP" and (words[i + 1] or ""):upper() == "BY" then
          break
        else
          table.insert(from, words[i])
        end
      end
      if not from then return nil end
      local source = table.concat(from, " ")
      source = source:match('^"(.*)"$') or source:match("^'(.*)'$") or source
      return source:match("^[^/]*/(.*)") or source
    end

    -- Sets txn.key to the stream's id up to its first slash.
    core.register_action("find_key", { "http-req" }, function(txn)
      local path = url_decode(txn.sf:path())
      local id = path:match("^/v1/streams/(.*)") or path:match("^/v1/namespaces/[^/]+/streams/(.*)")
      if path == "/v1/namespaces/aggregate" then
        id = parameter(txn.sf:query(), "stream_id")
      elseif path == "/v1/query" and txn.sf:method() == "POST" then
        local sql = sql_of(txn.sf:req_body())
        if not sql then txn:set_var("txn.unreadable", true) end
        id = sql and queried_stream(sql)
      end
      if not id then return end
      local key = id:match("^[^/]*")
      -- The server would store such an id under another spelling, whose home is another shard.
      if not utf8.len(key) then txn:set_var("txn.not_utf8", true) end
      txn:set_var("txn.key", key)
    end)
  router.lua: |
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
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/component: router
    app.kubernetes.io/instance: shards
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    sketchlog-cluster: shards
  name: shards-router
  namespace: default
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/component: router
    app.kubernetes.io/instance: shards
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    sketchlog-cluster: shards
  name: shards-router
  namespace: default
spec:
  progressDeadlineSeconds: 2147483647
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/component: router
      app.kubernetes.io/instance: shards
      sketchlog.io/workload: router
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
    type: RollingUpdate
  template:
    metadata:
      annotations:
        sketchlog.io/config-hash: "15fb2594bce7f18a"
      labels:
        app.kubernetes.io/component: router
        app.kubernetes.io/instance: shards
        app.kubernetes.io/managed-by: sketchlog-operator
        app.kubernetes.io/name: sketchlog
        sketchlog.io/workload: router
    spec:
      automountServiceAccountToken: false
      containers:
        - command:
            - sh
            - "-c"
            - "while read -r line; do\n  for word in $line; do\n    case $word in svc.*) export SERVICE_DOMAIN=\"${SERVICE_DOMAIN:-$word}\" ;; esac\n  done\ndone </etc/resolv.conf\nif [ -e /proc/net/if_inet6 ]; then export ANY_ADDRESS=::; fi\nexec haproxy -db -f /etc/router/haproxy.cfg\n"
          image: docker.io/library/haproxy:3.0.31
          imagePullPolicy: IfNotPresent
          lifecycle:
            preStop:
              sleep:
                seconds: 5
          livenessProbe:
            httpGet:
              path: /health
              port: probes
            timeoutSeconds: 5
          name: haproxy
          ports:
            - containerPort: 8080
              name: http
              protocol: TCP
            - containerPort: 8404
              name: probes
              protocol: TCP
          readinessProbe:
            httpGet:
              path: /health
              port: probes
            periodSeconds: 2
            timeoutSeconds: 3
          resources:
            limits:
              memory: 128Mi
            requests:
              cpu: 50m
              memory: 32Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
                - ALL
            readOnlyRootFilesystem: true
          startupProbe:
            failureThreshold: 2147483647
            httpGet:
              path: /reaches-a-shard
              port: probes
            periodSeconds: 1
          volumeMounts:
            - mountPath: /etc/router
              name: config
              readOnly: true
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 99
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: default
      terminationGracePeriodSeconds: 80
      topologySpreadConstraints:
        - labelSelector:
            matchLabels:
              app.kubernetes.io/component: router
              app.kubernetes.io/instance: shards
              sketchlog.io/workload: router
          matchLabelKeys:
            - pod-template-hash
          maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
      volumes:
        - configMap:
            name: shards-router
          name: config
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  labels:
    app.kubernetes.io/component: server
    app.kubernetes.io/instance: shards
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    sketchlog-cluster: shards
  name: shards-sketchlog
  namespace: default
spec:
  ingress:
    - from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/instance: shards
              app.kubernetes.io/managed-by: sketchlog-operator
    - from:
        - podSelector: {}
      ports:
        - port: 8000
          protocol: TCP
        - port: 7654
          protocol: TCP
        - port: 8080
          protocol: TCP
        - port: 8404
          protocol: TCP
  podSelector:
    matchLabels:
      app.kubernetes.io/instance: shards
      app.kubernetes.io/managed-by: sketchlog-operator
  policyTypes:
    - Ingress
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/component: shard
    app.kubernetes.io/instance: shards
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    sketchlog-cluster: shards
  name: shards-shard-0
  namespace: default
spec:
  ports:
    - name: tcp
      port: 8080
      protocol: TCP
      targetPort: http
  publishNotReadyAddresses: true
  selector:
    sketchlog-cluster: shards
    sketchlog.io/workload: statefulset
    statefulset.kubernetes.io/pod-name: shards-sketchlog-0
  type: ClusterIP
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/component: shard
    app.kubernetes.io/instance: shards
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    sketchlog-cluster: shards
  name: shards-shard-1
  namespace: default
spec:
  ports:
    - name: tcp
      port: 8080
      protocol: TCP
      targetPort: http
  publishNotReadyAddresses: true
  selector:
    sketchlog-cluster: shards
    sketchlog.io/workload: statefulset
    statefulset.kubernetes.io/pod-name: shards-sketchlog-1
  type: ClusterIP
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/component: shard
    app.kubernetes.io/instance: shards
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    sketchlog-cluster: shards
  name: shards-shard-2
  namespace: default
spec:
  ports:
    - name: tcp
      port: 8080
      protocol: TCP
      targetPort: http
  publishNotReadyAddresses: true
  selector:
    sketchlog-cluster: shards
    sketchlog.io/workload: statefulset
    statefulset.kubernetes.io/pod-name: shards-sketchlog-2
  type: ClusterIP
