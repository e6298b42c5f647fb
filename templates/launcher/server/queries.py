"""Asks storage for many streams at once. It has a connection of its own, so reads and writes do not queue behind it."""

from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, TypeVar

from launcher.server.batches import Batches, WaitingRoom, new_deadline
from launcher.storage.connection import Connection, Route
from launcher.storage.model import Listed, Namespace, Position, Span, Tail

_Result = TypeVar("_Result")
_Query = Callable[[Connection], Awaitable[Any]]


class Queries:
    def __init__(self, route: Route, room: WaitingRoom) -> None:
        self._batches: Batches[_Query, Any] = Batches(route, room, _send, most_places=1)
        self.run = self._batches.run

    async def namespaces(self) -> list[Namespace]:
        return await self._ask(Connection.namespaces)

    async def page(self, span: Span, limit: int) -> list[Listed]:
        return await self._ask(lambda connection: connection.page(span, limit))

    async def pages(self, span: Span, limit: int) -> AsyncIterator[list[Listed]]:
        """Goes through the names once, so it ends even if streams keep coming."""
        while page := await self.page(span, limit):
            yield page
            span = span.after(page[-1].name)

    async def read(self, positions: list[Position]) -> list[Tail]:
        return await self._ask(lambda connection: connection.read(positions))

    async def _ask(self, query: Callable[[Connection], Awaitable[_Result]]) -> _Result:
        result: _Result = await self._batches.submit(query, 0, new_deadline())
        return result


async def _send(connection: Connection, queries: list[_Query]) -> list[Any]:
    return [await query(connection) for query in queries]
