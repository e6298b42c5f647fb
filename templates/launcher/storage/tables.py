"""The storage logic. A stream is a row in slc_streams, and a run of entries that add up to its sketch.

The tables are a stored format, which docs/architecture.md describes.
"""

import itertools
import operator
import random
import secrets
import time
from collections.abc import Iterable, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any, NamedTuple, Protocol

from launcher.storage.model import Addition, Change, Committed, Exported, Listed, Outcome, Position, Tail

VERSION = 1

# The makers' sketch raises an error beyond either.
MOST_BINS = 1024
MOST_EVENTS = 2**63 - 1

# A stream is due for folding at this much work, or at fold_bytes.
FOLD_WORK = 128
MOST_FOLD_BYTES = 256 << 10

# The origin of events of which nobody knows where they came from. Two streams that have it need not overlap.
UNKNOWN_ORIGIN = "unknown"

# A writer is forgotten once it is beyond both. Age alone would not do, since a clock can jump.
_WRITER_KEPT_SECONDS = 7 * 24 * 3600
_WRITERS_KEPT = 100


# Where the two engines differ, SQL is SQLite's, and the other's Database translates it.
SCHEMA = f"""
CREATE TABLE slc_state (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE slc_streams (
    name BLOB PRIMARY KEY, version BIGINT NOT NULL, events BIGINT NOT NULL,
    positive_bins BLOB NOT NULL, negative_bins BLOB NOT NULL,
    unfolded_work BIGINT NOT NULL, unfolded_bytes BIGINT NOT NULL, unfolded_since BIGINT NOT NULL,
    last_write BIGINT NOT NULL, origins TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE slc_entries (name BLOB NOT NULL, version BIGINT NOT NULL, stamp BIGINT NOT NULL, data BLOB NOT NULL, PRIMARY KEY (name, version));
CREATE TABLE slc_writers (id TEXT PRIMARY KEY, batch BIGINT NOT NULL, outcomes TEXT NOT NULL, seen BIGINT NOT NULL) WITHOUT ROWID;
INSERT INTO slc_state VALUES ('version', '{VERSION}'), ('streams', '0');
"""


class Database(Protocol):
    async def fetch(self, sql: str, *values: object) -> list[Any]: ...
    async def execute_many(self, sql: str, rows: Sequence[Sequence[object]]) -> None: ...

    def transaction(self, locks: Iterable[bytes]) -> AbstractAsyncContextManager[None]:
        """Two that have a lock in common run one after the other. When one ends without an error, it would survive a power cut."""


class Head(NamedTuple):
    """A row of slc_streams."""

    name: bytes
    version: int
    events: int
    positive_bins: bytes
    negative_bins: bytes
    unfolded_work: int
    unfolded_bytes: int
    unfolded_since: int
    last_write: int
    origins: str


_COLUMNS = ", ".join(Head._fields)
_SAVE_HEAD = f"""INSERT INTO slc_streams ({_COLUMNS}) VALUES ({", ".join("?" * len(Head._fields))})
    ON CONFLICT (name) DO UPDATE SET {", ".join(f"{column} = excluded.{column}" for column in Head._fields[1:])}"""
_ADD_ENTRY = "INSERT INTO slc_entries VALUES (?, ?, ?, ?)"

# The entry at the position comes without its data. If the stream lacks that entry, all come with theirs.
_READ = """WITH asked (name, version, stamp) AS (VALUES {})
    SELECT entry.name, entry.version, entry.stamp, CASE WHEN entry.version > coalesce(known.version, 0) THEN entry.data END
    FROM asked
    LEFT JOIN slc_entries known ON known.name = asked.name AND known.version = asked.version AND known.stamp = asked.stamp
    JOIN slc_entries entry ON entry.name = asked.name AND entry.version >= coalesce(known.version, 0)"""


class Tables:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.fold_bytes = MOST_FOLD_BYTES

    async def commit(self, writer: str, batch: int, changes: list[Change], has_room: bool) -> Committed:
        """Makes the changes in order, each whole or not at all. A writer numbers its batches, so one that comes again counts once."""
        async with self._database.transaction([writer.encode(), *(change.name for change in changes)]):
            last = await self._database.fetch("SELECT batch, outcomes FROM slc_writers WHERE id = ?", writer)
            if last and batch <= last[0][0]:  # nobody is waiting for a batch before the last
                return Committed([Outcome(word) for word in last[0][1].split()], [])
            committed = await self._make(changes, has_room)
            if Outcome.DONE in committed.outcomes:
                await self._note_batch(writer, batch, committed.outcomes, is_first=not last)
        return committed

    async def read(self, positions: list[Position]) -> list[Tail]:
        """Takes each stream once. It is one statement, and so from one moment."""
        sql = _READ.format(", ".join(["(CAST(? AS BLOB), CAST(? AS BIGINT), CAST(? AS BIGINT))"] * len(positions)))
        found: dict[bytes, list[Any]] = {position.name: [] for position in positions}
        for row in await self._database.fetch(sql, *itertools.chain(*positions)):
            found[row[0]].append(row)
        return [_tail_of(found[position.name]) for position in positions]

    async def fold(self, folds: list[tuple[Position, bytes]]) -> None:
        """Takes each stream once, and puts one entry in the place of all up to its position. A stream that no longer has the position is left alone."""
        positions = [position for position, _ in folds]
        now = int(time.time())
        async with self._database.transaction(position.name for position in positions):
            bases, heads = [], []
            for (position, entry), tail in zip(folds, await self.read(positions), strict=True):
                if not tail.is_whole:
                    bases.append((*position, entry))
                    heads.append((len(tail.entries), sum(map(len, tail.entries)), now if tail.entries else 0, position.name))
            await self._database.execute_many("DELETE FROM slc_entries WHERE name = ? AND version <= ?", [base[:2] for base in bases])
            await self._database.execute_many(_ADD_ENTRY, bases)
            await self._database.execute_many("UPDATE slc_streams SET unfolded_work = ?, unfolded_bytes = ?, unfolded_since = ? WHERE name = ?", heads)

    async def page(self, after: bytes, limit: int) -> list[Listed]:
        rows = await self._database.fetch("SELECT name, unfolded_since FROM slc_streams WHERE name > ? ORDER BY name LIMIT ?", after, limit)
        return [Listed(*row) for row in rows]

    async def export(self, names: list[bytes]) -> list[Exported | None]:
        """One statement for each stream, so that its origins are those of its entries."""
        sql = "SELECT origins, data FROM slc_streams JOIN slc_entries USING (name) WHERE name = ? ORDER BY slc_entries.version"
        found = [await self._database.fetch(sql, name) for name in names]
        return [Exported(rows[0][0].split(), [data for _, data in rows]) if rows else None for rows in found]

    async def count(self) -> int:
        rows = await self._database.fetch("SELECT value FROM slc_state WHERE name = 'streams'")
        return int(rows[0][0])

    async def _make(self, changes: list[Change], has_room: bool) -> Committed:
        names = list({change.name for change in changes})
        rows = await self._database.fetch(f"SELECT {_COLUMNS} FROM slc_streams WHERE name IN ({', '.join('?' * len(names))})", *names)
        heads = {row[0]: Head(*row) for row in rows}
        new_entries: dict[bytes, list[tuple[bytes, int, int, bytes]]] = {}
        committed = Committed([], [])
        now = int(time.time())

        for name, addition, origins in changes:
            before = heads.get(name)
            if addition is None:
                new_entries.pop(name, None)
                committed.outcomes.append(await self._delete(heads.pop(name, None)))
                continue
            before = before or _new_head(name, origins, now)
            after = _grown(before, addition, origins, now) if has_room else Outcome.NO_ROOM
            if isinstance(after, Outcome):
                committed.outcomes.append(after)
                continue
            heads[name] = after
            new_entries.setdefault(name, []).append((name, after.version, random.getrandbits(63), addition.entry))
            committed.outcomes.append(Outcome.DONE)
            if self._has_become_due(before, after):
                committed.due.append(name)

        await self._database.execute_many(_SAVE_HEAD, [heads[name] for name in new_entries])
        await self._database.execute_many(_ADD_ENTRY, [row for run in new_entries.values() for row in run])
        if len(heads) != len(rows):
            await self._database.fetch("UPDATE slc_state SET value = CAST(value AS BIGINT) + ? WHERE name = 'streams'", len(heads) - len(rows))
        return committed

    def _has_become_due(self, before: Head, after: Head) -> bool:
        """Only the write that crosses a line is told, so that one server folds. If that one fails, there is a next line."""
        by_work = before.unfolded_work // FOLD_WORK != after.unfolded_work // FOLD_WORK
        by_size = before.unfolded_bytes // self.fold_bytes != after.unfolded_bytes // self.fold_bytes
        return by_work or by_size

    async def _delete(self, head: Head | None) -> Outcome:
        if head is None:
            return Outcome.NO_SUCH_STREAM
        await self._database.fetch("DELETE FROM slc_entries WHERE name = ?", head.name)
        await self._database.fetch("DELETE FROM slc_streams WHERE name = ?", head.name)
        return Outcome.DONE

    async def _note_batch(self, writer: str, batch: int, outcomes: list[Outcome], is_first: bool) -> None:
        now = int(time.time())
        if is_first:
            await self._database.fetch(
                "DELETE FROM slc_writers WHERE seen < ? AND id NOT IN (SELECT id FROM slc_writers ORDER BY seen DESC LIMIT ?)",
                now - _WRITER_KEPT_SECONDS, _WRITERS_KEPT,
            )
        await self._database.fetch(
            """INSERT INTO slc_writers VALUES (?, ?, ?, ?)
            ON CONFLICT (id) DO UPDATE SET batch = excluded.batch, outcomes = excluded.outcomes, seen = excluded.seen""",
            writer, batch, " ".join(outcomes), now,
        )


def _tail_of(rows: list[Any]) -> Tail:
    if not rows:
        return Tail(True, [], 0, 0)
    rows.sort(key=operator.itemgetter(1))
    entries = [data for _, _, _, data in rows if data is not None]
    _, version, stamp, _ = rows[-1]
    return Tail(len(entries) == len(rows), entries, version, stamp)


def _new_head(name: bytes, restored_origins: list[str], now: int) -> Head:
    origin = "" if restored_origins else f"stream:{now}:{secrets.token_hex(8)}"
    return Head(name, 0, 0, b"", b"", 0, 0, 0, now, origin)


def _grown(head: Head, addition: Addition, origins: list[str], now: int) -> Head | Outcome:
    """Returns the row with one more entry, or why the stream cannot take it. So no entry fails when it is replayed."""
    all_origins = head.origins
    if origins:
        known = set(head.origins.split())
        if known.intersection(origins) - {UNKNOWN_ORIGIN}:
            return Outcome.HAS_ORIGIN
        all_origins = " ".join(sorted(known.union(origins)))
    if head.events + addition.events > MOST_EVENTS:
        return Outcome.TOO_MANY_EVENTS
    positive = _union(head.positive_bins, addition.positive_bins)
    negative = _union(head.negative_bins, addition.negative_bins)
    if positive is None or negative is None:
        return Outcome.TOO_MANY_BINS
    return Head(
        name=head.name,
        version=head.version + 1,
        events=head.events + addition.events,
        positive_bins=positive,
        negative_bins=negative,
        unfolded_work=head.unfolded_work + addition.work,
        unfolded_bytes=head.unfolded_bytes + len(addition.entry),
        unfolded_since=head.unfolded_since or now,
        last_write=now,
        origins=all_origins,
    )


def _union(bins: bytes, more: bytes) -> bytes | None:
    """Returns None if they are too many."""
    if not more:
        return bins
    bits = int.from_bytes(bins, "little") | int.from_bytes(more, "little")
    return bits.to_bytes(max(len(bins), len(more)), "little") if bits.bit_count() <= MOST_BINS else None
