"""Keeps whole files in the bucket, each as a snapshot. Litestream can thin out no copy, so the older times have this one of their own."""

import time
from contextlib import closing
from pathlib import Path

from launcher.backup.uploader import Uploader, failed_upload
from launcher.bucket.listing import SNAPSHOTS, UPLOADS
from launcher.bucket.litestream import LONG_SECONDS, Damaged, Litestream, Problem
from launcher.sqlite import file

_AT_ONCE = "200ms"


def add(litestream: Litestream, url: str, database: Path, retention: float) -> None:
    """Also deletes what no time within the retention needs. It takes every right to the bucket but that to read, and changes the file's test write."""
    found = litestream.listing(url)
    now = time.time()
    kept = retention + found.longest_gap(now - retention, now)
    settings = {
        "snapshot": {"interval": _AT_ONCE, "retention": f"{kept + 60:.0f}s"},  # Litestream reads the clock a little later
        "levels": [{"interval": _AT_ONCE}],
        "l0-retention": "1ms",
        "l0-retention-check-interval": _AT_ONCE,
    }
    scratch = database.with_name("uploading")
    with closing(file.File(database)) as opened, closing(Uploader(litestream, url, database, scratch, settings, found.newest())) as uploader:
        uploaded = uploader.upload().uploaded
        # The first file needs a second upload, so that there is one to delete. And a kill can leave a snapshot ahead of the uploads.
        while uploaded <= max(1, found.newest()):
            opened.try_a_write()
            uploaded = uploader.upload().uploaded
        _await_snapshot(litestream, url, uploader, uploaded)


def _await_snapshot(litestream: Litestream, url: str, uploader: Uploader, transaction: int) -> None:
    """Litestream never deletes the newest upload. Once the others are gone, it is known that deletions work."""
    started = time.monotonic()
    while uploader.is_running() and time.monotonic() - started < LONG_SECONDS:
        time.sleep(0.3 + (time.monotonic() - started) / 10)
        complaint = uploader.take_complaint()
        if complaint:
            raise failed_upload(litestream, url, complaint)
        uploads = litestream.level(url, UPLOADS).pieces
        if not uploads:
            raise Damaged(url, "it has been deleted")
        if len(uploads) == 1 and litestream.level(url, SNAPSHOTS).newest() >= transaction:
            return
    raise Problem("BackupStale", f"Litestream has made no snapshot at {url}")
