"""Copies the store's file to the bucket every few seconds."""

import http.client
import signal
import sqlite3
import sys
import time
from contextlib import closing

from launcher import locks
from launcher.backup.uploader import Transactions, Uploader
from launcher.bucket.freshness import Freshness, SharedFolder
from launcher.bucket.litestream import LOCK_NAME, Extent, Litestream, Problem, copy_of
from launcher.bucket.receipt import Receipt
from launcher.settings import BackupSettings
from launcher.sqlite import pragmas

_INTERVAL_SECONDS = 5
# Litestream makes up to this many transactions of one upload, if it empties the write-ahead log on the way.
_TRANSACTIONS_PER_UPLOAD = 4
# The bucket is checked for another writer this often. After a short pause, it is also checked before the next upload.
_CHECK_SECONDS = 300
_PAUSE_SECONDS = 20
_LAST_UPLOAD_SECONDS = 15
# Commits may wait for this long while the log is emptied.
_BUSY_SECONDS = 2
# A snapshot can be a few transactions ahead of the uploads, if Litestream was cut off. No more than this, unless files were deleted.
_LONGEST_GAP = 30


class Replicator:
    def __init__(self, settings: BackupSettings) -> None:
        self._litestream = Litestream(settings.bucket)
        self._url = copy_of(settings.bucket.url)
        self._shared = SharedFolder(settings.bucket.shared_folder)
        self._retention_seconds = settings.retention_seconds
        self._volume = settings.bucket.data_folder
        self._receipt = Receipt(self._volume, self._url)
        self._freshness = self._shared.freshness()
        self._is_stopping = False

    def run(self) -> None:
        """Litestream runs only while the bucket works. Otherwise it would pile up files, and keep the store's log from being emptied."""
        while not self._is_stopping or self._shared.is_file_sound():
            try:
                if not self._shared.is_file_sound():
                    self._sleep_until(time.time() + 0.2)
                elif self._replicate():
                    return
            except (Problem, OSError, sqlite3.Error, http.client.HTTPException) as error:
                self._report(error)
                if self._is_stopping:
                    return
                self._sleep_until(time.time() + _INTERVAL_SECONDS)

    def stop(self, *_: object) -> None:
        """The kubelet stops this container after the store, so one more upload has every event."""
        self._is_stopping = True
        signal.signal(signal.SIGALRM, lambda *_: sys.exit(0))
        signal.alarm(_LAST_UPLOAD_SECONDS)

    def _replicate(self) -> bool:
        """Returns True after the last upload, and False if it must be started again."""
        with locks.hold(self._volume / LOCK_NAME):
            self._receipt = Receipt(self._volume, self._url)  # another pod may have written it since
            found = self._litestream.extent(self._url, patience=30)
            self._receipt.check(found.newest)
            if found.newest > found.newest_upload + _LONGEST_GAP:
                raise Problem("BackupDamaged", f"the newest files at {self._url} have been deleted; delete the rest, and a new copy will be made")
            with closing(pragmas.connect_existing(self._litestream.database, "ro")) as database:
                if pragmas.first_damage(database):
                    raise Problem("BackupStale", f"{self._litestream.database} is damaged, and must not replace the copy")
                self._break_with_last_upload()
                with closing(Uploader(self._litestream, self._url, self._retention_seconds)) as uploader:
                    return self._keep_uploading(uploader, database, found)

    def _break_with_last_upload(self) -> None:
        """Litestream would go on from its last upload if it found that in the log, though what followed may have been overwritten.

        Call this with another connection open. Closing the last one would delete the log.
        """
        with closing(pragmas.connect_existing(self._litestream.database, "rw", _BUSY_SECONDS)) as database:
            if not pragmas.empty_log(database):
                raise Problem("BackupStale", f"{self._litestream.database} is busy, so uploads cannot begin yet")

    def _keep_uploading(self, uploader: Uploader, database: sqlite3.Connection, found: Extent) -> bool:
        newest = Transactions(found.newest, found.newest_upload)
        version = None
        checked = uploaded = time.time()
        while self._shared.is_file_sound():
            is_last = self._is_stopping
            started = time.time()
            previous = version
            version = database.execute("PRAGMA data_version").fetchall()
            has_changed = version != previous
            ends_pause = has_changed and started - max(checked, uploaded) > _PAUSE_SECONDS
            if ends_pause or started - checked > _CHECK_SECONDS:
                checked = started
                in_bucket = self._litestream.extent(self._url, patience=10, level="0").newest
                self._receipt.check(in_bucket)
                if in_bucket < newest.uploaded:  # someone has emptied the bucket
                    return False
            if has_changed:
                self._allow_beyond(newest.local)
                newest = uploader.upload(self._allow_beyond)
                uploaded = time.time()
                # Last time, a snapshot got there before its upload did. Only a whole file that comes after it puts that right.
                # This first upload has caught up, so start again, which uploads a whole file.
                if found.newest_upload < found.newest:
                    return False
            if has_changed or is_last or started - self._receipt.through > 60:
                self._receipt.write(newest.local, started)
            self._confirm(started)
            if is_last:
                return True
            self._sleep_until(started + _INTERVAL_SECONDS)
        return False

    def _allow_beyond(self, transaction: int) -> None:
        self._receipt.write(max(self._receipt.transaction, transaction + _TRANSACTIONS_PER_UPLOAD), self._receipt.through)

    def _confirm(self, through: float) -> None:
        if self._freshness.problem:
            print(f"the copy at {self._url} is up to date again", file=sys.stderr)
        self._freshness = Freshness(through)
        self._shared.set_freshness(self._freshness)

    def _report(self, error: Exception) -> None:
        problem = error if isinstance(error, Problem) else Problem("BackupStale", f"cannot upload to {self._url}: {error!r}")
        if str(problem) != self._freshness.problem:
            print(problem, file=sys.stderr)
        self._freshness = Freshness(self._freshness.through, str(problem), problem.status)
        self._shared.set_freshness(self._freshness)

    def _sleep_until(self, end: float) -> None:
        """Ends early on SIGTERM, and if the clock is set back."""
        while not self._is_stopping and 0 < end - time.time() <= _INTERVAL_SECONDS:
            time.sleep(0.1)
