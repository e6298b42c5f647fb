"""Takes in the makers' table, in which an earlier release's server saved to a database. The table is read once, and left as it is."""

import json

from launcher import entries
from launcher.earlier import rollback
from launcher.postgres.database import Database
from launcher.storage import facts
from launcher.storage.commit import Terms
from launcher.storage.heads import UNKNOWN_ORIGIN
from launcher.storage.model import Change, name_of
from launcher.storage.tables import Tables

_NAME = "sketchlog_streams"
# While there is more to read, this row of slc_state has the number of the next page, and the last stream before it.
_PROGRESS = "earlier_table"

_PAGE = f"SELECT namespace, stream_id, payload FROM {_NAME} WHERE (namespace, stream_id) > (?, ?) ORDER BY namespace, stream_id LIMIT 100"


async def first_facts(database: Database) -> dict[str, str]:
    """Returns the rows with which slc_state begins."""
    saved_at = await last_save(database)
    if saved_at is None:
        return {}
    return {_PROGRESS: json.dumps([1, "", ""]), rollback.LAST_SAVE: str(saved_at)}


async def last_save(database: Database) -> float | None:
    """Returns None if the table is missing or empty."""
    if not await database.fetch("SELECT 1 FROM pg_tables WHERE schemaname = current_schema() AND tablename = ?", _NAME):
        return None
    saved_at: float | None = (await database.fetch(f"SELECT max(last_updated) FROM {_NAME}"))[0][0]
    return saved_at


async def take_in(database: Database) -> None:
    """Returns once all is read. A page is a numbered batch, so it counts once, however many servers are at it."""
    while True:
        async with database.transaction():
            progress = await facts.read(database, _PROGRESS)
            if not progress:
                return
            page, *after = json.loads(progress)
            rows = await database.fetch(_PAGE, *after)
            if not rows:
                await facts.delete(database, _PROGRESS)
                return
        changes = [Change(name_of(namespace, stream_id), entries.of_saved(saved), [UNKNOWN_ORIGIN]) for namespace, stream_id, saved in rows]
        await Tables(database, Terms(can_expire=False)).commit(_NAME, page, changes, has_room=True)
        following = json.dumps([page + 1, *rows[-1][:2]])
        async with database.transaction():
            await database.fetch("UPDATE slc_state SET value = ? WHERE name = ? AND value = ?", following, _PROGRESS, progress)
