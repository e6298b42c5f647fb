"""The table slc_spare, which only takes up room, so that there is some to give when the disk runs full.

It is for the other teams' writes. The far smaller slc_reserve, in room.py, is for a vacuum.

Each function needs a transaction that has LOCK.
"""

from launcher.postgres.database import Database

LOCK = b"spare"
# One short row takes a whole page, so a dump and the write-ahead log stay small. A vacuum would only get in the way.
# A column with no bound would bring a TOAST table, and emptying that takes a page.
_CREATE = "CREATE TABLE slc_spare (filler CHAR(400)) WITH (fillfactor = 10, autovacuum_enabled = off)"
# It is made when it is needed, since someone may well drop it from a full disk.
_CREATE_IF_MISSING = f"DO $$ BEGIN IF to_regclass('slc_spare') IS NULL THEN {_CREATE}; END IF; END $$"
SIZE = "coalesce(pg_relation_size(to_regclass('slc_spare')), 0)"
_ADD_PAGES = "INSERT INTO slc_spare SELECT '' FROM generate_series(1, CAST(? AS INTEGER))"
_PAGE_BYTES = 8 << 10
# It does not wait for pg_dump, which has a lock on each table.
_EMPTY = "DO $$ BEGIN LOCK slc_spare NOWAIT; TRUNCATE slc_spare; EXCEPTION WHEN lock_not_available THEN END $$"


async def grow_to(database: Database, size_bytes: int) -> None:
    await database.run_script(_CREATE_IF_MISSING)
    [[present_bytes]] = await database.fetch(f"SELECT {SIZE}")
    await database.fetch(_ADD_PAGES, (size_bytes - present_bytes) // _PAGE_BYTES)


async def give_up(database: Database) -> bool:
    """Returns False if the table is in use. What the transaction adds afterwards leaves the disk if it is rolled back."""
    await database.run_script(_CREATE_IF_MISSING)
    await database.run_script(_EMPTY)
    return bool(await database.fetch("SELECT FROM pg_locks WHERE pid = pg_backend_pid() AND relation = 'slc_spare'::regclass AND mode = 'AccessExclusiveLock'"))
