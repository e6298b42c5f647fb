"""Commits changes, and says truthfully what became of each."""

import time
from collections.abc import Callable
from http import HTTPStatus

from launcher.faults import Fault
from launcher.server.batches import Batches, WaitingRoom
from launcher.server.metrics import Metrics
from launcher.storage.connection import Connection, Route
from launcher.storage.model import Addition, Change, Outcome
from launcher.storage.tables import MOST_BINS

_PLACES = 256
# A deletion may change a page for each of a stream's entries. On a full volume, a batch of them must fit in the store's reserve.
_DELETION_PLACES = 32

_REFUSALS = {
    Outcome.TOO_MANY_BINS: (f"the stream's latencies would occupy more than {MOST_BINS} bins", HTTPStatus.UNPROCESSABLE_ENTITY),
    Outcome.TOO_MANY_EVENTS: ("the stream would have more than 2^63 - 1 events", HTTPStatus.UNPROCESSABLE_ENTITY),
    Outcome.NO_ROOM: ("cannot save: the disk is full", HTTPStatus.INSUFFICIENT_STORAGE),
}


class Writes:
    """Each method returns once its change would survive a power cut, or raises a Fault."""

    def __init__(self, route: Route, room: WaitingRoom, metrics: Metrics, fold_soon: Callable[[list[bytes]], None]) -> None:
        self._metrics = metrics
        self._fold_soon = fold_soon
        self._batches: Batches[Change, Outcome] = Batches(route, room, self._commit, _PLACES)
        self.run = self._batches.run

    async def add(self, name: bytes, addition: Addition, deadline: float) -> None:
        size = len(name) + len(addition.entry) + len(addition.positive_bins) + len(addition.negative_bins)
        await self._batches.submit(Change(name, addition, []), size, deadline)
        self._metrics.events.inc(addition.events)

    async def delete(self, name: bytes, deadline: float) -> bool:
        """Returns False if there was no such stream."""
        return await self._batches.submit(Change(name, None, []), len(name), deadline, _DELETION_PLACES) is Outcome.DONE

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
        return [Fault(*_REFUSALS[outcome]) if outcome in _REFUSALS else outcome for outcome in outcomes]
