"""Commits changes, and says truthfully what became of each."""

import time
from collections.abc import Callable
from http import HTTPStatus
from typing import NamedTuple

from launcher.faults import Fault
from launcher.server.batches import Batches, WaitingRoom
from launcher.server.metrics import Metrics
from launcher.server.notices import Notices
from launcher.storage.connection import Connection, Route
from launcher.storage.heads import MOST_BINS
from launcher.storage.model import Addition, Change, Key, Outcome, namespace_and_id

PLACES = 256
# A deletion may change a page for each of a stream's entries. On a full volume, a batch of them must fit in the store's reserve.
DELETION_PLACES = 32
# The status names a namespace for so long after its last refusal.
_NOTICE_SECONDS = 600

_REFUSALS = {
    Outcome.TOO_MANY_BINS: (f"the stream's latencies would occupy more than {MOST_BINS} bins", HTTPStatus.UNPROCESSABLE_ENTITY),
    Outcome.TOO_MANY_EVENTS: ("the stream would have more than 2^63 - 1 events", HTTPStatus.UNPROCESSABLE_ENTITY),
    Outcome.KEY_REUSED: ("this Idempotency-Key has been used for another stream or body", HTTPStatus.UNPROCESSABLE_ENTITY),
    Outcome.NO_ROOM: ("cannot save: the disk is full", HTTPStatus.INSUFFICIENT_STORAGE),
}
# For each of a namespace's limits: the field of the spec that would lift it, and what is refused.
_LIMITS = {
    Outcome.TOO_MANY_STREAMS: ("spec.maxStreamsPerNamespace", "new streams, since it has as many as maxStreamsPerNamespace allows"),
    Outcome.CROWDING: ("spec.storage", "new streams, since it is filling the disk"),
    Outcome.CROWDING_THE_LAST: ("spec.storage", "all writes, since it is filling the disk, and little is left"),
}


class Write(NamedTuple):
    name: bytes
    addition: Addition
    key: Key | None = None


class Writes:
    """Each method returns once its change would survive a power cut, or raises a Fault."""

    def __init__(
        self, route: Route, room: WaitingRoom, metrics: Metrics, notices: Notices, fold_soon: Callable[[list[bytes]], None], most_streams: int
    ) -> None:
        self._metrics = metrics
        self._notices = notices
        self._fold_soon = fold_soon
        self._most_streams = most_streams
        self._batches: Batches[Change, Outcome] = Batches(route, room, self._commit, PLACES)
        self.run = self._batches.run

    async def add(self, write: Write, deadline: float) -> None:
        name, addition, key = write
        change = Change(name, addition, [], key, self._most_streams)
        size = len(name) + len(addition.entry) + len(addition.positive_bins) + len(addition.negative_bins)
        if await self._batches.submit(change, size, deadline) is Outcome.DONE:
            self._metrics.events.inc(addition.events)

    async def delete(self, change: Change, deadline: float, places: int = DELETION_PLACES) -> bool:
        """Returns False if there was no such stream."""
        return await self._batches.submit(change, len(change.name), deadline, places) in (Outcome.DONE, Outcome.REPEATED)

    async def _commit(self, connection: Connection, changes: list[Change]) -> list[Outcome | Fault]:
        started = time.monotonic()
        try:
            outcomes, due = await connection.commit(changes)
        except Fault:
            self._metrics.count_commit_failure()
            raise
        self._metrics.commit_seconds.observe(time.monotonic() - started)
        if Outcome.NO_ROOM in outcomes:
            self._metrics.count_commit_failure()
        self._fold_soon(due)
        return [self._answer_for(change, outcome) for change, outcome in zip(changes, outcomes, strict=True)]

    def _answer_for(self, change: Change, outcome: Outcome) -> Outcome | Fault:
        if outcome in _REFUSALS:
            return Fault(*_REFUSALS[outcome])
        if outcome not in _LIMITS:
            return outcome
        field, refused = _LIMITS[outcome]
        namespace, _ = namespace_and_id(change.name)
        refusal = f"the namespace {namespace[:64]!r} is refused {refused}"
        self._metrics.refused_writes.labels(cause=outcome.value).inc()
        self._notices.post(refusal, f"{field}: {refusal}", _NOTICE_SECONDS)
        return Fault(refusal, HTTPStatus.INSUFFICIENT_STORAGE)
