"""One connection to PostgreSQL. It keeps nothing between transactions, so it also works through PgBouncer."""

import functools
import itertools
import re
import zlib
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from typing import Any

import asyncpg  # type: ignore[import-untyped]

from launcher.faults import Fault
from launcher.postgres import failures
from launcher.postgres.uri import Address
from launcher.storage.connection import Unavailable

APPLICATION = "sketchlog"
# A database that has gone silent closes no connection.
ANSWER_SECONDS = 5
_VACUUM_SECONDS = 10

_LOCK_CLASS = zlib.crc32(APPLICATION.encode()) >> 1
# Streams share these, so that any number of servers fit in PostgreSQL's table of locks.
_LOCKS = 4096
# Entries come and go faster than statistics follow, and the planner would then read all of them for a few streams.
_BY_INDEX = "SET LOCAL enable_seqscan = off; SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off; SET LOCAL jit = off"
# It selects no row if the database is read-only. The locks are taken in the order of the array.
_BEGIN = f"""BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL synchronous_commit = on; SET LOCAL lock_timeout = '3s'; {_BY_INDEX};
    SELECT count(pg_advisory_xact_lock({_LOCK_CLASS}, lock)) FROM unnest(ARRAY[{{}}]::int[]) lock
    HAVING current_setting('transaction_read_only') = 'off'"""


class Database:
    def __init__(self, connection: asyncpg.Connection) -> None:
        self._connection = connection
        self._is_retired = False
        # Both as of the last transaction.
        self.is_read_only = False
        self.has_sent_commit = False

    @classmethod
    async def open(cls, address: Address) -> "Database":
        try:
            connection = await asyncpg.connect(
                **address._asdict(),
                timeout=ANSWER_SECONDS,
                command_timeout=ANSWER_SECONDS,
                statement_cache_size=0,
                server_settings={"application_name": APPLICATION},
            )
        except failures.ERRORS as error:
            raise failures.meaning_of(error) from None
        except (ValueError, OverflowError):  # the driver's words would quote the URI
            raise failures.InvalidURI("has a host or port that is not valid") from None
        return cls(connection)

    async def fetch(self, sql: str, *values: object) -> list[Any]:
        rows: list[Any] = await self._connection.fetch(_translated(sql), *values)
        return rows

    async def execute_many(self, sql: str, rows: Sequence[Sequence[object]]) -> None:
        if rows:
            await self._connection.executemany(_translated(sql), rows)

    async def run_script(self, sql: str) -> None:
        await self._connection.execute(_translated(sql))

    @asynccontextmanager
    async def transaction(self, locks: Iterable[bytes] = ()) -> AsyncIterator[None]:
        """fetch, execute_many and run_script need one, since it turns the driver's errors into ours."""
        self.has_sent_commit = False
        try:
            await self._begin(sorted({zlib.crc32(lock) % _LOCKS for lock in locks}))
            yield
        except failures.ERRORS as error:
            meaning = failures.meaning_of(error)
            if isinstance(meaning, Fault):  # the connection stays in use
                await self._end("ROLLBACK")
            raise meaning from None
        self.has_sent_commit = True
        await self._end("COMMIT")

    async def vacuum(self) -> None:
        """Lets new rows have the room of deleted ones. It skips a table that another server is at."""
        try:
            await self._connection.execute("VACUUM (SKIP_LOCKED) slc_entries, slc_streams, slc_keys", timeout=_VACUUM_SECONDS)
        except failures.ERRORS as error:
            raise failures.meaning_of(error) from None

    def is_closed(self) -> bool:
        return self._is_retired or self._connection.is_closed()

    def retire(self) -> None:
        """Its user opens another before the next call."""
        self._is_retired = True

    def close(self) -> None:
        self._connection.terminate()

    async def _begin(self, locks: list[int]) -> None:
        outcome = await self._connection.execute(_BEGIN.format(",".join(map(str, locks))))
        self.is_read_only = outcome == "SELECT 0"

    async def _end(self, how: str) -> None:
        try:
            await self._connection.execute(how)
        except failures.ERRORS as error:
            raise Unavailable(f"is out of reach: {str(error) or 'no answer'}") from None


@functools.lru_cache(maxsize=128)
def _translated(sql: str) -> str:
    numbers = itertools.count(1)
    numbered = re.sub(r"\?", lambda _: f"${next(numbers)}", sql)
    return numbered.replace("BLOB", "BYTEA").replace(" WITHOUT ROWID", "")
