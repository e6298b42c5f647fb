"""Reads, saves and deletes a row of slc_state."""

from launcher.storage.schema import Database


async def read(database: Database, name: str) -> str:
    """Returns "" if there is none."""
    rows = await database.fetch("SELECT value FROM slc_state WHERE name = ?", name)
    return str(rows[0][0]) if rows else ""


async def save(database: Database, name: str, value: str) -> None:
    await database.fetch("INSERT INTO slc_state VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value", name, value)


async def delete(database: Database, name: str) -> None:
    await database.fetch("DELETE FROM slc_state WHERE name = ?", name)
