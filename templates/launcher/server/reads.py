"""Reads streams. A cache saves replaying what a server has seen before, but each read asks storage what has come since."""

from collections import OrderedDict
from typing import NamedTuple

from launcher import entries
from launcher.faults import Fault
from launcher.makers import Sketch
from launcher.server.batches import Batches, WaitingRoom
from launcher.server.metrics import Metrics
from launcher.storage.connection import Connection, Route
from launcher.storage.model import Position, Tail, namespace_and_id

_STREAM_BYTES = 130 << 10
# The server itself, and the requests that may be waiting.
_OTHER_BYTES = 96 << 20


def cache_size(max_streams: int, memory_limit_bytes: int) -> int:
    """The makers' server turns unready at 90% of its limit, so the cache stays well below that. A limit of 0 is none."""
    if not memory_limit_bytes:
        return max_streams
    fitting = (memory_limit_bytes * 8 // 10 - _OTHER_BYTES) // _STREAM_BYTES
    return min(max_streams, max(16, fitting))


class Stream:
    """A later read may add to the sketch. It moves the position in the same step, so the two always agree."""

    __slots__ = ("position", "sketch")

    def __init__(self, position: Position, sketch: Sketch) -> None:
        self.position = position
        self.sketch = sketch


class Read(NamedTuple):
    stream: Stream | None
    # Why the stream cannot be read, or "".
    damage: str = ""


class Reads:
    def __init__(self, route: Route, room: WaitingRoom, metrics: Metrics, most_cached: int) -> None:
        self._metrics = metrics
        self._most_cached = most_cached
        self._cache: OrderedDict[bytes, Stream] = OrderedDict()
        self._batches: Batches[bytes, Read] = Batches(route, room, self._fetch, 32)
        self.run = self._batches.run
        # The streams whose last read, or last fold, met damage.
        self.damaged: set[bytes] = set()

    def count_cached(self) -> int:
        return len(self._cache)

    async def read(self, name: bytes, deadline: float) -> Read:
        """Has every write that was accepted before the call, on any server."""
        return await self._batches.submit(name, len(name), deadline)

    async def _fetch(self, connection: Connection, names: list[bytes]) -> list[Read | Fault]:
        """Only this changes the cache, and it never runs twice at once. So no entry is replayed twice."""
        known = {name: self._cache.get(name) for name in names}
        tails = await connection.read([stream.position if stream else Position(name) for name, stream in known.items()])
        found = {name: self._catch_up(name, stream, tail) for (name, stream), tail in zip(known.items(), tails, strict=True)}
        while len(self._cache) > self._most_cached:
            self._cache.popitem(last=False)
            self._metrics.evictions.inc()
        return [found[name] for name in names]

    def _catch_up(self, name: bytes, stream: Stream | None, tail: Tail) -> Read:
        self._cache.pop(name, None)
        self.damaged.discard(name)
        if stream is None or tail.is_whole:
            stream = Stream(Position(name), None)
        try:
            stream.sketch = entries.replay(tail.entries, stream.sketch)
        except entries.Damaged as cause:
            stream.position = Position(name)  # it has a part of the tail, and must not be folded
            self.damaged.add(name)
            self._metrics.damaged_reads.inc()
            namespace, stream_id = namespace_and_id(name)
            return Read(None, f"the saved stream {stream_id!r} in namespace {namespace!r} is damaged ({cause}); delete it, then restore it from a backup")
        if stream.sketch is None:
            return Read(None)
        stream.position = Position(name, tail.version, tail.stamp)
        self._cache[name] = stream
        return Read(stream)
