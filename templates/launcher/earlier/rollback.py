"""Notices that a cluster has been rolled back, so that an earlier release has saved what the store's file, its copy or our tables lack."""

import hashlib
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from launcher.earlier import claims
from launcher.faults import stop
from launcher.sqlite.file import File, Full

# This row of slc_state has the time from which the earlier copies are out of date.
TAKEN_IN_AT = "earlier_until"
# These have what the first claim had of the earlier files when the store last looked, and when that was.
_DIGEST = "earlier_digest"
_SEEN_AT = "earlier_seen"
# In a database, this one has the time of the last save that the makers' table had when it was read.
LAST_SAVE = "earlier_last_save"

_TABLE_CURES = (
    "To go on without what it has saved, delete its StatefulSet, if any, and rename sketchlog_streams. "
    "To take its streams, and lose all that came between the upgrade and the rollback, drop the tables that start with slc_"
)


def note_taking_in(file: File, volume: Path) -> None:
    file.set_state(TAKEN_IN_AT, str(time.time()))
    _note_files(file, volume)


def check_file(file: File, volume: Path, may_be_lost: bool) -> None:
    if not _is_touched(volume, file.state()):
        return
    if _has_saved_since(volume, file.state()) and not may_be_lost:
        stop(
            "EarlierRelease",
            "an earlier release has saved to this claim since the store's file was made. To keep its streams, go back to it, "
            "take a backup, and restore that into a new cluster. To go on with the store's, set spec.keepData to false",
        )
    with suppress(Full):  # then the next start looks again
        _note_files(file, volume)


def check_copy(state: Mapping[str, str], volume: Path) -> None:
    if _has_saved_since(volume, state):
        stop(
            "EarlierRelease",
            "an earlier release has saved to this claim since the store's copy in the bucket was made. "
            "To take the claims' streams, change spec.backup.url. To take the copy's, delete the claim and the pod",
        )


def check_table(state: Mapping[str, str], last_save: float | None) -> None:
    """For a cluster that is made again on a database. It has no old server by which to tell."""
    if last_save is not None and last_save > float(state.get(LAST_SAVE, 0)):
        stop("EarlierRelease", f"an earlier release has saved to sketchlog_streams since it was read. {_TABLE_CURES}")


def refuse_second_upgrade() -> NoReturn:
    """For a database that has our tables while an earlier release's server runs."""
    stop(
        "EarlierRelease",
        f"the database has our tables already. If the cluster was rolled back, they lack what the old server has saved since. {_TABLE_CURES}",
    )


def _note_files(file: File, volume: Path) -> None:
    file.set_state(_DIGEST, _digest_of(volume))
    file.set_state(_SEEN_AT, str(time.time()))


def _is_touched(volume: Path, state: Mapping[str, str]) -> bool:
    return any(path.stat().st_mtime > float(state.get(_SEEN_AT, 0)) for path in _files_in(volume))


def _has_saved_since(volume: Path, state: Mapping[str, str]) -> bool:
    """The time alone would not do, since moving files to another volume can renew it."""
    return _is_touched(volume, state) and _digest_of(volume) != state.get(_DIGEST)


def _digest_of(volume: Path) -> str:
    digest = hashlib.sha256()
    for path in _files_in(volume):
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()


def _files_in(volume: Path) -> list[Path]:
    return sorted(path for path in claims.files_in(volume) if path.name.startswith(claims.FILE) and path.stat().st_size)
