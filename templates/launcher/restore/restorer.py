"""Chooses what fills an empty claim: the cluster's own copy, an earlier release's files, or spec.restoreFrom."""

import time
from collections.abc import Mapping
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from launcher import locks
from launcher.bucket import copies
from launcher.bucket.listing import UPLOADS
from launcher.bucket.litestream import LOCK_NAME, Litestream, Problem
from launcher.bucket.receipt import Receipt
from launcher.earlier import rollback
from launcher.earlier.files import Download, EarlierFiles
from launcher.restore import fill
from launcher.settings import RestoreSettings
from launcher.sqlite import file
from launcher.storage import clock, tables


class Restorer:
    def __init__(self, settings: RestoreSettings) -> None:
        self._claim = settings.claim
        self._litestream = Litestream(settings.bucket)
        self._cluster_url = settings.bucket.url
        self._own = copies.copy_of(self._cluster_url)
        self._source = settings.source_url
        self._source_time = settings.source_time
        self._source_name = f"{self._source} {self._source_time}".strip()
        self._database = self._litestream.database
        self._volume = settings.claim.folder

    def prepare_claim(self) -> Receipt:
        if file.exists(self._database):
            self._refuse_old_claim()
        else:
            with locks.hold(self._volume / file.LOCK_NAME), locks.hold(self._volume / LOCK_NAME):
                if not file.exists(self._database):  # another pod may have come first
                    self._fill_claim()
        return Receipt(self._volume, self._own)

    def _refuse_old_claim(self) -> None:
        """Whatever this lets pass, the backup container checks again before it writes to the bucket."""
        if not Receipt(self._volume, self._own).transaction:  # the backup is new, and a running cluster must not stop for it
            return
        try:
            uploads = self._litestream.level(self._own, UPLOADS, patience=3)
        except Problem:  # a store that has its data must start without the bucket too
            return
        Receipt(self._volume, self._own).check(uploads)  # read anew, since an outgoing pod may still be uploading

    def _fill_claim(self) -> None:
        started = time.time()
        newest = self._litestream.listing(self._own).newest()
        with file.staging(self._database) as staged:
            state = _state_in(staged) if newest and copies.download(self._litestream, self._own, staged) else {}
            has_own_copy = bool(state) and self._prefers(state)
            if has_own_copy:
                rollback.check_copy(state, self._volume)
                filled = fill.restored(self._own, copies.last_write_in(staged))
            else:
                file.refuse_new_file(self._claim)
                filled = self._fill_from_elsewhere(staged)
            _note(staged, "cluster_uid", self._claim.cluster_uid)
            _start_afresh(staged)
            fill.save(filled, self._claim)
            receipt = Receipt(self._volume, self._own)
            receipt.through = started if has_own_copy else 0
            receipt.write(newest)

    def _fill_from_elsewhere(self, staged: Path) -> fill.Fill:
        copies.remove(staged)
        earlier = EarlierFiles.gather(self._claim)
        for folder in earlier.folders():
            url = f"{self._cluster_url}/{folder.name}"
            receipt = Receipt(folder, url)
            if receipt.transaction:  # the claim may be from a snapshot that is older than its copy
                receipt.check(self._litestream.listing(url))
        own_copies = self._earlier_copies(self._cluster_url)
        if earlier.exist() or earlier.fetch_first(own_copies) and self._prefers(earlier.first_state()):
            with closing(file.File(staged)) as built:
                earlier.add_to(built, own_copies)
            return fill.taken_in()
        if not self._source:
            return fill.empty(self._own)
        self._download_source(staged, earlier)
        _note(staged, "restored_from", self._source_name)
        return fill.restored(copies.copy_of(self._source), copies.last_write_in(staged))._replace(source=self._source_name)

    def _prefers(self, own_state: Mapping[str, str]) -> bool:
        """restoreFrom is for a new cluster, and counts once. After that, the cluster's own copy is the newer one."""
        if not self._source or self._claim.expects_data:
            return True
        return own_state.get("cluster_uid") == self._claim.cluster_uid or own_state.get("restored_from") == self._source_name

    def _download_source(self, staged: Path, earlier: EarlierFiles) -> None:
        until = self._source_time
        if until and datetime.fromisoformat(until) > datetime.now(UTC):
            raise Problem("BackupMissing", f"spec.restoreFrom.time is {until}, which has not come yet")
        url = copies.copy_of(self._source)
        if copies.download(self._litestream, url, staged, until):
            return
        earlier_copies = self._earlier_copies(self._source, until)
        if not (self._is_before_upgrade(url, staged) and earlier.fetch_first(earlier_copies)):
            raise Problem("BackupMissing", f"spec.restoreFrom names {url}, where there is no copy" + (f" from before {until}" if until else ""))
        with closing(file.File(staged)) as built:
            earlier.add_to(built, earlier_copies)

    def _is_before_upgrade(self, url: str, staged: Path) -> bool:
        """An earlier release's copies never expire, and must not stand in for later ones that have."""
        if not copies.download(self._litestream, url, staged):
            return True
        upgraded = float(_state_in(staged).get(rollback.TAKEN_IN_AT, 0))
        copies.remove(staged)
        return datetime.fromisoformat(self._source_time).timestamp() < upgraded

    def _earlier_copies(self, cluster_url: str, until: str = "") -> Download:
        return lambda ordinal, path: copies.download(self._litestream, f"{cluster_url}/{ordinal}", path, until)


def _state_in(path: Path) -> dict[str, str]:
    with closing(file.File(path)) as opened:
        return opened.state()


def _note(path: Path, name: str, value: str) -> None:
    with closing(file.File(path)) as opened:
        opened.set_state(name, value)


def _start_afresh(path: Path) -> None:
    """No stream is about to expire, and no token that has been revoked since comes back."""
    with closing(file.File(path)) as opened:
        opened.query(clock.NOTE_RESTORE)
        opened.query("DELETE FROM slc_state WHERE name = ?", tables.TEAMS)
