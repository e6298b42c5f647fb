"""Where a cluster's copy is, and how it is fetched.

It is under <url>/<namespace>/<name>/store. That is a stored format of three parts, each in Litestream 0.5's own layout:

the folder itself  The last day: each upload for five minutes, a merged file for each minute, and a snapshot every two hours.
history/           A snapshot of the restored file, for each 12 hours of the retention.
probe/             A tiny file, on which the rights are tried.
"""

import sys
from contextlib import closing
from datetime import datetime
from pathlib import Path

from launcher.bucket.listing import SNAPSHOTS
from launcher.bucket.litestream import Litestream
from launcher.sqlite import file


def copy_of(cluster_url: str) -> str:
    return f"{cluster_url}/store"


def history_of(copy_url: str) -> str:
    """It has a whole file for each proof. The copy itself goes back only a day."""
    return f"{copy_url}/history"


def probe_of(copy_url: str) -> str:
    """It has a tiny file, on which the bucket's rights are tried."""
    return f"{copy_url}/probe"


def download(litestream: Litestream, url: str, path: Path, until: str = "") -> bool:
    """Fetches the file as it was at a time, or at its last upload. Returns False if there is no copy, or none that old."""
    remove(path)
    newest = litestream.listing(url).newest()
    if not newest:
        return False
    if until:
        _restore(litestream, url, path, "-timestamp", until, "-if-replica-exists")
    else:
        # Naming the transaction makes a gap in the copy an error, where Litestream might stop short of it.
        _restore(litestream, url, path, "-txid", f"{newest:016x}")
    if until and not path.exists():
        download_snapshot(litestream, history_of(url), path, datetime.fromisoformat(until).timestamp())
    if path.exists():
        print(f"fetched {url}, as it was at {until or 'its last upload'}", file=sys.stderr)
    return path.exists()


def download_snapshot(litestream: Litestream, url: str, path: Path, until: float) -> bool:
    """Fetches the last one from before a time. Returns False if there is none."""
    remove(path)
    # The listing leaves out fractions of a second.
    earlier = [piece.last for piece in litestream.level(url, SNAPSHOTS).pieces if piece.uploaded + 1 <= until]
    if earlier:
        _restore(litestream, url, path, "-txid", f"{max(earlier):016x}")
    return bool(earlier)


def last_write_in(path: Path) -> int:
    """Returns the time of a fetched file's last commit, or 0 if it has none. It has every event from before then."""
    with closing(file.File(path)) as opened:
        [(seconds,)] = opened.query("SELECT coalesce(max(seen), (SELECT max(last_write) FROM slc_streams), 0) FROM slc_writers")
    return int(seconds)


def remove(database: Path) -> None:
    for path in database.parent.glob(database.name + "*"):
        path.unlink()


def _restore(litestream: Litestream, url: str, path: Path, *end: str) -> None:
    litestream.run(url, ["restore", "-integrity-check", "quick", "-o", str(path), *end, str(litestream.database)])
