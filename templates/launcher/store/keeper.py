"""Runs the storage logic on the file, and knows whether the volume can take writes."""

import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from http import HTTPStatus
from typing import TypeVar

from launcher.bucket.freshness import SharedFolder
from launcher.faults import Fault
from launcher.sqlite.file import File, Full
from launcher.storage import crowding
from launcher.storage.commit import MOST_FOLD_BYTES, Terms
from launcher.storage.model import Change, Committed, Position, Usage, added_bytes
from launcher.storage.tables import Tables
from launcher.store.volume import Volume

# After a failed commit the store stays unready for long enough that the status shows it, even if smaller ones succeed.
_UNREADY_SECONDS = 20
# With a backup, it is not ready while the copy is older than this.
_STALE_SECONDS = 60
_LEAST_FOLD_BYTES = 2 << 10
# What is tried before the whole reserve.
_RESERVE_PORTIONS = (0, 128 << 10, 512 << 10, 2 << 20)

_Result = TypeVar("_Result")


class Keeper:
    def __init__(self, file: File, volume: Volume, backup: SharedFolder | None) -> None:
        self.tables = Tables(file)
        self._file = file
        self._volume = volume
        self._backup = backup
        self._started = time.time()
        self._failure: Fault | None = None
        self._unready_until = 0.0
        self._bytes_until_look = 0

    async def commit(self, writer: str, batch: int, changes: list[Change]) -> Committed:
        """On a full volume only the deletions are made."""
        try:
            await self._look_before(added_bytes(changes))
            if self.tables.terms.crowding and not all(change.addition for change in changes):
                self._bytes_until_look = -1  # a team that has made room may write at once
            if self._has_room():
                return await self.tables.commit(writer, batch, changes, has_room=True)
        except Fault as fault:
            self._note_failure(fault)
            if fault.status != HTTPStatus.INSUFFICIENT_STORAGE:
                raise
        if all(change.addition for change in changes):
            return await self.tables.commit(writer, batch, changes, has_room=False)
        await self._shrink()
        committed = await self._with_reserve(lambda: self.tables.commit(writer, batch, changes, has_room=False))
        await self._shrink()
        return committed

    async def fold(self, folds: list[tuple[Position, bytes]]) -> None:
        if not self._has_room():
            raise Full()
        await self._look_before(sum(len(entry) for _, entry in folds))
        await self.tables.fold(folds)

    async def keep_time(self, seen_uptime: int, seconds: int) -> int:
        """This forgets old keys, which may be what has filled the volume."""
        if self._has_room():
            refuses_writes = self._failure is not None or self.tables.terms.refuses_writes()
            return await self.tables.keep_time(seen_uptime, seconds, has_room=not refuses_writes)
        return await self._with_reserve(lambda: self.tables.keep_time(seen_uptime, seconds, has_room=False))

    async def share_teams(self, digests: str) -> str:
        """A revocation must be saved on a full volume too."""
        return await self._with_reserve(lambda: self.tables.share_teams(digests))

    def fact(self, name: str) -> str:
        return self._file.state().get(name, "")

    async def usage(self) -> Usage:
        usage = Usage(await self.tables.count(), self._volume.size_bytes(), self._volume.free_bytes())
        if self._backup is None:
            return usage
        copy = self._backup.freshness()
        lag = time.time() - (copy.through or self._started)
        return usage._replace(backup_through=copy.through, backup_lag_seconds=lag, backup_proven=copy.proven)

    async def tend(self) -> None:
        """Call this every second."""
        if self._file.is_deleted():
            with self._volume.spending_reserve():
                self._file.stop_as_deleted()
        try:
            await self._set_terms()
            if self._failure is not None and time.monotonic() >= self._unready_until and self._has_room():
                self._file.try_a_write()
                self._failure = None
            if not self._has_room():
                await self._shrink()
        except Fault as fault:
            self._note_failure(fault)

    def check_readiness(self) -> None:
        """Raises a Fault whose status tells the operator what is wrong."""
        if self._volume.is_read_only():
            raise Fault("the volume is mounted read-only", HTTPStatus.INTERNAL_SERVER_ERROR)
        if not self._has_room():
            raise Full()
        if self._failure is not None:
            is_full = isinstance(self._failure, Full)
            raise Full() if is_full else Fault(str(self._failure), HTTPStatus.INTERNAL_SERVER_ERROR)
        if self._backup is None:
            return
        copy = self._backup.freshness()
        if not copy.is_trusted or time.time() - copy.through > _STALE_SECONDS:
            raise Fault(f"the copy in the bucket is not up to date: {copy.problem or 'it is being uploaded or proven'}", copy.status)

    async def _look_before(self, coming_bytes: int) -> None:
        """Large writes can fill a small volume within the second between two rounds."""
        self._bytes_until_look -= coming_bytes
        if self._bytes_until_look < 0:
            await self._set_terms()

    async def _set_terms(self) -> None:
        size = self._volume.size_bytes()
        self._bytes_until_look = size // 64
        if self._file.log_bytes() > size // 32 and self._volume.free_bytes() < size // 2:  # on a small volume it could take what is left
            self._file.empty_log()
        # Unfolded entries get a quarter of the volume between them.
        streams = await self.tables.count()
        share = size // 4 // max(1, streams)
        room = self._volume.free_bytes() + self._file.log_bytes() + self._file.unused_bytes() - self._file.coming_growth()
        fold_bytes = max(_LEAST_FOLD_BYTES, min(share, MOST_FOLD_BYTES))
        culprits = await self._culprits(size, room, streams)
        is_nearly_full = crowding.is_nearly_full(size, room)
        self.tables.terms = Terms(fold_bytes, culprits, is_nearly_full, lets_folds_grow=not culprits and not is_nearly_full)

    async def _culprits(self, size: int, room: int, streams: int) -> frozenset[bytes]:
        if room > size // 100:
            await crowding.measure_if_due(self._file)
        if not crowding.is_tight(size, room - streams * crowding.LEAST_STREAM_BYTES):  # spares the look at each namespace
            return frozenset()
        namespaces = await self.tables.namespaces()
        left = room - sum(crowding.coming_size(namespace) - namespace.size_bytes for namespace in namespaces)
        return frozenset(await crowding.culprits(self._file, namespaces, size, left))

    def _has_room(self) -> bool:
        # The file cannot grow by more than its log, whose size is quicker to ask.
        if self._volume.has_room(self._file.log_bytes()) or self._volume.has_room(self._file.coming_growth()):
            return True
        with suppress(Fault):  # it may be only the log that has taken the last of it
            self._file.empty_log()
        return self._volume.has_room(self._file.coming_growth())

    async def _with_reserve(self, work: Callable[[], Awaitable[_Result]]) -> _Result:
        """Frees no more than the work needs. Whatever is filling the volume can take what is free, and after a kill it keeps that."""
        for portion in _RESERVE_PORTIONS:
            with suppress(Full), self._volume.spending_reserve(portion):
                return await work()
        with self._volume.spending_reserve():
            return await work()

    async def _shrink(self) -> None:
        with suppress(Fault):  # the volume stays full, which is reported
            await self._with_reserve(self._file.shrink)

    def _note_failure(self, fault: Fault) -> None:
        self._failure = fault
        self._unready_until = time.monotonic() + _UNREADY_SECONDS
