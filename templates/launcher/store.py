"""The server's storage: commits each changed stream before its request is answered.

Everything here runs on the server's event loop, and only settle yields to it. So no handler sees half
a step, and no lock is needed. Nor does anything ever wait for the server's own lock, which it holds
while it calls us. Requests that arrive during one commit share the next.
"""

import asyncio
import os
import time
import uuid
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field

from database import CLUSTER_UID, Database
from faults import DamagedRow, Fault, Unwritable
from freshness import vouch_for_file
from layout import Key
from makers import Server, Stream
from pydantic_core import from_json, to_json  # several times as fast as json, and part of every server

# With less room than this, the server counts as unable to save, although a small write may still fit.
MIN_FREE_BYTES = 1 << 20
# After a failed commit the server stays unready for long enough that the status shows it, even if smaller writes succeed.
UNREADY_SECONDS = 20


@dataclass
class Change:
    """A stream that differs from its row. Every request that has a part in it gets the same outcome."""

    key: Key
    stream: Stream
    settled: bool = False
    fault: Fault | None = None


@dataclass
class Loaded:
    key: Key
    version: int
    stream: Stream | None


@dataclass
class Request:
    """What a request has done so far."""

    deletes: bool
    stream_id: str = ""  # the first that it has asked for, which is the one that it was routed by
    changes: list[Change] = field(default_factory=list)
    # The server loads a stream twice for a write, and the second time can be spared.
    loaded: Loaded | None = None


current: ContextVar[Request] = ContextVar("request")


def encode(stream: Stream) -> bytes:
    return zlib.compress(to_json(stream.to_dict()), 1)


class Store:
    def __init__(self, database: Database, server: Server) -> None:
        self.database, self._server, self.forget = database, server, server.forget
        self.on_commit: Callable[[float, Fault | None], None] = lambda seconds, fault: None
        self.on_damaged_row: Callable[[], None] = lambda: None
        # fault stays until healthcheck has written to the file. Opening it proves nothing: SQLite falls back on reading.
        self.fault: Unwritable | None = Unwritable("it has not been tried yet", full=False)
        self._unready_until = 0.0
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
                        self.database.add_origins(change.key, [f"stream:{int(time.time())}:{uuid.uuid4().hex[:16]}"])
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
            self.fault, self._unready_until = fault, time.monotonic() + UNREADY_SECONDS
            self.on_commit(time.monotonic() - started, fault)
            # If only the sync failed, the transaction is in the log, and would count after a restart. The next one overwrites it.
            with suppress(Unwritable), self.database.transaction():
                self.database.set_state(checked=time.time())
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
        if (loaded := request.loaded) is not None and loaded.key == key and loaded.version == self._version:
            return loaded.stream
        payload = self.database.payload(key)
        try:
            stream = None if payload is None else self.decode(key, payload)
        except DamagedRow:
            # The server loads a stream before it deletes it, so it could never delete this one. Do that for it.
            if request.deletes:
                await self.delete(namespace, stream_id)
                raise Deleted from None
            raise
        request.loaded = Loaded(key, self._version, stream)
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
            self.database.check_file()
            vouch_for_file(True)
            if volume.f_flag & os.ST_RDONLY:
                raise Unwritable("it is mounted read-only", full=False)
            if (free := volume.f_bavail * volume.f_frsize) < MIN_FREE_BYTES:
                raise Unwritable(f"it is full, with {free} bytes left", full=True)
            if self.fault is not None and time.monotonic() >= self._unready_until:
                with self.database.transaction():
                    self.database.mark_unknown_origins()
                    self.database.set_state(checked=time.time(), cluster_uid=CLUSTER_UID or None)
                self.fault = None
        except Unwritable as fault:
            self.fault = fault
        return self.fault is None

    async def close(self) -> None:
        self.database.close()


class Deleted(Exception):
    """Ends a DELETE early, with success."""
