"""Runs beside the server, and copies its file to the bucket every few seconds."""

import contextlib
import http.client
import signal
import socket
import sqlite3
import sys
import time
from contextlib import closing

import bucket
from bucket import OWN, Problem
from freshness import FILE_CHECKED, HURRY, Freshness, hurry
from layout import PATH
from receipt import Receipt
from uploader import Transactions, Uploader

INTERVAL = 5
# Litestream makes up to this many transactions of one upload, if it empties the write-ahead log on the way.
TRANSACTIONS_PER_UPLOAD = 3
# The bucket is checked for another writer this often. After a short pause, it is also checked before the next upload.
CHECK_SECONDS, PAUSE_SECONDS = 300, 20
LAST_UPLOAD_SECONDS = 15
# A snapshot can be a few transactions ahead of the uploads, if Litestream was cut off. No more than this, unless files were deleted.
LONGEST_GAP = 30


class Replicator:
    def __init__(self) -> None:
        self.receipt = Receipt.read()
        self.freshness = Freshness.read()
        self.stopping = False
        HURRY.unlink(missing_ok=True)
        self.alarm = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.alarm.bind(str(HURRY))

    def run(self) -> None:
        """Litestream runs only while the bucket works. Otherwise it would pile up files, and keep the server's log from being emptied."""
        while not self.stopping or FILE_CHECKED.exists():
            try:
                if not FILE_CHECKED.exists():
                    self.sleep(0.2)
                elif self.replicate():
                    return
            except (Problem, OSError, sqlite3.Error, http.client.HTTPException) as error:
                self.report(error if isinstance(error, Problem) else Problem("BackupStale", f"cannot upload to {OWN}: {error!r}"))
                if self.stopping:
                    return
                self.sleep(INTERVAL)

    def replicate(self) -> bool:
        """Returns True after the last upload, and False if it must be started again."""
        found = bucket.position(OWN, patience=30)
        self.receipt.check(found.newest)
        if found.newest > found.newest_upload + LONGEST_GAP:
            raise Problem("BackupDamaged", f"the newest files at {OWN} have been deleted; delete the rest, and a new copy will be made")
        newest, version, checked, uploaded = Transactions(found.newest, found.newest_upload), None, time.time(), time.time()

        with closing(Uploader()) as uploader, closing(sqlite3.connect(f"file:{PATH}?mode=ro", uri=True)) as database:
            if database.execute("PRAGMA quick_check(1)").fetchall() != [("ok",)]:
                raise Problem("BackupStale", f"{PATH} is damaged, and must not replace the copy")
            while FILE_CHECKED.exists():
                is_last, started, previous = self.stopping, time.time(), version
                version = database.execute("PRAGMA data_version").fetchall()
                if started - checked > CHECK_SECONDS or version != previous and started - max(checked, uploaded) > PAUSE_SECONDS:
                    checked, in_bucket = started, bucket.position(OWN, patience=10, level="0").newest
                    self.receipt.check(in_bucket)
                    if in_bucket < newest.uploaded:  # someone has emptied the bucket
                        return False
                if version != previous:
                    self.allow_beyond(newest.local)
                    newest, uploaded = uploader.upload(self.allow_beyond), time.time()
                    # A snapshot got there before its upload did. Only a whole file that comes after it puts that right.
                    if found.newest_upload < found.newest:
                        return False
                self.confirm(newest.local, started, durably=version != previous or is_last)
                if is_last:
                    return True
                self.sleep(started + INTERVAL - time.time())
        return False

    def allow_beyond(self, transaction: int) -> None:
        self.receipt.transaction = max(self.receipt.transaction, transaction + TRANSACTIONS_PER_UPLOAD)
        self.receipt.write()

    def confirm(self, transaction: int, through: float, durably: bool) -> None:
        if durably or through - self.receipt.through > 60:
            self.receipt = Receipt(OWN, transaction, through)
            self.receipt.write()
        if self.freshness.problem:
            print(f"the copy at {OWN} is up to date again", file=sys.stderr)
        self.freshness = Freshness(through)
        self.freshness.write()

    def report(self, problem: Problem) -> None:
        if str(problem) != self.freshness.problem:
            print(problem, file=sys.stderr)
        self.freshness = Freshness(self.freshness.through, str(problem), problem.status)
        self.freshness.write()

    def sleep(self, seconds: float) -> None:
        self.alarm.settimeout(min(max(seconds, 0.01), INTERVAL))
        with contextlib.suppress(TimeoutError):
            self.alarm.recv(1)

    def stop(self, *_: object) -> None:
        """The kubelet stops this container after the server, so one more upload has every event."""
        if self.freshness.problem:
            sys.exit(0)
        self.stopping = True
        signal.signal(signal.SIGALRM, lambda *_: sys.exit(0))
        signal.alarm(LAST_UPLOAD_SECONDS)
        hurry()


if __name__ == "__main__":
    replicator = Replicator()
    signal.signal(signal.SIGTERM, replicator.stop)
    replicator.run()
