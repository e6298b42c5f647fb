"""Notices that a cluster has been rolled back, so that an earlier release has saved what the store's file lacks."""

import hashlib
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from launcher.earlier import claims
from launcher.faults import stop
from launcher.store.file import File, Full

# This row of slc_state has the time from which the earlier copies are out of date.
TAKEN_IN_AT = "earlier_until"
# These have what the first claim had of the earlier files when the store last looked, and when that was.
_DIGEST = "earlier_digest"
_SEEN_AT = "earlier_seen"


def note_taking_in(file: File, volume: Path) -> None:
    file.set_state(TAKEN_IN_AT, str(time.time()))
    _note_files(file, volume)


def check_file(file: File, volume: Path, variables: Mapping[str, str]) -> None:
    if not _is_touched(volume, file.state()):
        return
    if _has_saved_since(volume, file.state()) and "SKETCHLOG_EARLIER_MAY_BE_LOST" not in variables:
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
