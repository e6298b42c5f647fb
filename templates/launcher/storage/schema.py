"""The tables, and what they need of a database. They are a stored format, which the tests' store-1.sql pins.

slc_streams     A stream's name is its namespace, the byte 0xFF and its id. idle_since is null if it never expires.
                Its origins are stream:<time>:<random> from its first write or the upgrade, and backup:<sha256> for each backup
                that was added to it, with that backup's own origins. "unknown" stands for events that came with none.
slc_entries     A write, a merge or a fold. entries.py has the two forms of data.
slc_writers     Each server process's last batch, with the outcome of each change. It is kept for at least a week.
slc_namespaces  Sums, in up to 16 parts for each namespace.
slc_keys        Digests of an Idempotency-Key and of its request, in about 50 bytes for under two hours.
slc_reserve     Only in PostgreSQL: a MiB, which a vacuum needs on a full disk.
slc_spare       Only in PostgreSQL: room that is given up when the disk runs full.
slc_state       version, streams, and the time of the last test write; clock.py's uptime, writable_time and restored_at;
                teams, the digests of the last good tokens; namespace_sizes and namespace_sizes_at, from which growth counts.
                With a bucket: cluster_uid and restored_from, with which restoreFrom counts only once.
                In PostgreSQL: cluster, cluster_uid, heartbeat and, once it has run full, capacity.
                After an upgrade: earlier_claims, earlier_until, earlier_digest and earlier_seen, or in PostgreSQL
                earlier_last_save and, while the makers' table is being read, earlier_table.
"""

from collections.abc import Iterable, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any, Protocol

VERSION = 1

TABLES = frozenset({"slc_state", "slc_streams", "slc_entries", "slc_writers", "slc_namespaces", "slc_keys"})

# Where the two engines differ, SQL is SQLite's, and the other's Database translates it.
SCHEMA = f"""
CREATE TABLE slc_state (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE slc_streams (
    name BLOB PRIMARY KEY, version BIGINT NOT NULL, events BIGINT NOT NULL,
    positive_bins BLOB NOT NULL, negative_bins BLOB NOT NULL,
    unfolded_work BIGINT NOT NULL, unfolded_bytes BIGINT NOT NULL, unfolded_since BIGINT NOT NULL,
    last_write BIGINT NOT NULL, origins TEXT NOT NULL, entry_bytes BIGINT NOT NULL, idle_since BIGINT) WITHOUT ROWID;
CREATE TABLE slc_entries (name BLOB NOT NULL, version BIGINT NOT NULL, stamp BIGINT NOT NULL, data BLOB NOT NULL, PRIMARY KEY (name, version));
CREATE TABLE slc_writers (id TEXT PRIMARY KEY, batch BIGINT NOT NULL, outcomes TEXT NOT NULL, seen BIGINT NOT NULL) WITHOUT ROWID;
CREATE TABLE slc_namespaces (
    name BLOB NOT NULL, part BIGINT NOT NULL, streams BIGINT NOT NULL, bytes BIGINT NOT NULL, PRIMARY KEY (name, part)) WITHOUT ROWID;
CREATE TABLE slc_keys (period BIGINT NOT NULL, id BLOB NOT NULL, request BLOB NOT NULL, PRIMARY KEY (period, id)) WITHOUT ROWID;
INSERT INTO slc_state VALUES ('version', '{VERSION}'), ('streams', '0'), ('uptime', '0'), ('writable_time', '0'), ('restored_at', '0');
"""


class Database(Protocol):
    async def fetch(self, sql: str, *values: object) -> list[Any]: ...
    async def execute_many(self, sql: str, rows: Sequence[Sequence[object]]) -> None: ...

    def transaction(self, locks: Iterable[bytes]) -> AbstractAsyncContextManager[None]:
        """Two that have a lock in common run one after the other. When one ends without an error, it would survive a power cut."""


def placeholders(count: int) -> str:
    """Returns those of so many values in a statement."""
    return ", ".join("?" * count)
