"""The storage logic. A stream is a row in streams, and a run of entries that add up to its sketch.

The tables are a stored format, which docs/architecture.md describes.
"""

import random
import secrets
import time
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any, NamedTuple, Protocol

from launcher.storage.model import Addition, Change, Committed, Exported, Listed, Outcome, Position, Tail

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


class Database(Protocol):
    async def fetch(self, sql: str, *values: object) -> list[Any]: ...
    async def execute_many(self, sql: str, rows: Sequence[Sequence[object]]) -> None: ...
    def transaction(self) -> AbstractAsyncContextManager[None]: ...


class Head(NamedTuple):
    """A row of streams."""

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
_SAVE_HEAD = f"""INSERT INTO streams ({_COLUMNS}) VALUES ({", ".join("?" * len(Head._fields))})
    ON CONFLICT (name) DO UPDATE SET {", ".join(f"{column} = excluded.{column}" for column in Head._fields[1:])}"""


class Tables:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.fold_bytes = MOST_FOLD_BYTES

    async def commit(self, writer: str, batch: int, changes: list[Change], has_room: bool) -> Committed:
        """Makes the changes in order, each whole or not at all. A writer numbers its batches, so one that comes again counts once."""
        async with self._database.transaction():
            last = await self._database.fetch("SELECT batch, outcomes FROM writers WHERE id = ?", writer)
            if last and batch <= last[0][0]:  # nobody is waiting for a batch before the last
                return Committed([Outcome(word) for word in last[0][1].split()], [])
            committed = await self._make(changes, has_room)
            if Outcome.DONE in committed.outcomes:
                await self._note_batch(writer, batch, committed.outcomes, is_first=not last)
        return committed

    async def read(self, positions: list[Position]) -> list[Tail]:
        return [await self._tail(position) for position in positions]

    async def fold(self, folds: list[tuple[Position, bytes]]) -> None:
        """Puts one entry in the place of all up to a position. A stream that no longer has the position is left alone."""
        fetch = self._database.fetch
        async with self._database.transaction():
            for (name, version, stamp), entry in folds:
                if not await fetch("SELECT 1 FROM entries WHERE name = ? AND version = ? AND stamp = ?", name, version, stamp):
                    continue
                await fetch("DELETE FROM entries WHERE name = ? AND version <= ?", name, version)
                [(count, size)] = await fetch("SELECT count(*), coalesce(sum(length(data)), 0) FROM entries WHERE name = ?", name)
                await fetch("INSERT INTO entries VALUES (?, ?, ?, ?)", name, version, stamp, entry)
                since = int(time.time()) if count else 0
                await fetch("UPDATE streams SET unfolded_work = ?, unfolded_bytes = ?, unfolded_since = ? WHERE name = ?", count, size, since, name)

    async def page(self, after: bytes, limit: int) -> list[Listed]:
        rows = await self._database.fetch("SELECT name, unfolded_since FROM streams WHERE name > ? ORDER BY name LIMIT ?", after, limit)
        return [Listed(*row) for row in rows]

    async def export(self, names: list[bytes]) -> list[Exported | None]:
        """One statement for each stream, so that its origins are those of its entries."""
        sql = "SELECT origins, data FROM streams JOIN entries USING (name) WHERE name = ? ORDER BY entries.version"
        found = [await self._database.fetch(sql, name) for name in names]
        return [Exported(rows[0][0].split(), [data for _, data in rows]) if rows else None for rows in found]

    async def count(self) -> int:
        rows = await self._database.fetch("SELECT value FROM store_state WHERE name = 'streams'")
        return int(rows[0][0])

    async def _make(self, changes: list[Change], has_room: bool) -> Committed:
        names = list({change.name for change in changes})
        rows = await self._database.fetch(f"SELECT {_COLUMNS} FROM streams WHERE name IN ({', '.join('?' * len(names))})", *names)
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
        await self._database.execute_many("INSERT INTO entries VALUES (?, ?, ?, ?)", [row for run in new_entries.values() for row in run])
        if len(heads) != len(rows):
            await self._database.fetch("UPDATE store_state SET value = CAST(value AS BIGINT) + ? WHERE name = 'streams'", len(heads) - len(rows))
        return committed

    def _has_become_due(self, before: Head, after: Head) -> bool:
        """Only the write that crosses a line is told, so that one server folds. If that one fails, there is a next line."""
        by_work = before.unfolded_work // FOLD_WORK != after.unfolded_work // FOLD_WORK
        by_size = before.unfolded_bytes // self.fold_bytes != after.unfolded_bytes // self.fold_bytes
        return by_work or by_size

    async def _delete(self, head: Head | None) -> Outcome:
        if head is None:
            return Outcome.NO_SUCH_STREAM
        await self._database.fetch("DELETE FROM entries WHERE name = ?", head.name)
        await self._database.fetch("DELETE FROM streams WHERE name = ?", head.name)
        return Outcome.DONE

    async def _note_batch(self, writer: str, batch: int, outcomes: list[Outcome], is_first: bool) -> None:
        now = int(time.time())
        if is_first:
            await self._database.fetch(
                "DELETE FROM writers WHERE seen < ? AND id NOT IN (SELECT id FROM writers ORDER BY seen DESC LIMIT ?)",
                now - _WRITER_KEPT_SECONDS, _WRITERS_KEPT,
            )
        await self._database.fetch(
            """INSERT INTO writers VALUES (?, ?, ?, ?)
            ON CONFLICT (id) DO UPDATE SET batch = excluded.batch, outcomes = excluded.outcomes, seen = excluded.seen""",
            writer, batch, " ".join(outcomes), now,
        )

    async def _tail(self, position: Position) -> Tail:
        """Each answer comes from one statement, and so from one moment."""
        name, version, stamp = position
        if version:
            rows = await self._database.fetch(
                "SELECT version, stamp, CASE WHEN version > ? THEN data END FROM entries WHERE name = ? AND version >= ? ORDER BY version",
                version, name, version,
            )
            if rows and rows[0][0] == version and rows[0][1] == stamp:
                return Tail(False, [row[2] for row in rows[1:]], rows[-1][0], rows[-1][1])
        rows = await self._database.fetch("SELECT version, stamp, data FROM entries WHERE name = ? ORDER BY version", name)
        return Tail(True, [row[2] for row in rows], rows[-1][0], rows[-1][1]) if rows else Tail(True, [], 0, 0)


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
