"""Runs before the store. It fills an empty claim from the bucket, and refuses a claim that is older than its copy."""

import shutil
import time
from collections.abc import Mapping
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from launcher import locks
from launcher.bucket.freshness import Freshness, SharedFolder
from launcher.bucket.litestream import LOCK_NAME, Litestream, Problem, copy_of
from launcher.bucket.receipt import Receipt
from launcher.faults import Fault, stop
from launcher.store import file

_PATIENCE_SECONDS = 30


def main(variables: Mapping[str, str]) -> None:
    shared = SharedFolder(Path(variables["SKETCHLOG_BACKUP_FOLDER"]))
    try:
        shared.doubt_file()
        shared.set_freshness(Freshness(through=Restorer(variables).prepare_claim().through))
    except Problem as problem:
        stop(problem.reason, str(problem))
    except (OSError, Fault) as error:
        stop("CannotSave", f"cannot write to the volume: {error}")


class Restorer:
    def __init__(self, variables: Mapping[str, str]) -> None:
        self._variables = variables
        self._litestream = Litestream(variables)
        self._cluster_url = variables["SKETCHLOG_BACKUP_URL"]
        self._own = copy_of(self._cluster_url)
        self._cluster_uid = variables.get("SKETCHLOG_CLUSTER_UID", "")
        # From spec.restoreFrom.
        self._source = variables.get("SKETCHLOG_RESTORE_URL", "")
        self._source_time = variables.get("SKETCHLOG_RESTORE_TIME", "")
        self._source_name = f"{self._source} {self._source_time}".strip()

        self._database = self._litestream.database
        self._volume = self._database.parent
        self._staged = self._volume / "restoring" / file.NAME

    def prepare_claim(self) -> Receipt:
        file.refuse_earlier_release(self._volume)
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
        notes = {"cluster_uid": self._cluster_uid}
        through = 0.0
        if newest and self._download(self._own) and self._prefers_own_copy():
            through = started
        elif self._source and not file.is_expected(self._variables):
            self._download_source()
            notes["restored_from"] = self._source_name
        else:
            self._refuse_earlier_release(self._cluster_url)
            file.refuse_new_file(self._variables)
            self._empty_staging()
            print(f"there is no copy at {self._own}, so the store starts with no streams")

        with closing(file.File(self._staged)) as staged:
            for name, value in notes.items():
                staged.set_state(name, value)
            staged.empty_log()  # closing would do it too, but would not say if it failed
        Receipt(self._volume, self._own).write(newest, through)
        for suffix in ("-wal", "-shm", "-journal"):  # those of an earlier file would damage this one
            Path(f"{self._database}{suffix}").unlink(missing_ok=True)
        self._staged.rename(self._database)
        shutil.rmtree(self._staged.parent)

    def _prefers_own_copy(self) -> bool:
        """restoreFrom is for a new cluster, and counts once. After that, the cluster's own copy is the newer one."""
        if not self._source or file.is_expected(self._variables):
            return True
        with closing(file.File(self._staged)) as staged:
            state = staged.state()
        return state.get("cluster_uid") == self._cluster_uid or state.get("restored_from") == self._source_name

    def _download_source(self) -> None:
        until = self._source_time
        if until and datetime.fromisoformat(until) > datetime.now(UTC):
            raise Problem("BackupMissing", f"spec.restoreFrom.time is {until}, which has not come yet")
        url = copy_of(self._source)
        if not self._download(url, until):
            self._refuse_earlier_release(self._source)
            raise Problem("BackupMissing", f"spec.restoreFrom names {url}, where there is no copy" + (f" from before {until}" if until else ""))

    def _refuse_earlier_release(self, cluster_url: str) -> None:
        if self._litestream.extent(f"{cluster_url}/0", _PATIENCE_SECONDS).newest:
            raise Problem("EarlierRelease", f"{cluster_url} has the copies of an earlier release, which this one cannot read; they are left as they are")

    def _download(self, url: str, until: str = "") -> bool:
        """Stages a copy. Returns False if there is none, or none that old."""
        newest = self._litestream.extent(url, _PATIENCE_SECONDS).newest
        if not newest:
            return False
        self._empty_staging()
        # Naming the transaction makes a gap in the copy an error, where Litestream might stop short of it.
        end = ["-timestamp", until, "-if-replica-exists"] if until else ["-txid", f"{newest:016x}"]
        self._litestream.run("restore", url, "-integrity-check", "quick", "-o", str(self._staged), *end, patience=6 * 3600)
        if self._staged.exists():
            print(f"fetched {url}, as it was at {until or 'its last upload'}")
        return self._staged.exists()

    def _empty_staging(self) -> None:
        shutil.rmtree(self._staged.parent, ignore_errors=True)
        self._staged.parent.mkdir()
