"""The SQLite file. Its tables are a stored format, which docs/architecture.md describes."""

import os
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

from faults import Unwritable, stop
from freshness import vouch_for_file
from layout import SHARD, SHARDS, Key, check_owner, home

SCHEMA = [
    # The makers' own table, so that their server can take the file over, and hand it back.
    """CREATE TABLE IF NOT EXISTS sketchlog_streams (
        namespace VARCHAR(255) NOT NULL, stream_id VARCHAR(255) NOT NULL, payload BLOB NOT NULL, last_updated FLOAT NOT NULL,
        PRIMARY KEY (namespace, stream_id))""",
    "CREATE TABLE IF NOT EXISTS operator_state (name TEXT PRIMARY KEY, value NOT NULL) WITHOUT ROWID",
    """CREATE TABLE IF NOT EXISTS operator_origins (
        namespace TEXT NOT NULL, stream_id TEXT NOT NULL, origin TEXT NOT NULL,
        PRIMARY KEY (namespace, stream_id, origin)) WITHOUT ROWID""",
    # These are triggers, so that they also work while the makers' server has the file.
    """CREATE TRIGGER IF NOT EXISTS operator_forgets_origins AFTER DELETE ON sketchlog_streams BEGIN
        DELETE FROM operator_origins WHERE namespace = old.namespace AND stream_id = old.stream_id; END""",
    # Only that server changes last_updated, and it does not say where its events come from.
    """CREATE TRIGGER IF NOT EXISTS operator_doubts_origins AFTER UPDATE OF last_updated ON sketchlog_streams BEGIN
        DELETE FROM operator_origins WHERE namespace = old.namespace AND stream_id = old.stream_id; END""",
]
VERSION = 1
# With spec.backup, the file records which SketchLogCluster had it last.
CLUSTER_UID = os.environ.get("SKETCHLOG_CLUSTER_UID", "")
UNKNOWN = "unknown"  # the origin of events that came while the makers' server had the file
IS_STREAM = "namespace = ? AND stream_id = ?"


class Database:
    """Opens the file on first use. While that fails, every call raises Unwritable, and tries again."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._connection: sqlite3.Connection | None = None
        self._checked = self._claimed = self._reopen = False
        # During a move, this collects the streams whose rows are written or deleted.
        self.changed: set[Key] | None = None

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
        self._note(key)
        self.query(
            "INSERT INTO sketchlog_streams VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET payload = excluded.payload",
            *key, payload, time.time(),
        )

    def has(self, key: Key) -> bool:
        return bool(self.query(f"SELECT 1 FROM sketchlog_streams WHERE {IS_STREAM}", *key))

    def delete(self, key: Key) -> None:
        self._note(key)
        self.query(f"DELETE FROM sketchlog_streams WHERE {IS_STREAM}", *key)

    def origins(self, key: Key) -> set[str]:
        return {origin for (origin,) in self.query(f"SELECT origin FROM operator_origins WHERE {IS_STREAM}", *key)}

    def add_origins(self, key: Key, origins: Iterable[str]) -> None:
        for origin in origins:
            self.query("INSERT OR IGNORE INTO operator_origins VALUES (?, ?, ?)", *key, origin)

    def mark_unknown_origins(self) -> None:
        """For the rows that the makers' server wrote. Each gets an origin of its own too, so that two backups of it are known to overlap."""
        self.query("""INSERT INTO operator_origins
            SELECT namespace, stream_id, coalesce(column1, 'stream:0:' || lower(hex(randomblob(8)))) FROM sketchlog_streams, (VALUES (?), (NULL))
            WHERE (namespace, stream_id) IN (SELECT namespace, stream_id FROM sketchlog_streams EXCEPT SELECT namespace, stream_id FROM operator_origins)""",
            UNKNOWN)

    def state(self) -> dict[str, Any]:
        return dict(self.query("SELECT name, value FROM operator_state"))

    def set_state(self, **values: object) -> None:
        """None removes a value."""
        for name, value in values.items():
            if value is None:
                self.query("DELETE FROM operator_state WHERE name = ?", name)
            else:
                self.query("INSERT OR REPLACE INTO operator_state VALUES (?, ?)", name, value)

    def check_file(self) -> None:
        """Stops the pod if the file is damaged, another's, or gone. SQLite would go on writing to one that someone has deleted."""
        self.query("SELECT 1")
        if not (os.path.exists(self.path) and os.path.exists(self.path + "-wal")):
            self._stop_as_damaged("it or its write-ahead log has been deleted")

    def volume(self) -> os.statvfs_result:
        return os.statvfs(os.path.dirname(self.path))

    def close(self) -> None:
        """Leaves SQLite's two other files in place, by closing a reader last. On a full volume they could not be made again."""
        if self._connection is None:
            return
        with suppress(sqlite3.Error):
            self._connection.executescript("PRAGMA busy_timeout = 0; PRAGMA wal_checkpoint(TRUNCATE)")
            with closing(sqlite3.connect(f"file:{self.path}?mode=ro", uri=True)) as reader:
                reader.execute("SELECT 1 FROM sqlite_master").fetchall()
                self._connection.close()
        self._connection.close()
        self._connection = None

    def _note(self, key: Key) -> None:
        if self.changed is not None:
            self.changed.add(key)

    def _open(self) -> sqlite3.Connection:
        if self._reopen:
            self._reopen = False
            self.close()
        if self._connection is None:
            self._connection = sqlite3.connect(self.path, isolation_level=None, timeout=10)
            try:
                self._prepare()
            except BaseException:
                self.close()
                raise
        return self._connection

    def _prepare(self) -> None:
        if not self._checked and (problems := self.query("PRAGMA quick_check(1)")[0][0]) != "ok":
            self._stop_as_damaged(problems)
        self._checked = True
        self.query("PRAGMA synchronous = FULL")
        self.query("PRAGMA journal_size_limit = 8000000")
        if self.query("PRAGMA journal_mode = WAL") != [("wal",)]:
            raise Unwritable("its file system does not allow SQLite's write-ahead log", full=False)
        with self.transaction():
            for statement in SCHEMA:
                self.query(statement)
            if not self._claimed:
                self._claim()
        self._claimed = True

    def _claim(self) -> None:
        """Records whose file this is, or stops the pod if it is another's."""
        state = self.state()
        if state.get("version", VERSION) > VERSION:
            stop("UnsupportedImage", f"{self.path} was written by a newer operator; upgrade the operator")
        if "shards" in state:
            return check_owner(state, self.path)
        # The makers' server records nothing, so go by the streams. A few strays can come from requests that bypassed the router.
        ids = self.query("SELECT stream_id FROM sketchlog_streams WHERE namespace NOT GLOB 'sketchlog-operator-backup-*'")
        if (strays := sum(home(stream_id, SHARDS) != SHARD for (stream_id,) in ids)) > len(ids) / 4:
            stop("WrongShard", f"{strays} of the {len(ids)} streams in {self.path} do not belong on shard {SHARD} of {SHARDS}; give the pod its own claim")
        self.set_state(version=VERSION, shard=SHARD, shards=SHARDS)

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF  # without the extended part
            if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                self._stop_as_damaged(str(error))
            if code == sqlite3.SQLITE_READONLY:  # the connection would stay so, even once the file can be written
                self._reopen = True
            raise Unwritable(str(error), full=code == sqlite3.SQLITE_FULL or self.volume().f_bavail == 0) from error

    def _stop_as_damaged(self, cause: str) -> None:
        vouch_for_file(False)
        stop("DatabaseDamaged", f"{self.path} is damaged: {cause}")
