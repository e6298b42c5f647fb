"""The table slc_spare, which only takes up room, so that there is some to give when the disk runs full.

It is for the other teams' writes. The far smaller slc_reserve, in room.py, is for a vacuum.

Each function needs a transaction that has LOCK.
"""

from launcher.postgres.database import Database

LOCK = b"spare"
# One short row takes a whole page, so a dump and the write-ahead log stay small. A vacuum would only get in the way.
# A column with no bound would bring a TOAST table, and emptying that takes a page.
TABLE = "CREATE TABLE IF NOT EXISTS slc_spare (filler CHAR(400)) WITH (fillfactor = 10, autovacuum_enabled = off)"
_ADD_PAGES = "INSERT INTO slc_spare SELECT '' FROM generate_series(1, CAST(? AS INTEGER))"
_PAGE_BYTES = 8 << 10
# It does not wait for pg_dump, which has a lock on each table.
_EMPTY = "DO $$ BEGIN LOCK slc_spare NOWAIT; TRUNCATE slc_spare; EXCEPTION WHEN lock_not_available THEN END $$"


async def size(database: Database) -> int:
    [[size_bytes]] = await database.fetch("SELECT pg_relation_size('slc_spare')")
    return int(size_bytes)


async def grow_to(database: Database, size_bytes: int) -> None:
    await database.fetch(_ADD_PAGES, (size_bytes - await size(database)) // _PAGE_BYTES)


async def give_up(database: Database) -> bool:
    """Returns False if the table is in use. What the transaction adds afterwards leaves the disk if it is rolled back."""
    await database.run_script(_EMPTY)
    return bool(await database.fetch("SELECT FROM pg_locks WHERE pid = pg_backend_pid() AND relation = 'slc_spare'::regclass AND mode = 'AccessExclusiveLock'"))
