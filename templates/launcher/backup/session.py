"""One run of Litestream on the store's file. It begins with the whole file, and goes on with its changes."""

import sqlite3
import time
from contextlib import closing

from launcher.backup.schedule import Schedule
from launcher.backup.uploader import Transactions, Uploader, upload_snapshot
from launcher.bucket.listing import UPLOADS, Listing
from launcher.bucket.litestream import TRANSACTIONS_PER_REQUEST, Damaged, Litestream, Problem
from launcher.bucket.receipt import Receipt
from launcher.sqlite import pragmas
from launcher.sqlite.file import File

# The bucket is checked for another writer this often. After a short pause, it is also checked before the next upload.
_CHECK_SECONDS = 300
_PAUSE_SECONDS = 20
# Commits may wait for this long while the log is emptied.
_BUSY_SECONDS = 2
# A snapshot can be ahead of the uploads, if one of those was slow and then cut off. By no more than this, unless files were deleted.
_LONGEST_LEAD = 1000


class Session:
    def __init__(self, litestream: Litestream, url: str, schedule: Schedule, receipt: Receipt, database: sqlite3.Connection) -> None:
        """database is a connection to the store's file, which the caller keeps open. Closing the last one would delete the log."""
        self._litestream = litestream
        self._url = url
        self._schedule = schedule
        self._receipt = receipt
        self._database = database
        found = _prepare(litestream, url, receipt, database)
        self._is_behind_snapshot = found.newest_at(UPLOADS) < found.newest()
        self._found_newest = found.newest()
        if not found.pieces:  # it counts from 1 again
            receipt.write(0)
        self._gap = schedule.gap_in(found, time.time())
        self._began = self._checked = self._changed = time.time()
        self._version: object = None
        self.newest = Transactions(found.newest(), found.newest_at(UPLOADS))
        settings = schedule.for_litestream(self._gap)
        self.uploader = Uploader(litestream, url, litestream.database, litestream.folder / "scratch", settings, found.newest())

    def upload_changes(self, is_last: bool) -> bool:
        """Returns False if it takes a new session to bring the copy up to date."""
        now = time.time()
        version = self._database.execute("PRAGMA data_version").fetchall()
        has_changed = version != self._version
        ends_pause = has_changed and now - max(self._checked, self._changed) > _PAUSE_SECONDS
        if ends_pause or now - self._checked > _CHECK_SECONDS:
            self._checked = now
            self._receipt.check(self._litestream.level(self._url, UPLOADS))
        if not has_changed:
            return True
        if not is_last and self._is_outdated(now):
            return False
        self._version = version
        self._upload()
        if not self._is_behind_snapshot:
            return True
        # Last time, a snapshot got there before its upload did. Only a whole file that comes after it puts that right.
        with closing(File(self._litestream.database)) as writer:
            while self.newest.uploaded < self._found_newest:
                writer.try_a_write()
                self._upload()
        return False

    def close(self) -> None:
        self.uploader.close()

    def _upload(self) -> None:
        self.newest = self.uploader.upload(lambda transaction: self._receipt.write(max(self._receipt.transaction, transaction)))
        self._receipt.write(self.newest.local)
        self._changed = time.time()

    def _is_outdated(self, now: float) -> bool:
        """Litestream's settings and scratch files last as long as its process."""
        schedule = self._schedule
        keeps_too_little = now - self._changed > schedule.longest_pause
        keeps_too_much = self._gap > schedule.usual_gap and now - self._began > schedule.recent + schedule.usual_gap
        return keeps_too_little or keeps_too_much or self.uploader.has_too_much_scratch()


def make_anew(litestream: Litestream, url: str, receipt: Receipt, database: sqlite3.Connection) -> None:
    """Gives a damaged copy a new start. Call it between sessions."""
    found = _prepare(litestream, url, receipt, database)
    receipt.write(found.newest() + 2 * TRANSACTIONS_PER_REQUEST)  # Litestream uploads once more as it ends
    upload_snapshot(litestream, url, litestream.folder / "scratch")


def _prepare(litestream: Litestream, url: str, receipt: Receipt, database: sqlite3.Connection) -> Listing:
    """Makes sure that the store's file may replace the copy, and that Litestream will upload all of it."""
    found = litestream.listing(url)
    receipt.check(found)
    if found.newest() > found.newest_at(UPLOADS) + _LONGEST_LEAD:
        raise Damaged(url, "its newest files have been deleted; delete the rest, and a new copy will be made")
    if pragmas.first_damage(database):
        raise Problem("BackupStale", f"{litestream.database} is damaged, and must not replace the copy")
    # Litestream would go on from its last upload if it found that in the log, though what followed may have been overwritten.
    with closing(pragmas.connect_existing(litestream.database, "rw", _BUSY_SECONDS)) as writer:
        if not pragmas.empty_log(writer):
            raise Problem("BackupStale", f"{litestream.database} is busy, so uploads cannot begin yet")
    return found
