"""Judges the copy, in a thread beside the uploads. A proof restores it. Between proofs, a check looks at the list of its pieces."""

import math
import shutil
import time
from contextlib import closing
from http import HTTPStatus
from typing import NamedTuple

from launcher.backup import history
from launcher.backup.comparison import Comparison
from launcher.backup.rounds import Rounds
from launcher.backup.schedule import Schedule
from launcher.backup.uploader import FAILURES, failed_upload
from launcher.bucket import copies
from launcher.bucket.listing import SNAPSHOTS, UPLOADS, Listing
from launcher.bucket.litestream import Damaged, Litestream, Problem
from launcher.sqlite import file

_LONGEST_RETRY_SECONDS = 300


class Verdict(NamedTuple):
    """The first two are as in Freshness."""

    proven: float = 0
    is_trusted: bool = False
    problem: Problem | None = None


class Auditor:
    def __init__(self, litestream: Litestream, url: str, schedule: Schedule, rounds: Rounds) -> None:
        self.verdict = Verdict()
        # The uploader's last complaint comes in through the first. The second stays set until the copy has been made anew.
        self.complaint = ""
        self.wants_new_copy = False
        self._litestream = litestream
        self._url = url
        self._schedule = schedule
        self._rounds = rounds
        self._folder = litestream.folder / "proof"
        self._proof_due = 0.0

    def run(self) -> None:
        retry_seconds = 0
        while True:
            self._rounds.await_next()  # the copy is this claim's to judge only while it uploads
            before = self.verdict
            self.verdict = self._judge()
            if self.verdict != before:
                self._rounds.await_next()  # which reports it
            if self.verdict.problem is None:
                retry_seconds = 0
                time.sleep(self._schedule.check)
            else:
                time.sleep(retry_seconds)
                retry_seconds = min(2 * retry_seconds + 1, _LONGEST_RETRY_SECONDS)

    def _judge(self) -> Verdict:
        """After any failure, only a proof clears the copy."""
        started = time.time()
        try:
            shutil.rmtree(self._folder, ignore_errors=True)
            self._folder.mkdir()
            if self.verdict.problem is None and started < self._proof_due <= started + self._schedule.proof:
                self._check()
                return self.verdict
            self._prove()
            return Verdict(started, is_trusted=True)
        except FAILURES as error:
            problem = error if isinstance(error, Problem) else Problem("BackupStale", f"cannot prove the copy at {self._url}: {error!r}")
            self.wants_new_copy = isinstance(problem, Damaged)
            may_pass = problem.status == HTTPStatus.BAD_GATEWAY  # such as a moment's outage
            return Verdict(self.verdict.proven, self.verdict.is_trusted and may_pass, problem)
        finally:
            shutil.rmtree(self._folder, ignore_errors=True)

    def _check(self) -> None:
        uploaded = self._rounds.await_next()
        listing = self._litestream.listing(self._url)
        if listing.reach() < uploaded:
            raise Damaged(self._url, "some of its files have been deleted")
        self._check_upkeep(listing)
        probe = copies.probe_of(self._url)
        if not copies.download_snapshot(self._litestream, probe, self._folder / "read.db", math.inf):
            raise Damaged(self._url, f"{probe} has been deleted")

    def _check_upkeep(self, listing: Listing) -> None:
        """Uploads pile up, in the bucket and in scratch space, if Litestream cannot merge or delete them."""
        times = [piece.uploaded for piece in listing.at(UPLOADS)]
        longest = self._schedule.uploads_kept + 2 * self._schedule.merge
        if not times or max(times) - min(times) <= longest:
            self.complaint = ""
        elif self.complaint:
            raise failed_upload(self._litestream, self._url, self.complaint)

    def _prove(self) -> None:
        history.add(self._litestream, copies.probe_of(self._url), self._folder / "probe.db", retention=0)
        restored = self._folder / file.NAME
        with closing(Comparison(self._litestream.database)) as comparison:
            self._check()  # which first waits for an upload
            if not copies.download(self._litestream, self._url, restored):
                raise Damaged(self._url, "it has been deleted")
            difference = comparison.first_difference(restored)
        if difference:
            raise Damaged(self._url, difference)

        # The history gets a file each period, however often the store restarts.
        url = copies.history_of(self._url)
        added = max((piece.uploaded for piece in self._litestream.level(url, SNAPSHOTS).pieces), default=0)
        if time.time() >= added + self._schedule.proof:
            added = time.time()
            history.add(self._litestream, url, restored, self._schedule.retention)
        self._proof_due = min(added, time.time()) + self._schedule.proof
