"""Takes in the makers' table, in which an earlier release's server saved to a database. The table is read once, and left as it is."""

import json
from collections.abc import Mapping

from launcher import entries
from launcher.faults import stop
from launcher.postgres.database import Database
from launcher.storage.model import Change, name_of
from launcher.storage.tables import UNKNOWN_ORIGIN, Tables

_NAME = "sketchlog_streams"
# While there is more to read, this row of slc_state has the number of the next page, and the last stream before it.
_PROGRESS = "earlier_table"
# This one has the time of the last save that the table had when it was read.
_LAST_SAVE = "earlier_last_save"

ROLLBACK_CURES = (
    f"To go on without what it has saved, delete its StatefulSet, if any, and rename {_NAME}. "
    "To take its streams, and lose all that came between the upgrade and the rollback, drop the tables that start with slc_"
)

_PAGE = f"SELECT namespace, stream_id, payload FROM {_NAME} WHERE (namespace, stream_id) > (?, ?) ORDER BY namespace, stream_id LIMIT 100"


async def first_facts(database: Database) -> dict[str, str]:
    """Returns the rows with which slc_state begins."""
    last_save = await _last_save(database)
    return {} if last_save is None else {_PROGRESS: json.dumps([1, "", ""]), _LAST_SAVE: str(last_save)}


async def refuse_rollback(database: Database, state: Mapping[str, str]) -> None:
    """For a cluster that is made again. It has no old server by which to tell."""
    async with database.transaction():
        last_save = await _last_save(database)
    if last_save is not None and last_save > float(state.get(_LAST_SAVE, 0)):
        stop("EarlierRelease", f"an earlier release has saved to {_NAME} since it was read. {ROLLBACK_CURES}")


async def _last_save(database: Database) -> float | None:
    """Returns None if the table is missing or empty."""
    if not await database.fetch("SELECT 1 FROM pg_tables WHERE schemaname = current_schema() AND tablename = ?", _NAME):
        return None
    last_save: float | None = (await database.fetch(f"SELECT max(last_updated) FROM {_NAME}"))[0][0]
    return last_save


async def take_in(database: Database) -> None:
    """Returns once all is read. A page is a numbered batch, so it counts once, however many servers are at it."""
    while True:
        async with database.transaction():
            found = await database.fetch("SELECT value FROM slc_state WHERE name = ?", _PROGRESS)
            if not found:
                return
            [[progress]] = found
            page, *after = json.loads(progress)
            rows = await database.fetch(_PAGE, *after)
            if not rows:
                await database.fetch("DELETE FROM slc_state WHERE name = ?", _PROGRESS)
                return
        changes = [Change(name_of(namespace, stream_id), entries.of_saved(saved), [UNKNOWN_ORIGIN]) for namespace, stream_id, saved in rows]
        await Tables(database).commit(_NAME, page, changes, has_room=True)
        following = json.dumps([page + 1, *rows[-1][:2]])
        async with database.transaction():
            await database.fetch("UPDATE slc_state SET value = ? WHERE name = ? AND value = ?", following, _PROGRESS, progress)
