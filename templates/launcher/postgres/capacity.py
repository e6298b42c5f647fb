"""Learns how much a database holds, which PostgreSQL does not tell, and sets the terms of commits by that.

A spare table holds back some room. When the disk runs full it is given up, and what the streams then take,
with that room, is noted as the capacity. It is forgotten once a trial shows that the disk has room again.
"""

import asyncio
import time
from contextlib import suppress
from typing import NamedTuple

from launcher.postgres import spare
from launcher.postgres.database import Database
from launcher.postgres.failures import Full
from launcher.storage import crowding, facts
from launcher.storage.commit import Terms
from launcher.storage.model import Change, added_bytes
from launcher.storage.namespaces import load_all

# This fact is in the units of crowding.coming_size, which are not the disk's.
_CAPACITY = "capacity"
_SIZES = f"""SELECT pg_total_relation_size('slc_entries') + pg_total_relation_size('slc_streams'), {spare.SIZE},
    (SELECT CAST(value AS BIGINT) FROM slc_state WHERE name = '{_CAPACITY}'),
    (SELECT value FROM slc_state WHERE name = '{crowding.MEASURED_AT}')"""
_MOST_SPARE_BYTES = 64 << 20
_SPARE_STEP_BYTES = 256 << 10
_LEAST_BYTES_BETWEEN_LOOKS = 256 << 10
# A trial that fails has filled the disk for a moment, so each waits twice as long as the last.
_FIRST_TRIAL_SECONDS = 15
_MOST_TRIAL_SECONDS = 900
# When another server has emptied the spare table, PostgreSQL lets go of the lock before it removes the file.
_FREEING_SECONDS = 0.2


class _Sizes(NamedTuple):
    table_bytes: int
    spare_bytes: int
    capacity: int | None
    measured_at: str | None

    def wanted_spare_bytes(self) -> int:
        return min(self.table_bytes // 8, _MOST_SPARE_BYTES)


class Capacity:
    """One for each server."""

    def __init__(self) -> None:
        self.terms = Terms()
        self._bytes_until_look = 0
        self._trial_at = 0.0
        self._trial_seconds = _FIRST_TRIAL_SECONDS

    async def look_before(self, database: Database, changes: list[Change]) -> None:
        """A flood would use up the spare room within the seconds between two rounds."""
        self._bytes_until_look -= added_bytes(changes)
        if self._bytes_until_look < 0:
            await self._look(database)

    async def tend(self, database: Database) -> None:
        """Call this in each round."""
        sizes = await self._look(database)
        # A culprit's growth must not pass out of sight, since so little room is left.
        if not self.terms.crowding and crowding.is_measurement_due(sizes.measured_at):
            await _measure(database)
        if sizes.capacity is None:
            self._put_off_trial(_FIRST_TRIAL_SECONDS)
        elif time.monotonic() >= self._trial_at:
            self._put_off_trial(min(2 * self._trial_seconds, _MOST_TRIAL_SECONDS))
            await _forget_if_there_is_room(database)
            await self._look(database)

    async def make_room(self, database: Database) -> None:
        """Call this when the disk has run full."""
        await _note_capacity(database)
        await asyncio.sleep(_FREEING_SECONDS)
        await self._set_terms(database)

    async def note_no_room(self, database: Database) -> None:
        """Call this while the disk stays full. The next round that finds room makes a trial."""
        self._trial_at = 0.0
        await _note_capacity(database)

    async def _look(self, database: Database) -> _Sizes:
        sizes = await self._set_terms(database)
        if sizes.capacity is None and sizes.wanted_spare_bytes() >= sizes.spare_bytes + _SPARE_STEP_BYTES:
            await self._grow_spare(database, sizes.wanted_spare_bytes())
        return sizes

    async def _grow_spare(self, database: Database, size_bytes: int) -> None:
        try:
            async with database.transaction([spare.LOCK]):
                if not await facts.read(database, _CAPACITY):  # another server may just have given it up
                    await spare.grow_to(database, size_bytes)
        except Full:
            await self.make_room(database)

    async def _set_terms(self, database: Database) -> _Sizes:
        async with database.transaction():
            sizes = await _sizes(database)
            self.terms = await _terms_within(database, sizes.capacity) if sizes.capacity else Terms()
        self._bytes_until_look = max(sizes.wanted_spare_bytes() // 16, _LEAST_BYTES_BETWEEN_LOOKS)
        return sizes

    def _put_off_trial(self, seconds: int) -> None:
        self._trial_seconds = seconds
        self._trial_at = time.monotonic() + seconds


async def _sizes(database: Database) -> _Sizes:
    [row] = await database.fetch(_SIZES)
    return _Sizes(*row)


async def _measure(database: Database) -> None:
    with suppress(Full):
        async with database.transaction([crowding.MEASUREMENTS.encode()]):
            await crowding.measure_if_due(database)


async def _terms_within(database: Database, capacity: int) -> Terms:
    namespaces = await load_all(database)
    left = capacity - sum(map(crowding.coming_size, namespaces))
    culprits = await crowding.culprits(database, namespaces, capacity, left)
    most = max(culprits.values(), default=0)
    return Terms(
        # The disk has already run full, so many a team may have grown by more than is left.
        crowding=frozenset(name for name, grown in culprits.items() if grown > most // 2),
        is_nearly_full=crowding.is_nearly_full(capacity, left),
        # The capacity has no room for what small streams gain in a fold.
        lets_folds_grow=not crowding.is_tight(capacity, left),
    )


async def _note_capacity(database: Database) -> None:
    """It is never lowered, since a disk stays full for a while after deletions."""
    with suppress(Full):  # then the disk stays full, which is reported
        async with database.transaction([spare.LOCK]):
            sizes = await _sizes(database)
            used = sum(map(crowding.coming_size, await load_all(database)))
            # Tables that are mostly dead rows hold more than the streams have, and streams that are yet to be folded count for more than they take.
            capacity = min(max(used, sizes.table_bytes // 2), sizes.table_bytes)
            if sizes.spare_bytes and await spare.give_up(database):
                capacity += capacity * sizes.spare_bytes // sizes.table_bytes
            await facts.save(database, _CAPACITY, str(max(capacity, sizes.capacity or 0)))


async def _forget_if_there_is_room(database: Database) -> None:
    """The room that was given up proves nothing, so there must be twice as much."""
    with suppress(Full):
        async with database.transaction([spare.LOCK]):
            sizes = await _sizes(database)
            if sizes.capacity is None:
                return
            if not await spare.give_up(database):  # so that a failed trial leaves nothing on the disk
                return
            await spare.grow_to(database, 2 * sizes.wanted_spare_bytes())
            await spare.give_up(database)
            await facts.delete(database, _CAPACITY)
