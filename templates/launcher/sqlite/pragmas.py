"""What the store and the backup both ask of SQLite. These raise SQLite's own errors."""

import sqlite3
from pathlib import Path
from typing import Literal


def connect_existing(path: Path, mode: Literal["ro", "rw"], busy_seconds: float = 5) -> sqlite3.Connection:
    return sqlite3.connect(f"file:{path}?mode={mode}", uri=True, timeout=busy_seconds)


def first_damage(connection: sqlite3.Connection) -> str:
    """Reads every page. Returns "" if all are sound."""
    [(verdict,)] = connection.execute("PRAGMA quick_check(1)").fetchall()
    return "" if verdict == "ok" else str(verdict)


def empty_log(connection: sqlite3.Connection) -> bool:
    """Moves the write-ahead log into the file. Returns False if another connection stays in the way."""
    [(is_busy, _, _)] = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
    return not is_busy
