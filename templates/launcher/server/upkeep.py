"""What a server does besides answering: it folds streams, lets them expire, and keeps in touch with storage.

Folding puts one state in the place of a stream's entries. That bounds the room that the stream takes, and the time of a first read.
"""

import asyncio
import itertools
import time
from contextlib import suppress

from launcher import entries
from launcher.faults import Fault
from launcher.server.access import Tokens
from launcher.server.batches import new_deadline
from launcher.server.metrics import Metrics
from launcher.server.reads import Reads
from launcher.server.retention import Retention
from launcher.storage.connection import Connection, Route
from launcher.storage.model import Span

_ROUND_SECONDS = 2
# Each round looks at so many streams, and folds those with an entry that is this old. Entries have uniques in clear, and a state does not.
_SWEEP_STREAMS = 100
_SWEEP_AGE_SECONDS = 3600
_MOST_SWEEP_PAGES = 20
# The entries of many streams share a page, so folds that are saved together change fewer pages.
_FOLDS_AT_ONCE = 32
_GATHER_SECONDS = 5
# Requests wait while so many streams are replayed.
_READS_AT_ONCE = 8


class Upkeep:
    def __init__(self, route: Route, reads: Reads, metrics: Metrics, tokens: Tokens, retention_seconds: int) -> None:
        self._connection = Connection(route)
        self._reads = reads
        self._metrics = metrics
        self._tokens = tokens
        self._retention = Retention(self._connection, metrics, retention_seconds)
        self._unswept = Span()
        self._due: dict[bytes, None] = {}  # a set that keeps its order
        self._is_urgent = asyncio.Event()

    def fold_soon(self, names: list[bytes]) -> None:
        for name in names:
            if name in self._due or len(self._due) >= _FOLDS_AT_ONCE:
                self._is_urgent.set()
            self._due[name] = None

    async def run_folds(self) -> None:
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._is_urgent.wait(), _GATHER_SECONDS)
            names = list(itertools.islice(self._due, _FOLDS_AT_ONCE))
            with suppress(Fault):  # nothing is lost, and they come due again
                await self._fold(names)
            for name in names:
                del self._due[name]
            if len(self._due) < _FOLDS_AT_ONCE:
                self._is_urgent.clear()

    async def run_rounds(self) -> None:
        while True:
            for chore in (self._keep_in_touch, self._share_teams, self._retention.keep_time, self._sweep):
                with suppress(Fault):  # these reach the status by other ways
                    await chore()
            await asyncio.sleep(_ROUND_SECONDS)

    async def _keep_in_touch(self) -> None:
        await self._connection.keep_in_touch()
        self._metrics.note_usage(await self._connection.usage())

    async def _share_teams(self) -> None:
        await self._tokens.share_teams(self._connection)

    async def _sweep(self) -> None:
        """Goes on to the next page at once while streams are expiring."""
        for _ in range(_MOST_SWEEP_PAGES):
            page = await self._connection.page(self._unswept, _SWEEP_STREAMS)
            self._unswept = Span().after(page[-1].name) if len(page) == _SWEEP_STREAMS else Span()
            self.fold_soon([stream.name for stream in page if 0 < stream.unfolded_since < time.time() - _SWEEP_AGE_SECONDS])
            if not await self._retention.expire(page):
                return

    async def _fold(self, names: list[bytes]) -> None:
        folds = []
        for first in range(0, len(names), _READS_AT_ONCE):
            found = await asyncio.gather(*(self._reads.read(name, new_deadline()) for name in names[first : first + _READS_AT_ONCE]))
            folds += [(stream.position, entries.of_state(stream.sketch.to_dict())) for stream, _ in found if stream is not None]
        if folds:
            await self._connection.fold(folds)
