"""Stands in for the server's registry, from which every handler gets its streams."""

import hashlib
from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from http import HTTPStatus

from launcher import entries
from launcher.faults import Fault
from launcher.makers import Sketch
from launcher.server.access import Access
from launcher.server.batches import new_deadline
from launcher.server.reads import Reads
from launcher.server.writes import Writes
from launcher.storage.model import Addition, Change, Key, name_of, namespace_of

# The route events allows no longer one. The route merge would, but PostgreSQL's index could not hold it.
_MOST_NAME_BYTES = 2048


class Draft:
    """What a handler gets to write to. It only notes the calls, so a request that fails halfway leaves nothing."""

    def __init__(self, name: bytes) -> None:
        self.name = name
        self._latencies: list[float] = []
        self._uniques: list[str] = []
        self._events: dict[str, int] = {}
        self._merged: Addition | None = None

    def add_batch(self, values: Sequence[float]) -> None:
        self._latencies += values

    def add_unique(self, item: str) -> None:
        self._uniques.append(item)

    def add_event(self, name: str, count: int) -> None:
        self._events[name] = self._events.get(name, 0) + count

    def merge(self, other: Sketch) -> None:
        self._merged = entries.of_sketches([other])

    def is_empty(self) -> bool:
        return not (self._latencies or self._uniques or self._events or self._merged)

    def finish(self) -> Addition:
        return self._merged or entries.of_events(self._latencies, self._uniques, self._events)


@dataclass(slots=True)
class Request:
    access: Access
    is_deletion: bool = False
    is_endless: bool = False
    idempotency_key: bytes = b""
    draft: Draft | None = None
    _deadline: float = 0

    def deadline(self) -> float:
        """All of a request's waits share one, which begins with the first."""
        if self.is_endless or not self._deadline:
            self._deadline = new_deadline()
        return self._deadline

    def key_for(self, name: bytes, body: list[bytes]) -> Key | None:
        """The digests are a stored format. A deletion has no body, and every write has one."""
        if not self.idempotency_key:
            return None
        return Key(_digest_of(namespace_of(name), self.idempotency_key)[:16], _digest_of(name, b"".join(body))[:8])


current: ContextVar[Request] = ContextVar("request")


class Registry:
    # The handler of events looks at storage and peek for the stream's total. Our own storage checks that instead.
    storage = None

    def __init__(self, reads: Reads, writes: Writes) -> None:
        self._reads = reads
        self._writes = writes

    def peek(self, namespace: str, stream_id: str) -> None:
        return None

    async def get(self, namespace: str, stream_id: str) -> Sketch | None:
        name = _permitted_name(namespace, stream_id)
        # That handler asks whether there is a stream, and then deletes it. One step does both, and also works on a damaged one.
        request = current.get()
        if request.is_deletion:
            deletion = Change(name, None, [], request.key_for(name, []))
            return object() if await self._writes.delete(deletion, request.deadline()) else None
        return await self._read(name)

    async def delete(self, namespace: str, stream_id: str) -> None:
        """get has done it."""

    async def get_or_create(self, namespace: str, stream_id: str) -> Draft:
        name = _permitted_name(namespace, stream_id)
        if len(name) > _MOST_NAME_BYTES:
            raise Fault("Stream ID too long", HTTPStatus.UNPROCESSABLE_ENTITY)
        if name in self._reads.damaged:  # nobody could read these events, unless the stream has been replaced
            await self._read(name)
        draft = Draft(name)
        current.get().draft = draft
        return draft

    async def _read(self, name: bytes) -> Sketch | None:
        stream, damage = await self._reads.read(name, current.get().deadline())
        if damage:
            raise Fault(damage, HTTPStatus.INTERNAL_SERVER_ERROR)
        return stream and stream.sketch


def _permitted_name(namespace: str, stream_id: str) -> bytes:
    current.get().access.check(namespace)
    return name_of(namespace, stream_id)


def _digest_of(name: bytes, content: bytes) -> bytes:
    return hashlib.sha256(b"%d:%b%b" % (len(name), name, content)).digest()
