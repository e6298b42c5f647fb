"""PostgreSQL in the place of the store."""

import asyncio
from collections.abc import Awaitable, Callable
from http import HTTPStatus
from typing import TypeVar
from weakref import WeakKeyDictionary

from launcher.earlier import table
from launcher.faults import Fault
from launcher.postgres import failures, room, uri
from launcher.postgres.capacity import Capacity
from launcher.postgres.database import ANSWER_SECONDS, APPLICATION, Database
from launcher.postgres.mounted import Mounted
from launcher.postgres.tenancy import Tenancy
from launcher.settings import DatabaseSettings
from launcher.storage.connection import Unavailable
from launcher.storage.model import Change, Committed, Exported, Listed, Namespace, Outcome, Position, Span, Tail, Usage
from launcher.storage.tables import Tables

# A server that was cut off halfway through a transaction would hold its streams' locks until TCP gives up.
_END_ABANDONED = f"""SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE application_name = '{APPLICATION}' AND datname = current_database() AND usename = session_user
    AND xact_start IS NOT NULL AND wait_event_type = 'Client' AND query_start < now() - interval '{ANSWER_SECONDS} s'"""
# After these, what a server has open must not take another write.
_REFUSALS = (HTTPStatus.CONFLICT, HTTPStatus.GONE, HTTPStatus.PRECONDITION_FAILED, HTTPStatus.NOT_IMPLEMENTED)

_Result = TypeVar("_Result")


class Postgres:
    name = "the database"
    retry_seconds = 0.5

    def __init__(self, settings: DatabaseSettings) -> None:
        self._mounted = Mounted(settings.folder)
        self._taking_in = asyncio.Lock()
        self._connected: WeakKeyDictionary[Database, uri.Address] = WeakKeyDictionary()
        self.tenancy = Tenancy(settings.cluster, self._mounted, settings.awaits_earlier)
        self.capacity = Capacity()
        # The size of an entry for which the database had no room, or 0 once it has.
        self.refused_bytes = 0

    async def open(self) -> "PostgresSession":
        return PostgresSession(self, await self.connect())

    async def connect(self) -> Database:
        address = self.follow_uri()
        try:
            database = await Database.open(address)
            await self._prepare(database)
        except Fault as fault:
            raise Unavailable(f"cannot be opened: {fault}", fault.status) from None
        except Unavailable as failure:
            if failure.status in _REFUSALS:
                for other in self._connected:
                    other.retire()
            raise
        self._connected[database] = address
        return database

    def follow_uri(self) -> uri.Address:
        """Closes what leads elsewhere than the Secret now says. A new password can wait, since the database may not have it yet."""
        address = uri.address_of(self._mounted.uri(), self._mounted.ca_file())
        for database, opened_with in self._connected.items():
            if (opened_with.dsn, opened_with.user) != (address.dsn, address.user):
                database.retire()
        return address

    async def _prepare(self, database: Database) -> None:
        try:
            await _look_around(database)
            await self.tenancy.move_in(database)
            async with self._taking_in:
                await table.take_in(database)
        except BaseException:
            database.close()
            raise


class PostgresSession:
    def __init__(self, postgres: Postgres, database: Database) -> None:
        self._postgres = postgres
        self._database = database

    async def commit(self, writer: str, batch: int, changes: list[Change], is_repeat: bool) -> Committed:
        """On a full disk only the deletions are made."""
        try:
            committed = await self._commit_making_room(writer, batch, changes)
        except failures.Full:
            self._postgres.refused_bytes = max((len(change.addition.entry) for change in changes if change.addition), default=1)
            committed = await self._tables().commit(writer, batch, changes, has_room=False)
        # The first attempt may be on the primary alone, and only a write waits for a synchronous standby.
        if is_repeat or Outcome.REPEATED in committed.outcomes:
            await self._postgres.tenancy.renew(self._database)
        return committed

    async def read(self, positions: list[Position]) -> list[Tail]:
        return await self._query(lambda tables: tables.read(positions))

    async def fold(self, folds: list[tuple[Position, bytes]]) -> None:
        await self._tables().fold(folds)

    async def page(self, span: Span, limit: int) -> list[Listed]:
        return await self._query(lambda tables: tables.page(span, limit))

    async def namespaces(self) -> list[Namespace]:
        return await self._query(Tables.namespaces)

    async def keep_time(self, seen_uptime: int, seconds: int) -> int:
        refuses_writes = self._postgres.refused_bytes or self._postgres.capacity.terms.refuses_writes()
        return await self._tables().keep_time(seen_uptime, seconds, has_room=not refuses_writes)

    async def share_teams(self, digests: str) -> str:
        return await self._tables().share_teams(digests)

    async def export(self, names: list[bytes]) -> list[Exported | None]:
        return await self._query(lambda tables: tables.export(names))

    async def usage(self) -> Usage:
        return Usage(await self._query(Tables.count))

    async def keep_in_touch(self) -> None:
        self._postgres.follow_uri()
        await _look_around(self._database)
        try:
            await self._postgres.tenancy.renew(self._database)
            if self._postgres.refused_bytes:
                await room.check_room(self._database, self._postgres.refused_bytes)
        except failures.Full as full:
            await self._postgres.capacity.note_no_room(self._database)
            raise Unavailable("is full", full.status) from None
        self._postgres.refused_bytes = 0
        await self._postgres.capacity.tend(self._database)

    def may_have_committed(self) -> bool:
        return self._database.has_sent_commit

    def is_closed(self) -> bool:
        return self._database.is_closed()

    def close(self) -> None:
        self._database.close()

    def _tables(self) -> Tables:
        return Tables(self._database, self._postgres.capacity.terms)

    async def _commit_making_room(self, writer: str, batch: int, changes: list[Change]) -> Committed:
        capacity = self._postgres.capacity
        await capacity.look_before(self._database, changes)
        try:
            return await self._tables().commit(writer, batch, changes, has_room=True)
        except failures.Full:
            if self._postgres.refused_bytes:
                raise
        await capacity.make_room(self._database)
        return await self._tables().commit(writer, batch, changes, has_room=True)

    async def _query(self, query: Callable[[Tables], Awaitable[_Result]]) -> _Result:
        async with self._database.transaction():
            if not self._database.is_read_only:
                return await query(self._tables())
        # It may be a demoted primary, whose successor has newer events. Only a new connection shows where the address leads now.
        self._database.close()
        self._database = await self._postgres.connect()
        async with self._database.transaction():
            return await query(self._tables())


async def _look_around(database: Database) -> None:
    async with database.transaction():
        [[is_standby, syncs]] = await database.fetch("SELECT pg_is_in_recovery(), current_setting('fsync')::bool")
        await database.fetch(_END_ABANDONED)
    if is_standby:
        raise failures.read_only()
    if not syncs:
        raise Unavailable("runs with fsync off, so a power cut would lose accepted events", HTTPStatus.PRECONDITION_FAILED)
