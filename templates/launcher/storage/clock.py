"""The cluster's own time, in seconds. Servers move it on while they run, so neither a stop nor a jump of the wall clock ages anything."""

from typing import NamedTuple

from launcher.storage.heads import Head
from launcher.storage.schema import Database

# It moves in steps of about so much, at most.
STEP_SECONDS = 600


class Clock(NamedTuple):
    """Each is a row of slc_state."""

    uptime: int
    # This one stands still while the disk is full, since no stream can get a write then.
    writable_time: int
    # The writable time at which the file came back from a bucket. Every stream starts afresh then.
    restored_at: int

    def idle_seconds(self, head: Head) -> int:
        return 0 if head.idle_since is None else self.writable_time - max(head.idle_since, self.restored_at)


COLUMNS = ", ".join(f"(SELECT CAST(value AS BIGINT) FROM slc_state WHERE name = '{name}')" for name in Clock._fields)
NOTE_RESTORE = "UPDATE slc_state SET value = (SELECT value FROM slc_state WHERE name = 'writable_time') WHERE name = 'restored_at'"


async def read(database: Database) -> Clock:
    [row] = await database.fetch(f"SELECT {COLUMNS}")
    return Clock(*row)


async def advance(database: Database, seconds: int, has_room: bool) -> None:
    names = ["uptime", "writable_time"] if has_room else ["uptime"]
    await database.execute_many("UPDATE slc_state SET value = CAST(value AS BIGINT) + ? WHERE name = ?", [(seconds, name) for name in names])
