"""Exports a namespace's streams to Prometheus. The counts are storage's, so every server gives the same, and a restart resets none."""

import asyncio
from collections.abc import Iterator
from http import HTTPStatus

from launcher import entries
from launcher.faults import Fault
from launcher.server import histograms
from launcher.server.metrics import Metrics
from launcher.server.queries import Queries
from launcher.server.shares import Shares
from launcher.storage.model import Listed, Position, Span, Tail, namespace_and_id, span_of

_MOST_STREAMS = 10_000
_MOST_BYTES = 16 << 20
_MOST_AT_ONCE = 16
_PAGE = 500
# So much is read from storage at once.
_CHUNK_STREAMS = 32
_CHUNK_BYTES = 256 << 10


class Scrapes:
    def __init__(self, queries: Queries, metrics: Metrics) -> None:
        self._queries = queries
        self._metrics = metrics
        self._shares = Shares(_MOST_AT_ONCE)

    async def scrape(self, namespace: str, prefix: str) -> bytes:
        with self._shares.holding_one(namespace, "scrapes"):
            return histograms.family(await self._metrics_of(await self._streams_in(span_of(namespace, prefix))))

    async def _streams_in(self, span: Span) -> list[Listed]:
        streams: list[Listed] = []
        async for page in self._queries.pages(span, _PAGE):
            streams += page
            if len(streams) > _MOST_STREAMS:
                raise _too_large(f"{_MOST_STREAMS} streams")
        return streams

    async def _metrics_of(self, streams: list[Listed]) -> bytearray:
        """Storage reads the next chunk while we work on this one."""
        metrics = bytearray()
        fetched: list[tuple[Position, Tail]] = []
        for chunk in _chunks_of(streams):
            tails, _ = await asyncio.gather(self._queries.read(chunk), self._append(metrics, fetched))
            fetched = list(zip(chunk, tails, strict=True))
        await self._append(metrics, fetched)
        return metrics

    async def _append(self, metrics: bytearray, fetched: list[tuple[Position, Tail]]) -> None:
        for position, tail in fetched:
            await asyncio.sleep(0)
            if not tail.entries:  # it has just been deleted
                continue
            try:
                metrics += histograms.metric(*namespace_and_id(position.name), entries.latency_bins(tail.entries))
            except entries.Damaged:
                self._metrics.damaged_reads.inc()
        if len(metrics) > _MOST_BYTES:
            raise _too_large(f"{_MOST_BYTES >> 20} MiB")


def _chunks_of(streams: list[Listed]) -> Iterator[list[Position]]:
    chunk: list[Position] = []
    size = 0
    for stream in streams:
        chunk.append(Position(stream.name))
        size += stream.size_bytes
        if len(chunk) == _CHUNK_STREAMS or size >= _CHUNK_BYTES or stream is streams[-1]:
            yield chunk
            chunk = []
            size = 0


def _too_large(limit: str) -> Fault:
    return Fault(f"a scrape may have {limit}; choose fewer streams with ?prefix=", HTTPStatus.UNPROCESSABLE_ENTITY)
