"""Decides for each request whether this server may touch its stream: now, after a wait, or not at all."""

import asyncio

from faults import Fault
from layout import SHARD, Key, home
from store import current

WAIT_SECONDS = 60


class Misrouted(Exception):
    """Ends a request that belongs on another shard, before it has changed anything."""

    def __init__(self, shard: int) -> None:
        self.shard = shard


class Homes:
    def __init__(self) -> None:
        # The number in force. It is 0 until it is known, and then every request waits.
        self.shards = 0
        # While this is set, requests wait for the streams that would have another home with that many shards.
        self.frozen_for: int | None = None
        # Why shards is not known, if waiting would not help.
        self.fault: Fault | None = None
        self._changed = asyncio.Event()

    def set(self, shards: int, frozen_for: int | None = None) -> None:
        self.shards, self.frozen_for, self.fault = shards, frozen_for, None
        self._changed.set()
        self._changed = asyncio.Event()

    def must_wait(self, stream_id: str) -> bool:
        return not self.shards or self.frozen_for is not None and home(stream_id, self.frozen_for) != home(stream_id, self.shards)

    def is_mine(self, stream_id: str) -> bool:
        return home(stream_id, self.shards) == SHARD

    async def admit(self, key: Key) -> bool:
        """Returns False for a request's second stream, such as a baseline, if that is on another shard."""
        request, stream_id = current.get(), key[1]
        request.stream_id = request.stream_id or stream_id
        if self.must_wait(stream_id):
            await self._wait(stream_id)
        if not self.is_mine(stream_id) and stream_id == request.stream_id:
            raise Misrouted(home(stream_id, self.shards))
        return self.is_mine(stream_id)

    async def _wait(self, stream_id: str) -> None:
        if self.fault is not None:
            raise self.fault.with_traceback(None)
        try:
            async with asyncio.timeout(WAIT_SECONDS):
                while self.must_wait(stream_id):
                    await self._changed.wait()
        except TimeoutError:
            raise Fault("this stream is being moved to another shard; try again") from None
