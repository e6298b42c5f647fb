"""Chooses what fills an empty claim: the cluster's own copy, an earlier release's files, or spec.restoreFrom."""

import time
from collections.abc import Mapping
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from launcher import locks
from launcher.bucket.litestream import LOCK_NAME, Litestream, Problem, copy_of
from launcher.bucket.receipt import Receipt
from launcher.earlier import rollback
from launcher.earlier.files import Download, EarlierFiles
from launcher.settings import RestoreSettings
from launcher.sqlite import file

_PATIENCE_SECONDS = 30


class Restorer:
    def __init__(self, settings: RestoreSettings) -> None:
        self._claim = settings.claim
        self._litestream = Litestream(settings.bucket)
        self._cluster_url = settings.bucket.url
        self._own = copy_of(self._cluster_url)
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
            newest = self._litestream.extent(self._own, patience=3, level="0").newest
        except Problem:  # a store that has its data must start without the bucket too
            return
        Receipt(self._volume, self._own).check(newest)  # read anew, since an outgoing pod may still be uploading

    def _fill_claim(self) -> None:
        started = time.time()
        newest = self._litestream.extent(self._own, _PATIENCE_SECONDS).newest
        with file.staging(self._database) as staged:
            state = _state_in(staged) if newest and self._download(self._own, staged) else {}
            has_own_copy = bool(state) and self._prefers(state)
            if has_own_copy:
                rollback.check_copy(state, self._volume)
            else:
                file.refuse_new_file(self._claim)
                self._fill_from_elsewhere(staged)
            _note(staged, "cluster_uid", self._claim.cluster_uid)
            Receipt(self._volume, self._own).write(newest, started if has_own_copy else 0)

    def _fill_from_elsewhere(self, staged: Path) -> None:
        _remove(staged)
        earlier = EarlierFiles.gather(self._claim)
        for folder in earlier.folders():
            url = f"{self._cluster_url}/{folder.name}"
            receipt = Receipt(folder, url)
            if receipt.transaction:  # the claim may be from a snapshot that is older than its copy
                receipt.check(self._litestream.extent(url, _PATIENCE_SECONDS).newest)
        own_copies = self._earlier_copies(self._cluster_url)
        if earlier.exist() or earlier.fetch_first(own_copies) and self._prefers(earlier.first_state()):
            with closing(file.File(staged)) as built:
                earlier.add_to(built, own_copies)
        elif self._source:
            self._download_source(staged, earlier)
            _note(staged, "restored_from", self._source_name)
        else:
            print(f"there is no copy at {self._own}, so the store starts with no streams")

    def _prefers(self, own_state: Mapping[str, str]) -> bool:
        """restoreFrom is for a new cluster, and counts once. After that, the cluster's own copy is the newer one."""
        if not self._source or self._claim.expects_data:
            return True
        return own_state.get("cluster_uid") == self._claim.cluster_uid or own_state.get("restored_from") == self._source_name

    def _download_source(self, staged: Path, earlier: EarlierFiles) -> None:
        until = self._source_time
        if until and datetime.fromisoformat(until) > datetime.now(UTC):
            raise Problem("BackupMissing", f"spec.restoreFrom.time is {until}, which has not come yet")
        url = copy_of(self._source)
        if self._download(url, staged, until):
            return
        copies = self._earlier_copies(self._source, until)
        if not (self._is_before_upgrade(url, staged) and earlier.fetch_first(copies)):
            raise Problem("BackupMissing", f"spec.restoreFrom names {url}, where there is no copy" + (f" from before {until}" if until else ""))
        with closing(file.File(staged)) as built:
            earlier.add_to(built, copies)

    def _is_before_upgrade(self, url: str, staged: Path) -> bool:
        """An earlier release's copies never expire, and must not stand in for later ones that have."""
        if not self._download(url, staged):
            return True
        upgraded = float(_state_in(staged).get(rollback.TAKEN_IN_AT, 0))
        _remove(staged)
        return datetime.fromisoformat(self._source_time).timestamp() < upgraded

    def _earlier_copies(self, cluster_url: str, until: str = "") -> Download:
        return lambda ordinal, path: self._download(f"{cluster_url}/{ordinal}", path, until)

    def _download(self, url: str, path: Path, until: str = "") -> bool:
        """Returns False if there is no copy, or none that old."""
        _remove(path)
        newest = self._litestream.extent(url, _PATIENCE_SECONDS).newest
        if not newest:
            return False
        # Naming the transaction makes a gap in the copy an error, where Litestream might stop short of it.
        end = ["-timestamp", until, "-if-replica-exists"] if until else ["-txid", f"{newest:016x}"]
        self._litestream.run("restore", url, "-integrity-check", "quick", "-o", str(path), *end, patience=6 * 3600)
        if path.exists():
            print(f"fetched {url}, as it was at {until or 'its last upload'}")
        return path.exists()


def _state_in(path: Path) -> dict[str, str]:
    with closing(file.File(path)) as opened:
        return opened.state()


def _note(path: Path, name: str, value: str) -> None:
    with closing(file.File(path)) as opened:
        opened.set_state(name, value)


def _remove(database: Path) -> None:
    for path in database.parent.glob(database.name + "*"):
        path.unlink()
