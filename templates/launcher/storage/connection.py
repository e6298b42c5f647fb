"""Calls storage, whether that is the store or a database.

An operation that comes twice counts once, so each is sent until it has an answer, or is cancelled.
"""

import asyncio
import sys
import time
import uuid
from collections.abc import Awaitable, Callable
from http import HTTPStatus
from typing import NamedTuple, Protocol, TypeVar

from launcher.faults import PERHAPS_COUNTED, Fault
from launcher.storage.model import Change, Committed, Exported, Listed, Namespace, Position, Span, Tail, Usage

_Result = TypeVar("_Result")


class Unavailable(Exception):
    """Storage cannot do the call now, so it is sent again. The status is for the readiness probe."""

    def __init__(self, cause: str, status: int = HTTPStatus.FAILED_DEPENDENCY) -> None:
        super().__init__(cause)
        self.status = status


class Session(Protocol):
    """One open connection. tables.py says what the operations do. Each raises Unavailable, or a Fault that is final."""

    async def commit(self, writer: str, batch: int, changes: list[Change], is_repeat: bool) -> Committed: ...
    async def read(self, positions: list[Position]) -> list[Tail]: ...
    async def fold(self, folds: list[tuple[Position, bytes]]) -> None: ...
    async def page(self, span: Span, limit: int) -> list[Listed]: ...
    async def namespaces(self) -> list[Namespace]: ...
    async def keep_time(self, seen_uptime: int, seconds: int) -> int: ...
    async def share_teams(self, digests: str) -> str: ...
    async def export(self, names: list[bytes]) -> list[Exported | None]: ...
    async def usage(self) -> Usage: ...
    async def keep_in_touch(self) -> None: ...
    def is_closed(self) -> bool: ...
    def close(self) -> None: ...

    def may_have_committed(self) -> bool:
        """Says how far a commit got before it failed, or was cancelled."""


class Storage(Protocol):
    name: str
    retry_seconds: float

    async def open(self) -> Session: ...


class Problem(NamedTuple):
    message: str
    status: int
    # From time.monotonic.
    since: float


class Route:
    """The way to storage, and how well it works. All of a program's connections share it."""

    def __init__(self, storage: Storage) -> None:
        self.storage = storage
        self.has_worked = False
        # One connection may fail while the others work, as after a change of the password.
        self._problems: dict[object, Problem] = {}

    def problem(self) -> Problem | None:
        """Returns the one that has lasted longest."""
        return next(iter(self._problems.values()), None)

    def why_no_answer(self) -> str:
        problem = self.problem()
        return problem.message if problem else f"{self.storage.name} has not answered"

    def note_failure(self, connection: object, failure: Unavailable) -> None:
        message = f"{self.storage.name} {failure}"
        if all(problem.message != message for problem in self._problems.values()):
            print(message, file=sys.stderr)
        earlier = self._problems.get(connection)
        self._problems[connection] = Problem(message, failure.status, earlier.since if earlier else time.monotonic())

    def note_success(self, connection: object) -> None:
        self.has_worked = True
        if self._problems.pop(connection, None) and not self._problems:
            print(f"{self.storage.name} answers again", file=sys.stderr)


class Connection:
    """Makes one call at a time."""

    def __init__(self, route: Route) -> None:
        self._route = route
        self._session: Session | None = None
        self._turn = asyncio.Lock()
        self._writer_id = uuid.uuid4().hex
        self._batches = 0
        # Whether the last commit may have counted, though it had no answer.
        self.is_in_doubt = False

    async def await_open(self) -> None:
        async with self._turn:
            await self._open()
            self._route.note_success(self)

    async def commit(self, changes: list[Change]) -> Committed:
        self._batches += 1
        self.is_in_doubt = False
        return await self._call(lambda session: self._try_commit(session, changes))

    async def read(self, positions: list[Position]) -> list[Tail]:
        return await self._call(lambda session: session.read(positions))

    async def fold(self, folds: list[tuple[Position, bytes]]) -> None:
        await self._call(lambda session: session.fold(folds))

    async def page(self, span: Span, limit: int) -> list[Listed]:
        return await self._call(lambda session: session.page(span, limit))

    async def namespaces(self) -> list[Namespace]:
        return await self._call(lambda session: session.namespaces())

    async def keep_time(self, seen_uptime: int, seconds: int) -> int:
        return await self._call(lambda session: session.keep_time(seen_uptime, seconds))

    async def share_teams(self, digests: str) -> str:
        return await self._call(lambda session: session.share_teams(digests))

    async def export(self, names: list[bytes]) -> list[Exported | None]:
        return await self._call(lambda session: session.export(names))

    async def usage(self) -> Usage:
        return await self._call(lambda session: session.usage())

    async def keep_in_touch(self) -> None:
        await self._call(lambda session: session.keep_in_touch())

    def close(self) -> None:
        if self._session is not None:
            self._session.close()
        self._session = None

    async def _try_commit(self, session: Session, changes: list[Change]) -> Committed:
        is_repeat = self.is_in_doubt
        try:
            return await session.commit(self._writer_id, self._batches, changes, is_repeat)
        except (Unavailable, asyncio.CancelledError):
            self.is_in_doubt = is_repeat or session.may_have_committed()
            raise
        except Fault as fault:
            if is_repeat:  # storage that fails now cannot say what became of the first attempt
                fault.status = PERHAPS_COUNTED
            raise

    async def _call(self, attempt: Callable[[Session], Awaitable[_Result]]) -> _Result:
        async with self._turn:
            while True:
                session = await self._open()
                try:
                    result = await attempt(session)
                except Unavailable as failure:
                    await self._back_off(failure)
                    continue
                except asyncio.CancelledError:
                    self.close()  # or the next call would get this one's answer
                    raise
                self._route.note_success(self)
                return result

    async def _open(self) -> Session:
        if self._session is not None and self._session.is_closed():
            self.close()
        while self._session is None:
            try:
                self._session = await self._route.storage.open()
            except Unavailable as failure:
                await self._back_off(failure)
        return self._session

    async def _back_off(self, failure: Unavailable) -> None:
        self._route.note_failure(self, failure)
        self.close()
        await asyncio.sleep(self._route.storage.retry_seconds)
