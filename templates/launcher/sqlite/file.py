"""The SQLite file. No method yields to the event loop, so one operation ends before the next begins."""

import os
import shutil
import sqlite3
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from http import HTTPStatus
from pathlib import Path
from typing import Any, NoReturn

from launcher.faults import PERHAPS_COUNTED, Fault, stop
from launcher.settings import ClaimSettings
from launcher.sqlite import pragmas
from launcher.storage.schema import SCHEMA, VERSION

NAME = "store.db"
LOCK_NAME = "store.lock"

_SETTINGS = """
PRAGMA synchronous = FULL;
PRAGMA cache_size = -16000;
PRAGMA wal_autocheckpoint = 16000;
PRAGMA journal_size_limit = 40000000;
-- Overwriting deleted rows would take room in the log, and a full disk has none.
PRAGMA secure_delete = FAST;
"""
# A write changes a few scattered rows, and each costs its whole page in the log and in the bucket. In a smaller one a stream's row would not fit.
_PAGE_BYTES = 2048
_BUSY_MILLISECONDS = 10_000
_CHECK_SECONDS = 1
# After these, no whole transaction is in the log.
_NOTHING_WRITTEN = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE, sqlite3.SQLITE_BUSY)


class Full(Fault):
    def __init__(self) -> None:
        super().__init__("cannot save to the volume: it is full", HTTPStatus.INSUFFICIENT_STORAGE)


def exists(path: Path) -> bool:
    """SQLite would take for a new one a file that is empty, or whose tables were only in a log that is gone."""
    least_bytes = 0 if Path(f"{path}-wal").exists() else _PAGE_BYTES
    return path.exists() and path.stat().st_size > least_bytes


def refuse_new_file(claim: ClaimSettings) -> None:
    if claim.expects_data:
        stop("ClaimLost", "the claim is empty, though this cluster has had streams on one")


@contextmanager
def staging(path: Path) -> Iterator[Path]:
    """Gives a place at which to build the file. It is put at the path whole, or not at all."""
    staged = path.with_name("restoring") / NAME
    shutil.rmtree(staged.parent, ignore_errors=True)
    staged.parent.mkdir()
    try:
        yield staged
        with closing(File(staged)) as built:
            built.empty_log()  # closing would do it too, but would not say if it failed
        for suffix in ("-wal", "-shm", "-journal"):  # those of an earlier file would damage this one
            Path(f"{path}{suffix}").unlink(missing_ok=True)
        staged.rename(path)
    finally:
        shutil.rmtree(staged.parent, ignore_errors=True)


class File:
    """Stops the container if the file is damaged. Any other failure is a Fault."""

    def __init__(self, path: Path, on_damage: Callable[[], None] = lambda: None) -> None:
        self._path = path
        self._on_damage = on_damage
        self._log_path = Path(f"{path}-wal")
        self._suspicion_path = path.with_name("was-damaged")
        # A store that was killed may have written a commit without syncing it, and we are about to vouch for that.
        with suppress(FileNotFoundError), self._log_path.open("rb") as log:
            os.fsync(log.fileno())
        try:
            self._connection = sqlite3.connect(path, isolation_level=None, timeout=_BUSY_MILLISECONDS / 1000)
            self._prepare()
        except sqlite3.DatabaseError as error:
            raise self._fault_for(error) from error

    def query(self, sql: str, *values: object) -> list[Any]:
        try:
            return self._connection.execute(sql, values).fetchall()
        except sqlite3.DatabaseError as error:
            raise self._fault_for(error) from error

    async def fetch(self, sql: str, *values: object) -> list[Any]:
        return self.query(sql, *values)

    async def execute_many(self, sql: str, rows: Sequence[Sequence[object]]) -> None:
        try:
            if rows:
                self._connection.executemany(sql, rows)
        except sqlite3.DatabaseError as error:
            raise self._fault_for(error) from error

    @asynccontextmanager
    async def transaction(self, locks: Iterable[bytes]) -> AsyncIterator[None]:
        self.query("BEGIN IMMEDIATE")
        try:
            yield
            self._commit()
        finally:
            self._connection.rollback()

    def state(self) -> dict[str, str]:
        return dict(self.query("SELECT name, value FROM slc_state"))

    def set_state(self, name: str, value: str) -> None:
        self.query("INSERT OR REPLACE INTO slc_state VALUES (?, ?)", name, value)

    def try_a_write(self) -> None:
        self.set_state("checked", str(time.time_ns()))

    def check_pages(self) -> None:
        """Requests must not wait for a large file, so after a moment this goes on beside them. A file that was found damaged gets no such trust."""
        checking = threading.Thread(target=self._check_pages, daemon=True)
        checking.start()
        checking.join(None if self._suspicion_path.exists() else _CHECK_SECONDS)

    def is_deleted(self) -> bool:
        """SQLite would go on writing to a file or a log that someone has deleted."""
        return not (self._path.exists() and self._log_path.exists())

    def stop_as_deleted(self) -> NoReturn:
        """We can still read a deleted log, so its commits go into the file first."""
        self._on_damage()  # which ends Litestream's reading
        with suppress(Fault):
            self._checkpoint()
        self._stop_as_damaged("it or its write-ahead log has been deleted")

    def log_bytes(self) -> int:
        try:
            return self._log_path.stat().st_size
        except FileNotFoundError:  # the store is about to stop for that
            return 0

    def coming_growth(self) -> int:
        """Returns by how many bytes the file will grow when it takes in its log."""
        size: int = self.query("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")[0][0]
        return max(0, size - self._path.stat().st_size)

    def unused_bytes(self) -> int:
        """Returns the room in the file that deletions have left."""
        size: int = self.query("SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size")[0][0]
        return size

    async def shrink(self) -> None:
        """Gives unused pages back to the volume, a few at a time, since moving them takes room in the log."""
        for _ in range(32):
            is_log_empty = self.empty_log()
            if not self.query("PRAGMA freelist_count")[0][0]:
                return
            self.query("PRAGMA incremental_vacuum(64)")
            if not is_log_empty:
                return

    def empty_log(self) -> bool:
        """Returns False at once if Litestream is reading the log. It then empties the log itself."""
        self.query("PRAGMA busy_timeout = 0")
        try:
            return self._checkpoint()
        finally:
            self.query(f"PRAGMA busy_timeout = {_BUSY_MILLISECONDS}")

    def close(self) -> None:
        self._connection.close()

    def _checkpoint(self) -> bool:
        try:
            return pragmas.empty_log(self._connection)
        except sqlite3.DatabaseError as error:
            raise self._fault_for(error) from error

    def _prepare(self) -> None:
        self._connection.executescript(_SETTINGS)
        is_new = not self.query("SELECT 1 FROM sqlite_master")
        if is_new:
            self._connection.executescript(f"PRAGMA page_size = {_PAGE_BYTES}; PRAGMA auto_vacuum = INCREMENTAL")
        if self.query("PRAGMA journal_mode = WAL") != [("wal",)]:
            stop("CannotSave", "the volume's file system does not allow SQLite's write-ahead log")
        if is_new:
            self._connection.executescript(f"BEGIN IMMEDIATE; {SCHEMA} COMMIT;")
        if int(self.state()["version"]) > VERSION:
            stop("UnsupportedImage", f"{self._path} was written by a newer operator; upgrade the operator")

    def _check_pages(self) -> None:
        try:
            with closing(pragmas.connect_existing(self._path, "ro")) as reader:
                damage = pragmas.first_damage(reader)
        except sqlite3.DatabaseError as error:
            stop("CannotSave", str(self._fault_for(error)))
        if damage:
            self._stop_as_damaged(damage)
        self._suspicion_path.unlink(missing_ok=True)

    def _commit(self) -> None:
        try:
            self._connection.commit()
        except sqlite3.DatabaseError as error:
            fault = self._fault_for(error)
            if error.sqlite_errorcode not in _NOTHING_WRITTEN and not self._overwrite_failed_commit():
                fault.status = PERHAPS_COUNTED
            raise fault from error

    def _overwrite_failed_commit(self) -> bool:
        """If only the sync failed, the transaction is in the log, and would count after a restart. The next one takes its place."""
        self._connection.rollback()
        try:
            self.try_a_write()
        except Fault:
            return False
        return True

    def _fault_for(self, error: sqlite3.DatabaseError) -> Fault:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF  # without the extended part
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            self._stop_as_damaged(str(error))
        if code == sqlite3.SQLITE_FULL:
            return Full()
        return Fault(f"cannot use the volume: {error}", HTTPStatus.INTERNAL_SERVER_ERROR)

    def _stop_as_damaged(self, cause: str) -> NoReturn:
        self._on_damage()
        with suppress(OSError):
            self._suspicion_path.touch()
        stop("DatabaseDamaged", f"{self._path} is damaged: {cause}")
