"""Finds out whether a database that was full has room again, on its disk or where streams were deleted."""

import secrets
from contextlib import suppress

from launcher.postgres.database import Database
from launcher.postgres.failures import Full
from launcher.storage.connection import Unavailable

# A vacuum takes a few pages before it frees any, so a table holds about a MiB for it.
_FILL_RESERVE = "INSERT INTO slc_reserve SELECT generate_series(1, 30000 - (SELECT count(*) FROM slc_reserve))"
RESERVE = f"CREATE TABLE IF NOT EXISTS slc_reserve (filler INTEGER); {_FILL_RESERVE}"

# One entry might fit in a page that is in use.
_TRIAL_BYTES = 256 << 10
_MOST_TRIAL_ENTRIES = 1000


async def check_room(database: Database, entry_bytes: int) -> None:
    """Raises Full if there is none for entries of this size, and then frees what it can for the next check."""
    try:
        await _try_entries(database, entry_bytes)
    except Full:
        with suppress(Full, Unavailable):  # as when pg_dump has a lock, or the tables are so large that autovacuum must do it
            await _vacuum(database)
        raise
    await _fill_reserve(database)


async def _try_entries(database: Database, entry_bytes: int) -> None:
    """The size matters, since PostgreSQL keeps small and large ones apart."""
    count = min(1 + _TRIAL_BYTES // entry_bytes, _MOST_TRIAL_ENTRIES)
    name = secrets.token_hex(8).encode()  # which no stream can have
    async with database.transaction():
        await database.execute_many("INSERT INTO slc_entries VALUES (?, ?, 0, ?)", [(name, version, bytes(entry_bytes)) for version in range(count)])
        await database.fetch("DELETE FROM slc_entries WHERE name = ?", name)


async def _vacuum(database: Database) -> None:
    try:
        await database.vacuum()
    except Full:
        async with database.transaction():
            await database.run_script("TRUNCATE slc_reserve")
        await database.vacuum()
        await _fill_reserve(database)


async def _fill_reserve(database: Database) -> None:
    with suppress(Full):  # the table keeps the pages that it got
        async with database.transaction():
            await database.run_script(_FILL_RESERVE)
