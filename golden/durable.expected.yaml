---
apiVersion: v1
data:
  SKETCHLOG_MAX_STREAMS: "1000"
  SKETCHLOG_NAMESPACE_QUOTA_MB: "127"
  SKETCHLOG_NAMESPACE_TOKENS: "{\"\\u0000\\u2205\": [\"/\"]}"
  UVICORN_TIMEOUT_GRACEFUL_SHUTDOWN: "5"
  alpha: "0.01"
  max_streams: "1000"
  retention_days: "7"
  sketch_type: ddsketch
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/component: server
    app.kubernetes.io/instance: durable
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    sketchlog-cluster: durable
  name: durable-config
  namespace: default
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  labels:
    app.kubernetes.io/component: server
    app.kubernetes.io/instance: durable
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    sketchlog-cluster: durable
  name: durable-sketchlog
  namespace: default
spec:
  persistentVolumeClaimRetentionPolicy:
    whenDeleted: Retain
    whenScaled: Retain
  podManagementPolicy: Parallel
  replicas: 1
  selector:
    matchLabels:
      sketchlog-cluster: durable
      sketchlog.io/workload: statefulset
  serviceName: durable-peers
  template:
    metadata:
      annotations:
        sketchlog.io/config-hash: "86c6ec0930360ea0"
      labels:
        app.kubernetes.io/component: server
        app.kubernetes.io/instance: durable
        app.kubernetes.io/managed-by: sketchlog-operator
        app.kubernetes.io/name: sketchlog
        sketchlog-cluster: durable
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
                  name: durable
            - name: SKETCHLOG_NAMESPACE_TOKENS
              valueFrom:
                secretKeyRef:
                  key: teams
                  name: durable
            - name: SKETCHLOG_DB_URI
              value: "sqlite+aiosqlite:////data/sketchlog.db"
            - name: SKETCHLOG_MEMORY_LIMIT_BYTES
              valueFrom:
                resourceFieldRef:
                  divisor: "1"
                  resource: limits.memory
          envFrom:
            - configMapRef:
                name: durable-config
          image: ghcr.io/sbalavignesh123/sketchlog:1.2.5
          imagePullPolicy: IfNotPresent
          lifecycle:
            preStop:
              sleep:
                seconds: 5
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
            name: durable-scripts
          name: sketchlog-scripts
  updateStrategy:
    rollingUpdate:
      partition: 0
    type: RollingUpdate
  volumeClaimTemplates:
    - metadata:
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
    app.kubernetes.io/instance: durable
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    sketchlog-cluster: durable
  name: durable-sketchlog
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
  publishNotReadyAddresses: true
  selector:
    sketchlog-cluster: durable
  type: ClusterIP
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/component: peers
    app.kubernetes.io/instance: durable
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    sketchlog-cluster: durable
  name: durable-peers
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
    sketchlog-cluster: durable
    sketchlog.io/workload: statefulset
---
apiVersion: v1
data:
  control.py: |
    """A port on loopback through which restore adds streams: one JSON request a line, one answer a line."""

    import asyncio
    import base64
    import hmac
    import json
    import os
    from typing import Any

    from faults import Fault
    from store import Store, encode

    Json = dict[str, Any]

    PORT = int(os.environ.get("SKETCHLOG_CONTROL_PORT", "7655"))
    UNKNOWN = "unknown"  # the origin of events that came while the makers' server had the file


    async def listen(store: Store) -> asyncio.Server:
        async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            try:
                while line := await reader.readline():
                    writer.write(json.dumps(await answer(store, json.loads(line))).encode() + b"\n")
                    await writer.drain()
            except (OSError, ValueError):
                pass  # the caller has gone, or is none of ours
            finally:
                writer.close()

        return await asyncio.start_server(serve, "127.0.0.1", PORT, limit=64 << 20)


    async def answer(store: Store, request: Json) -> Json:
        if not hmac.compare_digest(str(request.get("token")).encode(), os.environ.get("SKETCHLOG_AUTH_TOKEN", "").encode()):
            return {"error": "the token is wrong"}
        try:
            return {"added": await add(store, request["streams"])}
        except Fault as fault:
            return {"error": str(fault)}


    async def add(store: Store, streams: list[Json]) -> list[bool]:
        """Adds each stream's events, unless it has them already. Its origins say so, and change in the same transaction."""
        await store.commit()
        database, added = store.database, []
        with store.writing():
            for stream in streams:
                key, payload, origins = (stream["namespace"], stream["id"]), base64.b64decode(stream["payload"]), set(stream["origins"])
                before, known = database.payload(key), database.origins(key)
                added.append(known.isdisjoint(origins - {UNKNOWN}))
                if not added[-1]:
                    continue
                if before is not None:
                    merged = store.decode(key, before)
                    try:
                        merged.merge(store.decode(key, payload))
                    except (ValueError, OverflowError, RuntimeError) as error:
                        raise Fault(f"stream {key[1]!r} in namespace {key[0]!r} cannot take the backup's events: {error}") from error
                    payload, origins = encode(merged), origins | (known or {UNKNOWN})
                database.put(key, payload)
                database.add_origins(key, origins)
        for stream in streams:
            await store.forget((stream["namespace"], stream["id"]))
        return added
  database.py: |
    """The SQLite file. Its tables are a stored format, which docs/architecture.md describes."""

    import os
    import sqlite3
    import time
    from collections.abc import Iterable, Iterator
    from contextlib import contextmanager
    from typing import Any

    from faults import Unwritable, stop
    from layout import Layout
    from makers import Key

    SCHEMA = [
        # The makers' own table, so that their server can take the file over, and hand it back.
        """CREATE TABLE IF NOT EXISTS sketchlog_streams (
            namespace VARCHAR(255) NOT NULL, stream_id VARCHAR(255) NOT NULL, payload BLOB NOT NULL, last_updated FLOAT NOT NULL,
            PRIMARY KEY (namespace, stream_id))""",
        "CREATE TABLE IF NOT EXISTS operator_state (name TEXT PRIMARY KEY, value NOT NULL) WITHOUT ROWID",
        """CREATE TABLE IF NOT EXISTS operator_origins (
            namespace TEXT NOT NULL, stream_id TEXT NOT NULL, origin TEXT NOT NULL,
            PRIMARY KEY (namespace, stream_id, origin)) WITHOUT ROWID""",
        # A trigger, so that it also happens while the makers' server has the file.
        """CREATE TRIGGER IF NOT EXISTS operator_forgets_origins AFTER DELETE ON sketchlog_streams BEGIN
            DELETE FROM operator_origins WHERE namespace = old.namespace AND stream_id = old.stream_id; END""",
    ]
    VERSION = 1
    IS_STREAM = "namespace = ? AND stream_id = ?"


    class Database:
        """Opens the file on first use. While that fails, every call raises Unwritable, and tries again."""

        def __init__(self, path: str, layout: Layout) -> None:
            self.path, self.layout = path, layout
            self._connection: sqlite3.Connection | None = None

        def query(self, sql: str, *values: object) -> list[Any]:
            with self._translating_errors():
                return self._open().execute(sql, values).fetchall()

        @contextmanager
        def transaction(self) -> Iterator[None]:
            """When this ends without an error, its changes would survive a power cut."""
            with self._translating_errors(), self._open() as connection:
                connection.execute("BEGIN IMMEDIATE")
                yield

        def payload(self, key: Key) -> bytes | None:
            rows = self.query(f"SELECT CAST(payload AS BLOB) FROM sketchlog_streams WHERE {IS_STREAM}", *key)
            return rows[0][0] if rows else None

        def put(self, key: Key, payload: bytes) -> None:
            self.query(
                "INSERT INTO sketchlog_streams VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET payload = excluded.payload, last_updated = excluded.last_updated",
                *key, payload, time.time(),
            )

        def has(self, key: Key) -> bool:
            return bool(self.query(f"SELECT 1 FROM sketchlog_streams WHERE {IS_STREAM}", *key))

        def delete(self, key: Key) -> None:
            self.query(f"DELETE FROM sketchlog_streams WHERE {IS_STREAM}", *key)

        def origins(self, key: Key) -> set[str]:
            return {origin for (origin,) in self.query(f"SELECT origin FROM operator_origins WHERE {IS_STREAM}", *key)}

        def add_origins(self, key: Key, origins: Iterable[str]) -> None:
            for origin in origins:
                self.query("INSERT OR IGNORE INTO operator_origins VALUES (?, ?, ?)", *key, origin)

        def set_state(self, **values: object) -> None:
            for name, value in values.items():
                self.query("INSERT OR REPLACE INTO operator_state VALUES (?, ?)", name, value)

        def volume(self) -> os.statvfs_result:
            return os.statvfs(os.path.dirname(self.path))

        def close(self) -> None:
            if self._connection is not None:
                self._connection.close()
                self._connection = None

        def _open(self) -> sqlite3.Connection:
            if self._connection is None:
                self._connection = sqlite3.connect(self.path, isolation_level=None, timeout=10)
                try:
                    self._prepare()
                except BaseException:
                    self.close()
                    raise
            return self._connection

        def _prepare(self) -> None:
            if (problems := self.query("PRAGMA quick_check(1)")[0][0]) != "ok":
                self._stop_as_damaged(problems)
            self.query("PRAGMA synchronous = FULL")
            self.query("PRAGMA journal_size_limit = 8000000")
            if self.query("PRAGMA journal_mode = WAL") != [("wal",)]:
                raise Unwritable("its file system does not allow SQLite's write-ahead log", full=False)
            with self.transaction():
                for statement in SCHEMA:
                    self.query(statement)
                self._claim()

        def _claim(self) -> None:
            """Records whose file this is, or stops the pod if it is another's."""
            state = dict(self.query("SELECT name, value FROM operator_state"))
            if state.get("version", VERSION) > VERSION:
                stop("UnsupportedImage", f"{self.path} was written by a newer operator; upgrade the operator")
            if "shards" in state:
                if (recorded := Layout(state["shard"], state["shards"])) != self.layout:
                    stop("WrongShard", f"{self.path} is that of {recorded}, but this pod is {self.layout}; give the pod its own claim, or set spec.replicas back")
                return
            # The makers' server records nothing, so go by the streams. A few strays can come from requests that bypassed the router.
            ids = self.query("SELECT stream_id FROM sketchlog_streams WHERE namespace NOT GLOB 'sketchlog-operator-backup-*'")
            if (strays := sum(not self.layout.holds(stream_id) for (stream_id,) in ids)) > len(ids) / 4:
                stop("WrongShard", f"{strays} of the {len(ids)} streams in {self.path} do not belong on {self.layout}; give the pod its own claim")
            self.set_state(version=VERSION, shard=self.layout.shard, shards=self.layout.shards)

        @contextmanager
        def _translating_errors(self) -> Iterator[None]:
            try:
                yield
            except sqlite3.DatabaseError as error:
                code = getattr(error, "sqlite_errorcode", 0) & 0xFF  # without the extended part
                if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                    self._stop_as_damaged(str(error))
                raise Unwritable(str(error), full=code == sqlite3.SQLITE_FULL or self.volume().f_bavail == 0) from error

        def _stop_as_damaged(self, cause: str) -> None:
            stop("DatabaseDamaged", f"{self.path} is damaged: {cause}")
  faults.py: |
    """What can go wrong: for one request, or so badly that the pod must stop."""

    import contextlib
    import os
    import sys
    from typing import NoReturn


    class Fault(Exception):
        """Ends a request with this status, and the message as its detail."""

        status = 503


    class Unwritable(Fault):
        """Nothing can be committed. The operator tells the two statuses apart in a failed readiness probe."""

        def __init__(self, cause: str, full: bool) -> None:
            super().__init__(f"cannot save to the volume: {cause}")
            self.status = 507 if full else 500


    class DamagedRow(Fault):
        status = 500


    def stop(reason: str, message: str) -> NoReturn:
        """Ends the container. The operator puts the reason and the message in the cluster's status."""
        print(f"{reason}: {message}", file=sys.stderr, flush=True)
        with contextlib.suppress(OSError), open("/dev/termination-log", "r+") as log:  # only a container has it
            log.write(f"{reason}: {message}")
        os._exit(1)
  launch.py: |
    """Runs the makers' server so that a write is answered with success only once it is on the disk.

    The operator gives this folder to the pods of a cluster with spec.storage.durable. It replaces the
    server's storage and holds back its replies, and changes nothing else about it.
    """

    import asyncio
    import os
    import signal
    from collections.abc import AsyncIterator
    from contextlib import asynccontextmanager
    from typing import Any

    import control
    import makers
    import metrics
    import uvicorn
    from database import Database
    from faults import stop
    from layout import Layout
    from replies import Replies
    from store import Store

    # A router checks its shards once a second, and must have noticed before this one closes its port.
    DRAIN_SECONDS = 2


    def main() -> None:
        if os.environ.get("SKETCHLOG_AUTH_TOKEN") == "":
            stop("TokenEmpty", "the token of spec.auth.tokenSecretRef is empty, with which the server would let anyone in")
        # Without this variable the server sets up no storage of its own.
        path = os.environ.pop("SKETCHLOG_DB_URI").removeprefix("sqlite+aiosqlite:///")
        server = makers.Server()
        store = Store(Database(path, Layout.from_environment()), server)
        server.use_storage(store)
        metrics.export(server, store)
        replies = Replies(store)
        server.wrap_handlers(replies.around)

        @asynccontextmanager
        async def lifespan(_: Any) -> AsyncIterator[None]:
            if "SKETCHLOG_SHARD" in os.environ:
                drain_before_stopping(replies)
            async with server.running(), await control.listen(store):
                yield

        # uvicorn's own command line, so that its UVICORN_* variables still count. An empty host is IPv4 and IPv6.
        app = server.expose_with(lifespan)
        uvicorn.main([app, "--host", "", "--port", os.environ.get("SKETCHLOG_PORT", "8000"), "--workers", "1"])


    def drain_before_stopping(replies: Replies) -> None:
        """Makes SIGTERM fail /health first, and reach uvicorn only a moment later."""
        loop, stop_serving = asyncio.get_running_loop(), signal.getsignal(signal.SIGTERM)
        assert callable(stop_serving)

        def drain() -> None:
            replies.draining = True
            loop.call_later(DRAIN_SECONDS, stop_serving, signal.SIGTERM, None)

        signal.signal(signal.SIGTERM, lambda *_: loop.call_soon_threadsafe(drain))


    if __name__ == "__main__":
        main()
  layout.py: |
    """Which streams belong on this server."""

    import os
    import zlib
    from dataclasses import dataclass

    from faults import stop


    @dataclass(frozen=True)
    class Layout:
        """A server without sharding is shard 0 of 1, since any stream may be on it."""

        shard: int
        shards: int

        @staticmethod
        def from_environment() -> "Layout":
            pod = os.environ.get("SKETCHLOG_SHARD")
            if pod is None:
                return Layout(0, 1)
            layout = Layout(int(pod.rpartition("-")[2]), int(os.environ["SKETCHLOG_SHARDS"]))
            if layout.shard >= layout.shards:
                stop("WrongShard", f"this pod would be {layout}; scale the SketchLogCluster, not its StatefulSet")
            return layout

        def holds(self, stream_id: str) -> bool:
            """Must choose as the router does in haproxy.cfg."""
            return zlib.crc32(stream_id.partition("/")[0].encode()) % self.shards == self.shard

        def __str__(self) -> str:
            return f"shard {self.shard} of {self.shards}"
  makers.py: |
    """Every name of the makers' server that the launcher relies on. No other file imports the server."""

    import functools
    import importlib
    from collections.abc import Callable
    from contextlib import AbstractAsyncContextManager
    from typing import Any

    from faults import stop
    from starlette.middleware import Middleware
    from starlette.types import ASGIApp

    Key = tuple[str, str]  # namespace and id
    State = dict[str, Any]  # what the route merge takes
    Stream = Any  # a ThreadSafeStreamLog

    NEEDED = {
        "sketchlog.server": [
            "app.router.lifespan_context",
            "app.user_middleware",
            "storage_backend",
            "registry.storage",
            "registry.max_streams",
            "registry.get_or_create",
            "registry.delete",
            "PEERS",
            "REGISTRY",
        ],
        "sketchlog.concurrent": ["ThreadSafeStreamLog.from_dict", "ThreadSafeStreamLog.to_dict", "ThreadSafeStreamLog.merge"],
    }


    def require(module_name: str) -> Any:
        """Imports a module of the server, and stops the pod unless it has all that is needed."""
        advice = "spec.storage.durable is tested with SketchLog 1.2.4 and 1.2.5"
        try:
            module = importlib.import_module(module_name)
        except ImportError as error:
            stop("UnsupportedImage", f"this image cannot import {module_name}: {error}; {advice}")
        for name in NEEDED[module_name]:
            try:
                functools.reduce(getattr, name.split("."), module)
            except AttributeError:
                stop("UnsupportedImage", f"this image's server has no {module_name}.{name}; {advice}")
        return module


    class Server:
        def __init__(self) -> None:
            self._module = require("sketchlog.server")
            self._stream_type = require("sketchlog.concurrent").ThreadSafeStreamLog
            if self._module.PEERS or self._module.storage_backend:
                stop("UnsupportedImage", "a variable gives the server a mesh or other storage, which spec.storage.durable cannot be combined with")
            self._registry = self._module.registry
            self._lifespan = self._module.app.router.lifespan_context
            self.max_streams: int = self._registry.max_streams
            self.metrics: Any = self._module.REGISTRY

        def use_storage(self, storage: Any) -> None:
            """Takes an object with the methods of the server's StorageBackend, and also will_change."""
            self._module.storage_backend = self._registry.storage = storage
            get_or_create = self._registry.get_or_create

            # Only handlers that change a stream call this, and they change it before their next await.
            async def noting(namespace: str, stream_id: str) -> Stream:
                stream = await get_or_create(namespace, stream_id)
                storage.will_change((namespace, stream_id), stream)
                return stream

            self._registry.get_or_create = noting

        def wrap_handlers(self, wrap: Callable[[ASGIApp], ASGIApp]) -> None:
            """Puts a middleware inside the server's own, so that those check the token first, and count our answers."""
            self._module.app.user_middleware.append(Middleware(lambda app: wrap(app)))

        def running(self) -> AbstractAsyncContextManager[None]:
            running: AbstractAsyncContextManager[None] = self._lifespan(self._module.app)
            return running

        def expose_with(self, lifespan: Callable[[Any], AbstractAsyncContextManager[None]]) -> str:
            """Replaces the app's lifespan, and returns the name by which uvicorn finds the app."""
            self._module.app.router.lifespan_context = lifespan
            return "sketchlog.server:app"

        async def forget(self, key: Key) -> None:
            """Takes a stream out of memory, so that its next use loads it from the disk."""
            await self._registry.delete(*key, delete_storage=False)

        def stream_from(self, state: State) -> Stream:
            return self._stream_type.from_dict(state)
  metrics.py: |
    """Adds the launcher's series to the server's /metrics page. docs/monitoring.md describes them."""

    import math

    from faults import Fault, Unwritable
    from makers import Server
    from prometheus_client import Counter, Gauge, Histogram
    from store import Store


    def export(server: Server, store: Store) -> None:
        database = store.database

        def gauge(name: str, meaning: str) -> Gauge:
            return Gauge(name, meaning, registry=server.metrics)

        def stored_streams() -> float:
            try:
                return float(database.query("SELECT count(*) FROM sketchlog_streams")[0][0])
            except Unwritable:  # the file cannot be opened
                return math.nan

        gauge("sketchlog_stored_streams", "Streams on the disk").set_function(stored_streams)
        gauge("sketchlog_max_streams", "Streams that the server keeps in memory, at most").set(server.max_streams)
        gauge("sketchlog_volume_size_bytes", "Size of the volume").set_function(lambda: (volume := database.volume()).f_blocks * volume.f_frsize)
        gauge("sketchlog_volume_free_bytes", "Room left on the volume").set_function(lambda: (volume := database.volume()).f_bavail * volume.f_frsize)
        last_failure = gauge("sketchlog_last_commit_failure_timestamp_seconds", "When a commit last failed, or 0")
        failures = Counter("sketchlog_commit_failures_total", "Commits that failed, and whose requests were refused", registry=server.metrics)
        damaged = Counter("sketchlog_damaged_stream_reads_total", "Requests that met a damaged saved stream", registry=server.metrics)
        buckets = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 10]
        duration = Histogram("sketchlog_commit_duration_seconds", "Time that a commit took", buckets=buckets, registry=server.metrics)

        def count_commit(seconds: float, fault: Fault | None) -> None:
            duration.observe(seconds)
            if fault is not None:
                failures.inc()
                last_failure.set_to_current_time()

        store.on_commit, store.on_damaged_row = count_commit, damaged.inc
  replies.py: |
    """Holds back the reply to a write until its stream is on the disk."""

    from faults import Fault
    from starlette.responses import JSONResponse, Response
    from starlette.types import ASGIApp, Message, Receive, Scope, Send
    from store import Deleted, Request, Store, current


    class Replies:
        def __init__(self, store: Store) -> None:
            self.store = store
            self.draining = False

        def around(self, handlers: ASGIApp) -> ASGIApp:
            async def serve(scope: Scope, receive: Receive, send: Send) -> None:
                request = Request(deletes=scope.get("method") == "DELETE")
                current.set(request)
                if scope["type"] != "http":
                    return await handlers(scope, receive, send)

                async def send_once_true(message: Message) -> None:
                    if message["type"] == "http.response.start":
                        await self._check(scope, request, message["status"])
                    await send(message)

                try:
                    await handlers(scope, receive, send_once_true)
                except Fault as fault:
                    await JSONResponse({"detail": str(fault)}, fault.status)(scope, receive, send)
                except Deleted:
                    await Response(status_code=204)(scope, receive, send)
                finally:
                    await self._undo(request)

            return serve

        async def _check(self, scope: Scope, request: Request, status: int) -> None:
            """Raises a Fault if the handler's answer would not be true."""
            if status >= 300:
                await self._undo(request)
            else:
                for change in request.changes:
                    await self.store.settle(change)
            if status == 202 and not request.changes:
                raise Fault("this server takes writes in a way that spec.storage.durable does not know, so they are not saved")
            if scope["path"] == "/ready" and self.store.fault is not None:
                raise self.store.fault.with_traceback(None)
            if scope["path"] == "/health" and self.draining:
                raise Fault("the server is stopping")

        async def _undo(self, request: Request) -> None:
            """A handler that fails may have made a part of its change. What is committed stays."""
            for change in request.changes:
                await self.store.undo(change, Fault("another request to this stream failed, so this one was undone too; send it again"))
  store.py: |
    """The server's storage: commits each changed stream before its request is answered.

    Everything here runs on the server's event loop and never yields to it, so no handler sees half a
    step, and no lock is needed. Requests that arrive during one commit share the next.
    """

    import asyncio
    import os
    import time
    import uuid
    import zlib
    from collections.abc import Callable, Iterator
    from contextlib import contextmanager
    from contextvars import ContextVar
    from dataclasses import dataclass, field

    from database import Database
    from faults import DamagedRow, Fault, Unwritable
    from makers import Key, Server, Stream
    from pydantic_core import from_json, to_json  # several times as fast as json, and part of every server

    # With less room than this, the server counts as unable to save, although a small write may still fit.
    MIN_FREE_BYTES = 1 << 20


    @dataclass
    class Change:
        """A stream that differs from its row. Every request that has a part in it gets the same outcome."""

        key: Key
        stream: Stream
        settled: bool = False
        fault: Fault | None = None


    @dataclass
    class Request:
        """What a request has done so far."""

        deletes: bool
        changes: list[Change] = field(default_factory=list)
        # The server loads a stream twice for a write, and the second time can be spared.
        loaded: tuple[Key, int, Stream] | None = None


    current: ContextVar[Request] = ContextVar("request")


    def encode(stream: Stream) -> bytes:
        return zlib.compress(to_json(stream.to_dict()), 1)


    class Store:
        def __init__(self, database: Database, server: Server) -> None:
            self.database, self._server, self.forget = database, server, server.forget
            self.on_commit: Callable[[float, Fault | None], None] = lambda seconds, fault: None
            self.on_damaged_row: Callable[[], None] = lambda: None
            # fault stays until healthcheck finds the volume in order again.
            self.fault: Unwritable | None = None
            self._changes: dict[Key, Change] = {}
            self._version = 0  # rises whenever a stream that was loaded earlier may be out of date

        def will_change(self, key: Key, stream: Stream) -> None:
            current.get().changes.append(self._changes.setdefault(key, Change(key, stream)))

        async def settle(self, change: Change) -> None:
            """Returns once the change is on the disk, or raises why it has been undone."""
            if not change.settled:
                await asyncio.sleep(0)  # let the requests that are ready join in
            if not change.settled:
                await self.commit()
            if change.fault is not None:
                raise change.fault

        async def commit(self) -> None:
            """Saves every change, or undoes them all, so that a client's retry counts once."""
            changes = list(self._changes.values())
            if not changes:
                return
            try:
                with self.writing():
                    for change in changes:
                        if not self.database.has(change.key):
                            self.database.add_origins(change.key, ["stream:" + uuid.uuid4().hex])
                        self.database.put(change.key, encode(change.stream))
            except Exception as error:
                for change in changes:
                    await self.undo(change, error if isinstance(error, Fault) else Fault(f"cannot save: {error!r}"))
            for change in changes:
                change.settled = True
            self._changes.clear()

        async def undo(self, change: Change, fault: Fault) -> None:
            if not change.settled:
                change.settled, change.fault = True, fault
                del self._changes[change.key]
                self._version += 1
                await self.forget(change.key)

        @contextmanager
        def writing(self) -> Iterator[None]:
            """A transaction that counts for readiness and the metrics."""
            started, self._version = time.monotonic(), self._version + 1
            try:
                with self.database.transaction():
                    yield
            except Unwritable as fault:
                self.fault = fault
                self.on_commit(time.monotonic() - started, fault)
                raise
            self.on_commit(time.monotonic() - started, None)

        def decode(self, key: Key, payload: bytes) -> Stream:
            try:
                return self._server.stream_from(from_json(zlib.decompress(payload)))
            except (zlib.error, ValueError, KeyError, TypeError, RuntimeError) as error:
                self.on_damaged_row()
                raise DamagedRow(f"the saved stream {key[1]!r} in namespace {key[0]!r} is damaged ({error}); delete it, then restore it from a backup") from error

        # The server calls the rest.

        async def initialize(self) -> None:
            await self.healthcheck()

        async def load(self, namespace: str, stream_id: str, deterministic: bool = False) -> Stream | None:
            key, request = (namespace, stream_id), current.get()
            if key in self._changes:  # it was evicted before its commit
                return self._changes[key].stream
            if request.loaded is not None and request.loaded[:2] == (key, self._version):
                return request.loaded[2]
            payload = self.database.payload(key)
            try:
                stream = None if payload is None else self.decode(key, payload)
            except DamagedRow:
                if request.deletes:  # the server would load it first, and so could never delete it
                    await self.delete(namespace, stream_id)
                    raise Deleted from None
                raise
            request.loaded = (key, self._version, stream)
            return stream

        async def save(self, namespace: str, stream_id: str, stream: Stream) -> None:
            """Does nothing: a stream is either on the disk already, or kept among the changes until it is."""

        async def delete(self, namespace: str, stream_id: str) -> bool:
            with self.writing():
                self.database.delete((namespace, stream_id))
            # A write that came first has been deleted with the rest, and must not bring the stream back.
            if change := self._changes.pop((namespace, stream_id), None):
                change.settled = True
            return True

        async def healthcheck(self) -> bool:
            volume = self.database.volume()
            try:
                if volume.f_flag & os.ST_RDONLY:
                    raise Unwritable("it is mounted read-only", full=False)
                if (free := volume.f_bavail * volume.f_frsize) < MIN_FREE_BYTES:
                    raise Unwritable(f"it is full, with {free} bytes left", full=True)
                self.database.query("SELECT 1")
                if self.fault is not None:
                    with self.database.transaction():
                        self.database.set_state(recovered=time.time())
                self.fault = None
            except Unwritable as fault:
                self.fault = fault
            return self.fault is None

        async def close(self) -> None:
            self.database.close()


    class Deleted(Exception):
        """Ends a DELETE early, with success."""
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/component: server
    app.kubernetes.io/instance: durable
    app.kubernetes.io/managed-by: sketchlog-operator
    app.kubernetes.io/name: sketchlog
    sketchlog-cluster: durable
  name: durable-scripts
  namespace: default
