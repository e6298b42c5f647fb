"""Lets requests wait for storage together. Those that arrive during one call share the next."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from http import HTTPStatus
from typing import Generic, TypeVar

from launcher.faults import PERHAPS_COUNTED, Fault
from launcher.storage.connection import Connection, Route

WAIT_SECONDS = 60
# A request with less time left is not sent, since its batch would end in doubt.
_ANSWER_SECONDS = 2
# A batch is given up at its first deadline, so one that is much later waits for the next.
_MOST_SPREAD_SECONDS = 2
_ENOUGH_ITEMS = 16
# The turns of the event loop in which a request gets from its socket into the queue.
_TURNS_TO_ARRIVE = 4
# Those in which a client that has just had its answer is back. A lone request does not wait for that.
_TURNS_TO_COME_BACK = 12
MOST_WAITING = 1000
MOST_WAITING_BYTES = 32 << 20

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def new_deadline() -> float:
    return time.monotonic() + WAIT_SECONDS


class WaitingRoom:
    """Bounds what a server holds while storage is away."""

    def __init__(self) -> None:
        self.requests = 0
        self._bytes = 0

    def enter(self, size: int) -> None:
        if self.requests >= MOST_WAITING or self._bytes + size > MOST_WAITING_BYTES:
            raise Fault("too many requests are waiting for storage; try again", HTTPStatus.SERVICE_UNAVAILABLE)
        self.requests += 1
        self._bytes += size

    def leave(self, size: int) -> None:
        self.requests -= 1
        self._bytes -= size


@dataclass(slots=True, eq=False)
class _Waiter(Generic[_Item, _Result]):
    item: _Item
    size: int
    places: int
    deadline: float
    answer: asyncio.Future[_Result | Fault]


class Batches(Generic[_Item, _Result]):
    """Has one batch under way at a time, on a connection of its own."""

    _MOST_BYTES = 4 << 20

    def __init__(
        self,
        route: Route,
        room: WaitingRoom,
        send: Callable[[Connection, list[_Item]], Awaitable[Sequence[_Result | Fault]]],
        most_places: int,
    ) -> None:
        self._route = route
        self._room = room
        self._send = send
        self._most_places = most_places
        self._unsent: dict[_Waiter[_Item, _Result], None] = {}  # a set that keeps its order
        self._has_unsent = asyncio.Event()

    async def submit(self, item: _Item, size: int, deadline: float, places: int = 1) -> _Result:
        """The item takes so many of a batch's places."""
        self._room.enter(size)
        loop = asyncio.get_running_loop()
        waiter: _Waiter[_Item, _Result] = _Waiter(item, size, places, deadline, loop.create_future())
        self._unsent[waiter] = None
        self._has_unsent.set()
        timer = loop.call_later(deadline - _ANSWER_SECONDS - time.monotonic(), self._give_up_if_unsent, waiter)
        try:
            answer = await waiter.answer
        finally:
            timer.cancel()
            self._unsent.pop(waiter, None)  # it is still there if the request was cancelled
            self._room.leave(size)
        if isinstance(answer, Fault):
            raise Fault(str(answer), answer.status)  # its own, since a whole batch may share the answer
        return answer

    async def run(self) -> None:
        connection = Connection(self._route)
        while True:
            await connection.await_open()  # also with nothing to send, so that the route knows whether a problem has passed
            await self._has_unsent.wait()
            await self._gather()
            # Until there is a connection nothing is taken, so that a write which times out has surely not counted.
            await connection.await_open()
            batch = self._take()
            if not batch:
                continue
            answers = await self._answers_for(batch, connection)
            for waiter, answer in zip(batch, answers, strict=True):
                if not waiter.answer.done():
                    waiter.answer.set_result(answer)

    async def _gather(self) -> None:
        """Lets in the requests that are on their way. A call costs the store far more than an item does."""
        gathered = 0
        while gathered < len(self._unsent) < _ENOUGH_ITEMS:
            gathered = len(self._unsent)
            for _ in range(_TURNS_TO_ARRIVE if gathered == 1 else _TURNS_TO_COME_BACK):
                await asyncio.sleep(0)

    async def _answers_for(self, batch: list[_Waiter[_Item, _Result]], connection: Connection) -> Sequence[_Result | Fault]:
        """A batch is given up whole. Sent after a client has had its 504, a change could undo what that client did next."""
        deadline = min(waiter.deadline for waiter in batch)
        try:
            async with asyncio.timeout(deadline - time.monotonic()):
                return await self._send(connection, [waiter.item for waiter in batch])
        except TimeoutError:
            return [self._timed_out(PERHAPS_COUNTED if connection.is_in_doubt else HTTPStatus.SERVICE_UNAVAILABLE)] * len(batch)
        except Fault as fault:
            return [fault] * len(batch)

    def _take(self) -> list[_Waiter[_Item, _Result]]:
        batch: list[_Waiter[_Item, _Result]] = []
        size = places = 0
        for waiter in self._unsent:
            if batch and abs(waiter.deadline - batch[0].deadline) > _MOST_SPREAD_SECONDS:
                break
            batch.append(waiter)
            size += waiter.size
            places += waiter.places
            if places >= self._most_places or size >= self._MOST_BYTES:
                break
        for waiter in batch:
            del self._unsent[waiter]
        if not self._unsent:
            self._has_unsent.clear()
        return batch

    def _give_up_if_unsent(self, waiter: _Waiter[_Item, _Result]) -> None:
        if waiter in self._unsent and not waiter.answer.done():
            del self._unsent[waiter]
            waiter.answer.set_result(self._timed_out(HTTPStatus.SERVICE_UNAVAILABLE))

    def _timed_out(self, status: int) -> Fault:
        return Fault(f"gave up after a wait of up to {WAIT_SECONDS} s: {self._route.why_no_answer()}", status)
