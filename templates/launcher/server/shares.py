"""Divides something that a server has little of among its clients."""

from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from http import HTTPStatus

from starlette.types import Scope

from launcher.faults import Fault
from launcher.server.access import Access


def client_of(scope: Scope, access: Access) -> Hashable:
    """A team is one client, however many pods it has. Others are told apart by their address."""
    return access.namespaces or (scope.get("client") or [""])[0]


class Shares:
    """No client may hold more than is left for the others. So the first gets up to half, the next a quarter, and some is always left."""

    def __init__(self, total: int) -> None:
        self._left = total
        self._held: Counter[Hashable] = Counter()

    @contextmanager
    def holding_one(self, client: Hashable, what: str) -> Iterator[None]:
        if not self.take(client, 1):
            raise Fault(f"this client has too many {what} under way on this server; try again", HTTPStatus.TOO_MANY_REQUESTS)
        try:
            yield
        finally:
            self.give_back(client, 1)

    def take(self, client: Hashable, amount: int) -> bool:
        if self._held[client] + amount > self._left - amount:
            return False
        self._held[client] += amount
        self._left -= amount
        return True

    def give_back(self, client: Hashable, amount: int) -> None:
        self._held[client] -= amount
        self._left += amount
        if not self._held[client]:
            del self._held[client]
