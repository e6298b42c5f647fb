"""Runs on shard 0, and takes all shards through a move. Whatever fails before the decision gives the move up, and the mover asks again."""

import asyncio
import uuid
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress

import peers
from faults import Fault, Unwritable
from peers import Json
from shard import Shard

# Room for the write-ahead log, beside the rows.
MARGIN = 10 << 20


async def ask(shards: Iterable[int], operation: str, patience: float, /, **arguments: object) -> list[Json]:
    """Waits for every shard, even if one fails, so that no call outlasts its move."""
    answers = await asyncio.gather(*(peers.call(shard, operation, patience, **arguments) for shard in shards), return_exceptions=True)
    for answer in answers:
        if isinstance(answer, BaseException):
            raise answer
    return [answer for answer in answers if isinstance(answer, dict)]


class Coordinator:
    def __init__(self, own: Shard) -> None:
        self._own = own
        self._wanted = self._attempted = 0
        self._moving: asyncio.Task[None] | None = None
        self._lock = asyncio.Lock()

    async def reshard(self, to: int, pods: int, needed: int) -> Json:
        """Starts a move if there are not `to` shards. It is done once there are, and the first `needed` of the `pods` servers have only their own rows."""
        async with self._lock:
            self._wanted = to
            if (moving := self._moving) is not None:
                if not moving.done():
                    return {"done": False}
                self._moving = None
                if (failure := moving.exception()) and self._attempted == to:  # the failure of a cancelled move is of no interest
                    raise failure
            shards = self._own.shards
            needed = max(shards, to, needed)
            states = await ask(range(needed), "describe", 5)
            for state in states:
                if state["obstacle"]:
                    raise Fault(f"shard {state['shard']}: {state['obstacle']}")
            if not all(state["idle"] for state in states) or shards != self._own.shards:
                return {"done": False}
            for shard in range(needed, pods):
                with suppress(Fault):  # a move may have been cancelled because this one is down
                    states += await ask([shard], "describe", 5)
            check_agreement(shards, states)
            if shards != to:
                self._moving, self._attempted = asyncio.create_task(self._move(shards, to)), to
            return {"done": shards == to}

    async def _move(self, shards: int, to: int) -> None:
        move, everyone = uuid.uuid4().hex, range(max(shards, to))
        self._own.leading = move
        try:
            restored_from = self._own.database.state().get("restored_from")
            check_room(await ask(everyone, "begin", 600, move=move, shards=shards, to=to, restored_from=restored_from))
            copying = list(range(shards))
            while copying and self._wanted == to:
                copying = [shard for shard, answer in zip(copying, await ask(copying, "copy", 120, move=move), strict=True) if not answer["done"]]
            # The bulk goes to the bucket before any request has to wait for that.
            await ask(everyone, "await_upload", 30, move=move)
            if self._wanted != to:
                return
            await ask(everyone, "freeze", 20, move=move)
            await ask(everyone, "await_upload", 30, move=move)
            await self._decide(move)
        finally:
            self._own.leading = None

    async def _decide(self, move: str) -> None:
        while True:
            try:
                return self._own.decide(move)
            except Unwritable as fault:
                # After any other failure the decision may be on the disk all the same, so it cannot be taken back.
                if fault.status == 507:
                    raise
                await asyncio.sleep(1)


def check_agreement(shards: int, states: list[Json]) -> None:
    """Going on could delete the streams of a shard that shard 0 does not know of, or retire it."""
    for state in states:
        is_in_use = state["shard"] < shards or state["shard"] < state["shards"] and state["has_rows"]
        if is_in_use and state["idle"] and state["shards"] != shards:
            raise Fault(
                f"the file of shard {state['shard']} is for {state['shards']} shards, and that of shard 0 for {shards}; "
                "one of the two claims is a new one, or from another time (docs/data.md#if-a-move-fails)", 409,
            )


def check_room(surveys: list[Json]) -> None:
    needed: Counter[int] = Counter()
    for survey in surveys:
        needed.update({int(shard): size for shard, size in survey["sends"].items()})
    for shard, size in sorted(needed.items()):
        if size + MARGIN > (room := surveys[shard]["room"]):
            mebibytes = ((size + MARGIN) >> 20) + 1
            raise Fault(f"shard {shard} needs {mebibytes} MiB for its new streams, and has {room >> 20} MiB free; raise spec.storage.volume.size", 507)
