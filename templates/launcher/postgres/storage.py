"""PostgreSQL in the place of the store."""

import asyncio
import secrets
from collections.abc import Mapping
from http import HTTPStatus
from pathlib import Path

from launcher.earlier import table
from launcher.faults import Fault
from launcher.postgres import failures, uri
from launcher.postgres.database import ANSWER_SECONDS, APPLICATION, Database
from launcher.postgres.mounted import Mounted
from launcher.postgres.tenancy import Tenancy
from launcher.storage.connection import Unavailable
from launcher.storage.model import Change, Committed, Exported, Listed, Position, Tail, Usage
from launcher.storage.tables import Tables

# A server that was cut off halfway through a transaction would hold its streams' locks until TCP gives up.
_END_ABANDONED = f"""SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE application_name = '{APPLICATION}' AND datname = current_database() AND usename = session_user
    AND xact_start IS NOT NULL AND wait_event_type = 'Client' AND query_start < now() - interval '{ANSWER_SECONDS} s'"""


class Postgres:
    name = "the database"
    retry_seconds = 0.5

    def __init__(self, variables: Mapping[str, str]) -> None:
        self._mounted = Mounted(Path(variables["SKETCHLOG_DATABASE_FOLDER"]))
        self._preparing = asyncio.Lock()
        self.tenancy = Tenancy(variables["SKETCHLOG_CLUSTER"], self._mounted)
        self.may_be_full = False

    async def open(self) -> "PostgresSession":
        try:
            database = await self._connect()
            try:
                await self._prepare(database)
            except BaseException:
                database.close()
                raise
        except Fault as fault:
            raise Unavailable(f"cannot be opened: {fault}", fault.status) from None
        return PostgresSession(self, database)

    async def _connect(self) -> Database:
        try:
            return await Database.open(uri.address_of(self._mounted.uri(), self._mounted.ca_file()))
        except uri.Invalid as cause:
            raise failures.invalid_uri(str(cause)) from None
        except (ValueError, OverflowError):  # the driver's words would quote the URI
            raise failures.invalid_uri("has a host or port that is not valid") from None

    async def _prepare(self, database: Database) -> None:
        await _look_around(database)
        await self.tenancy.move_in(database)
        async with self._preparing:
            await table.take_in(database)


class PostgresSession:
    def __init__(self, postgres: Postgres, database: Database) -> None:
        self._postgres = postgres
        self._database = database
        self._tables = Tables(database)
        self.is_closed = database.is_closed
        self.close = database.close

    async def commit(self, writer: str, batch: int, changes: list[Change], is_repeat: bool) -> Committed:
        """On a full disk only the deletions are made."""
        try:
            committed = await self._tables.commit(writer, batch, changes, has_room=True)
        except failures.Full:
            self._postgres.may_be_full = True
            committed = await self._tables.commit(writer, batch, changes, has_room=False)
        if is_repeat:  # the first attempt may be on the primary alone, and only a write waits for a synchronous standby
            await self._postgres.tenancy.renew(self._database)
        return committed

    async def read(self, positions: list[Position]) -> list[Tail]:
        async with self._database.transaction():
            return await self._tables.read(positions)

    async def fold(self, folds: list[tuple[Position, bytes]]) -> None:
        await self._tables.fold(folds)

    async def page(self, after: bytes, limit: int) -> list[Listed]:
        async with self._database.transaction():
            return await self._tables.page(after, limit)

    async def export(self, names: list[bytes]) -> list[Exported | None]:
        async with self._database.transaction():
            return await self._tables.export(names)

    async def usage(self) -> Usage:
        async with self._database.transaction():
            return Usage(await self._tables.count())

    async def keep_in_touch(self) -> None:
        await _look_around(self._database)
        try:
            await self._postgres.tenancy.renew(self._database)
            if self._postgres.may_be_full:
                await self._try_to_take_room()
        except failures.Full as full:
            raise Unavailable("is full", full.status) from None
        self._postgres.may_be_full = False

    async def _try_to_take_room(self) -> None:
        """It takes about a MiB. A small write would fit in a page that the database has already."""
        scratch = f"slc_room_{secrets.token_hex(4)}"
        async with self._database.transaction():
            await self._database.run_script(f"CREATE UNLOGGED TABLE {scratch} AS SELECT generate_series(1, 30000); DROP TABLE {scratch}")


async def _look_around(database: Database) -> None:
    async with database.transaction():
        [[syncs]] = await database.fetch("SELECT current_setting('fsync')::bool")
        await database.fetch(_END_ABANDONED)
    if not syncs:
        raise Unavailable("runs with fsync off, so a power cut would lose accepted events", HTTPStatus.PRECONDITION_FAILED)
