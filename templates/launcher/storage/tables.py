"""The operations on storage. A stream is a row in slc_streams, and a run of entries that add up to its sketch."""

import itertools
import operator
import time
from typing import Any

from launcher.storage import clock, facts, heads, keys, namespaces
from launcher.storage.commit import ADD_ENTRY, Commit, Terms
from launcher.storage.model import Change, Committed, Exported, Listed, Namespace, Outcome, Position, Span, Tail
from launcher.storage.schema import Database

# A writer is forgotten once it is beyond both. Age alone would not do, since a clock can jump.
_WRITER_KEPT_SECONDS = 7 * 24 * 3600
_WRITERS_KEPT = 100

# The row of slc_state that has digests of the teams' last good tokens.
TEAMS = "teams"

# The entry at the position comes without its data. If the stream lacks that entry, all come with theirs.
_READ = """WITH asked (name, version, stamp) AS (VALUES {})
    SELECT entry.name, entry.version, entry.stamp, CASE WHEN entry.version > coalesce(known.version, 0) THEN entry.data END
    FROM asked
    LEFT JOIN slc_entries known ON known.name = asked.name AND known.version = asked.version AND known.stamp = asked.stamp
    JOIN slc_entries entry ON entry.name = asked.name AND entry.version >= coalesce(known.version, 0)"""
# One statement, since each costs a trip to a database.
_LAST_BATCH_AND_CLOCK = f"SELECT batch, outcomes, {clock.COLUMNS} FROM (SELECT 1) one LEFT JOIN slc_writers ON id = ?"


class Tables:
    def __init__(self, database: Database, terms: Terms | None = None) -> None:
        self._database = database
        self.terms = terms or Terms()

    async def commit(self, writer: str, batch: int, changes: list[Change], has_room: bool) -> Committed:
        """Makes the changes in order, each whole or not at all. A writer numbers its batches, so one that comes again counts once."""
        locks = [writer.encode(), *(change.name for change in changes), *(change.key.id for change in changes if change.key)]
        async with self._database.transaction(locks):
            [[last_batch, last_outcomes, *times]] = await self._database.fetch(_LAST_BATCH_AND_CLOCK, writer)
            if last_batch is not None and batch <= last_batch:  # nobody is waiting for a batch before the last
                return Committed([Outcome(word) for word in last_outcomes.split()], [])
            committed = await Commit(self._database, self.terms, clock.Clock(*times), has_room).make(writer, changes)
            if Outcome.DONE in committed.outcomes:
                await self._note_batch(writer, batch, committed.outcomes, is_first=last_batch is None)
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
        names = [position.name for position, _ in folds]
        now = int(time.time())
        async with self._database.transaction(names):
            tails = await self.read([position for position, _ in folds])
            before = await heads.load(self._database, names)
            tally = namespaces.Tally(self._database)
            bases, after = [], []
            for (position, entry), tail in zip(folds, tails, strict=True):
                if tail.is_whole:
                    continue
                head = before[position.name]
                folded = heads.folded(head, entry, tail.entries, now)
                if self.terms.lets_folds_grow or folded.size() <= head.size():
                    bases.append((*position, entry))
                    after.append(folded)
                    tally.note(position.name, head, folded)
            await self._database.execute_many("DELETE FROM slc_entries WHERE name = ? AND version <= ?", [base[:2] for base in bases])
            await self._database.execute_many(ADD_ENTRY, bases)
            await heads.save(self._database, after)
            await tally.save("folds")

    async def page(self, span: Span, limit: int) -> list[Listed]:
        """Returns the first streams of the span, by name."""
        now = await clock.read(self._database)
        rows = await self._database.fetch(f"{heads.SELECT} WHERE name >= ? AND name < ? ORDER BY name LIMIT ?", *span, limit)
        found = itertools.starmap(heads.Head, rows)
        return [Listed(head.name, head.events, head.size(), head.last_write, head.unfolded_since, now.idle_seconds(head)) for head in found]

    async def namespaces(self) -> list[Namespace]:
        return await namespaces.load_all(self._database)

    async def keep_time(self, seen_uptime: int, seconds: int, has_room: bool) -> int:
        """Adds the seconds that have passed since the caller saw an uptime, unless another caller has. Returns the uptime."""
        async with self._database.transaction([b"clock"]):
            uptime = (await clock.read(self._database)).uptime
            if seconds and uptime == seen_uptime:
                await clock.advance(self._database, seconds, has_room)
                uptime += seconds
            await keys.forget_some(self._database, uptime)
        return uptime

    async def share_teams(self, digests: str) -> str:
        """Saves them, unless they are "". Returns those that are saved, or ""."""
        async with self._database.transaction([]):
            saved = await facts.read(self._database, TEAMS)
            if digests not in ("", saved):
                await facts.save(self._database, TEAMS, digests)
        return digests or saved

    async def export(self, names: list[bytes]) -> list[Exported | None]:
        """One statement for each stream, so that its origins are those of its entries."""
        sql = "SELECT origins, data FROM slc_streams JOIN slc_entries USING (name) WHERE name = ? ORDER BY slc_entries.version"
        found = [await self._database.fetch(sql, name) for name in names]
        return [Exported(rows[0][0].split(), [data for _, data in rows]) if rows else None for rows in found]

    async def count(self) -> int:
        return int(await facts.read(self._database, "streams"))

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
