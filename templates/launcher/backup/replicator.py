"""Copies the store's file to the bucket every few seconds, and tells the store whether that copy can be relied on."""

import signal
import sys
import time
from collections.abc import Callable
from contextlib import closing
from http import HTTPStatus

from launcher import locks
from launcher.backup.auditor import Auditor
from launcher.backup.rounds import Rounds
from launcher.backup.schedule import UPLOAD_SECONDS, Schedule
from launcher.backup.session import Session, make_anew
from launcher.backup.uploader import FAILURES
from launcher.bucket.copies import copy_of
from launcher.bucket.freshness import Freshness, SharedFolder
from launcher.bucket.litestream import LOCK_NAME, Damaged, Litestream, Problem
from launcher.bucket.receipt import Receipt
from launcher.settings import BackupSettings
from launcher.sqlite import pragmas

_LAST_UPLOAD_SECONDS = 15
# While nothing changes, the receipt's times are saved this often.
_RECEIPT_SECONDS = 60


class Replicator:
    def __init__(self, settings: BackupSettings) -> None:
        self._litestream = Litestream(settings.bucket)
        self._url = copy_of(settings.bucket.url)
        self._shared = SharedFolder(settings.bucket.shared_folder)
        self._schedule = Schedule(settings.retention_seconds)
        self._volume = settings.bucket.data_folder
        self._rounds = Rounds()
        self._freshness = Freshness(self._shared.freshness().through, self._shared.freshness().proven)
        self._is_stopping = False
        self.auditor = Auditor(self._litestream, self._url, self._schedule, self._rounds)

    def run(self) -> None:
        """Litestream runs only while the bucket works. Otherwise it would pile up files, and keep the store's log from being emptied."""
        self._shared.set_freshness(self._freshness)
        while not self._is_stopping or self._shared.is_file_sound():
            is_last_try = self._is_stopping
            try:
                if not self._shared.is_file_sound():
                    self._sleep_until(time.time() + 0.2)
                elif self._replicate():
                    return
            except FAILURES as error:
                self._report_failure(error)
                if is_last_try:
                    return
                self._sleep_until(time.time() + UPLOAD_SECONDS)

    def stop(self, *_: object) -> None:
        """The kubelet stops this container after the store, so one more upload has every event."""
        self._is_stopping = True
        signal.signal(signal.SIGALRM, lambda *_: sys.exit(0))
        signal.alarm(_LAST_UPLOAD_SECONDS)

    def _replicate(self) -> bool:
        """Returns True after the last upload, and False if it must be started again."""
        with locks.hold(self._volume / LOCK_NAME), closing(pragmas.connect_existing(self._litestream.database, "ro")) as database:
            receipt = Receipt(self._volume, self._url)  # another pod may have written it since
            if self.auditor.wants_new_copy:
                receipt.through = 0
                self._report(Freshness(0, self._freshness.proven), self.auditor.verdict.problem)
                make_anew(self._litestream, self._url, receipt, database)
                self.auditor.wants_new_copy = False
            with closing(Session(self._litestream, self._url, self._schedule, receipt, database)) as session:
                return self._keep_uploading(session, receipt)

    def _keep_uploading(self, session: Session, receipt: Receipt) -> bool:
        saved = time.time()
        while self._shared.is_file_sound():
            is_last = self._is_stopping
            started = time.time()
            round_started = time.monotonic()
            if self.auditor.wants_new_copy or not session.upload_changes(is_last):
                return False
            self._report_upload(started)
            is_first_copy = not receipt.through
            receipt.through = self._freshness.through
            receipt.proven = self._freshness.proven
            if is_last or is_first_copy or started - saved > _RECEIPT_SECONDS:
                saved = started
                receipt.write(receipt.transaction)
            if is_last:
                return True
            self.auditor.complaint = session.uploader.take_complaint() or self.auditor.complaint
            self._rounds.finish(round_started, session.newest.uploaded)
            self._sleep_until(started + UPLOAD_SECONDS, self._rounds.is_awaited)
        return False

    def _report_upload(self, started: float) -> None:
        """An upload makes the copy fresher only while the auditor vouches for it."""
        verdict = self.auditor.verdict
        is_sound = verdict.is_trusted and verdict.problem is None
        through = started if is_sound else self._freshness.through
        self._report(Freshness(through, verdict.proven or self._freshness.proven, verdict.is_trusted), verdict.problem)

    def _report_failure(self, error: Exception) -> None:
        problem = error if isinstance(error, Problem) else Problem("BackupStale", f"cannot upload to {self._url}: {error!r}")
        is_lost = isinstance(problem, Damaged) or problem.status == HTTPStatus.CONFLICT
        self._report(self._freshness._replace(is_trusted=self._freshness.is_trusted and not is_lost), problem)

    def _report(self, freshness: Freshness, problem: Problem | None) -> None:
        if problem is not None:
            freshness = freshness._replace(problem=str(problem), status=problem.status)
        elif freshness.is_trusted:  # if it gets old all the same, an upload is slow
            freshness = freshness._replace(status=HTTPStatus.BAD_GATEWAY)
        if freshness.problem != self._freshness.problem:
            print(freshness.problem or f"the copy at {self._url} is being kept again", file=sys.stderr)
        self._freshness = freshness
        self._shared.set_freshness(freshness)

    def _sleep_until(self, end: float, is_woken: Callable[[], bool] = lambda: False) -> None:
        """Ends early on SIGTERM, and if the clock is set back."""
        while not self._is_stopping and not is_woken() and 0 < end - time.time() <= UPLOAD_SECONDS:
            time.sleep(0.1)
