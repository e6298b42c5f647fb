"""The sidecar's decisions, with stand-ins for Litestream."""

import shutil
import time
from contextlib import closing
from pathlib import Path
from unittest import mock

from launcher import entries
from launcher.backup import auditor, replicator, session
from launcher.backup.auditor import Auditor, Verdict
from launcher.backup.comparison import Comparison
from launcher.backup.schedule import Schedule
from launcher.backup.uploader import Transactions
from launcher.bucket.freshness import SharedFolder
from launcher.bucket.listing import Listing, Piece
from launcher.bucket.litestream import Damaged, Litestream, Problem
from launcher.bucket.receipt import Receipt
from launcher.settings import BackupSettings
from launcher.sqlite import pragmas
from launcher.storage.model import Position
from launcher_test import fixtures
from launcher_test.fixtures import deletion, write

URL = "s3://bucket/ns/c/store"
HOUR = 3600
DAY = 24 * HOUR


class SidecarTestCase(fixtures.TestCase):
    def setUp(self):
        super().setUp()
        self.file = self.open_file()
        self.pieces = []
        self.enterContext(mock.patch.object(Litestream, "level", lambda _, url, level, *__: Listing(Listing(self.pieces).at(level))))
        self.start_uploader = self.enterContext(mock.patch.object(session, "Uploader"))
        self.uploader = self.start_uploader.return_value
        self.uploader.upload.return_value = Transactions(1, 1)
        self.uploader.has_too_much_scratch.return_value = False
        self.litestream = Litestream(fixtures.bucket_settings(self.folder))

    def receipt(self):
        return Receipt(self.folder, URL)


class LastUploadTest(SidecarTestCase):
    def setUp(self):
        super().setUp()
        self.shared = SharedFolder(self.folder)
        self.shared.vouch_for_file()
        self.enterContext(mock.patch.object(replicator, "signal"))
        self.sidecar = replicator.Replicator(BackupSettings(fixtures.bucket_settings(self.folder), retention_seconds=60))
        self.sidecar.auditor.verdict = Verdict(5, is_trusted=True)

    def run_once(self):
        self.sidecar.stop()
        self.sidecar.run()
        return self.shared.freshness()

    def test_before_an_upload_the_log_is_empty_and_the_receipt_is_raised(self):
        seen = []

        def upload(announce):
            announce(6)
            seen.append((Path(self.folder, "store.db-wal").stat().st_size, self.receipt().transaction))
            return Transactions(1, 1)

        self.uploader.upload.side_effect = upload
        freshness = self.run_once()
        self.assertEqual(seen, [(0, 6)])
        self.assertEqual((self.receipt().transaction, self.receipt().through, self.receipt().proven), (1, freshness.through, 5))
        self.assertGreater(freshness.through, 0)

    def test_a_try_that_began_before_the_stop_is_not_the_last(self):
        def fail_during_stop(_):
            self.sidecar.stop()
            self.uploader.upload.side_effect = lambda _: Transactions(1, 1)
            raise Problem("BackupUnreachable", "down")

        self.uploader.upload.side_effect = fail_during_stop
        self.sidecar.run()
        self.assertGreater(self.shared.freshness().through, 0)

    def test_a_failed_upload_does_not_make_the_copy_fresh(self):
        self.uploader.upload.side_effect = Problem("BackupUnreachable", "refused", 403)
        self.assertEqual(self.run_once(), (0, 0, False, "refused", 403))

    def test_nor_does_one_for_which_the_auditor_does_not_vouch(self):
        for verdict, status in ((Verdict(), 425), (Verdict(5, True, Problem("BackupUnreachable", "down")), 502)):
            self.sidecar.auditor.verdict = verdict
            freshness = self.run_once()
            self.assertEqual((freshness.through, freshness.status), (0, status))

    def test_a_file_for_which_the_store_does_not_vouch_is_not_uploaded(self):
        self.shared.doubt_file()
        self.run_once()
        self.uploader.upload.assert_not_called()

    def test_the_copy_of_another_claim_is_left_alone_even_if_it_seems_damaged(self):
        self.pieces = [Piece(0, 1, 1, 0)]
        upload_snapshot = self.enterContext(mock.patch.object(session, "upload_snapshot"))
        for self.sidecar.auditor.wants_new_copy in (False, True):
            self.assertEqual(self.run_once().status, 409)
        self.uploader.upload.assert_not_called()
        upload_snapshot.assert_not_called()

    def test_a_copy_that_has_lost_its_newest_uploads_is_left_alone(self):
        self.receipt().write(2000)
        self.pieces = [Piece(0, 10, 10, 0), Piece(1, 1, 2000, 0)]
        self.assertIn("have been deleted", self.run_once().problem)
        self.uploader.upload.assert_not_called()


class SessionTest(SidecarTestCase):
    def start(self):
        """Returns for how many hours Litestream is to keep a snapshot."""
        self.now = time.time()
        database = self.enterContext(closing(pragmas.connect_existing(self.litestream.database, "ro")))
        self.session = session.Session(self.litestream, URL, Schedule(7 * DAY), self.receipt(), database)
        self.session.upload_changes(is_last=False)
        return int(self.start_uploader.call_args.args[4]["snapshot"]["retention"].removesuffix("s")) // HOUR

    def goes_on_after(self, seconds, has_changed=True):
        self.now += seconds
        if has_changed:
            self.file.try_a_write()
        with mock.patch("time.time", return_value=self.now):
            return self.session.upload_changes(is_last=False)

    def test_a_change_after_a_long_pause_takes_a_new_session(self):
        self.assertEqual(self.start(), 26)
        self.assertTrue(all(self.goes_on_after(HOUR) for _ in range(60)))
        self.assertTrue(self.goes_on_after(30 * DAY, has_changed=False))
        self.assertFalse(self.goes_on_after(1))

    def test_a_restart_between_two_snapshots_is_no_pause(self):
        self.receipt().write(1)
        self.pieces = [Piece(level, 1, 1, time.time() - hours * HOUR) for level in (0, 9) for hours in (1.9, 3.9)]
        self.assertEqual(self.start(), 26)
        self.assertTrue(all(self.goes_on_after(HOUR) for _ in range(60)))

    def test_the_snapshot_from_before_a_pause_is_kept_for_a_day_after_it_and_no_longer(self):
        self.receipt().write(1)
        self.pieces = [Piece(level, 1, 1, time.time() - 30 * DAY) for level in (0, 9)]
        self.assertEqual(self.start(), 31 * 24)
        self.assertEqual([self.goes_on_after(HOUR) for _ in range(27)], [True] * 26 + [False])


class AuditorTest(SidecarTestCase):
    def setUp(self):
        super().setUp()
        self.pieces = [Piece(9, 1, 1, time.time()), Piece(0, 2, 2, time.time())]
        self.enterContext(mock.patch.object(auditor, "history"))
        self.enterContext(mock.patch.object(auditor.copies, "download_snapshot"))
        self.download = self.enterContext(mock.patch.object(auditor.copies, "download"))
        self.comparison = self.enterContext(mock.patch.object(auditor, "Comparison")).return_value
        self.comparison.first_difference.return_value = ""
        self.auditor = Auditor(self.litestream, URL, Schedule(7 * DAY), mock.Mock(await_next=lambda: 2))

    def judge(self, after=0):
        with mock.patch("time.time", return_value=time.time() + after):
            verdict = self.auditor.verdict = self.auditor._judge()
        return verdict.is_trusted, verdict.problem and verdict.problem.status, self.auditor.wants_new_copy

    def test_it_restores_at_first_and_then_twice_a_day(self):
        restores = []
        for after in (0, 60, 11 * HOUR, 12 * HOUR + 1):
            self.assertEqual(self.judge(after), (True, None, False))
            restores.append(self.download.call_count)
        self.assertEqual(restores, [1, 1, 1, 2])

    def test_a_copy_that_differs_is_made_anew_and_only_a_proof_clears_it(self):
        self.judge()
        self.comparison.first_difference.return_value = "it lacks events"
        self.assertEqual(self.judge(DAY), (False, 422, True))
        self.assertEqual(self.judge(), (False, 422, True))

    def test_an_outage_is_no_reason_for_a_new_copy(self):
        self.judge()
        for error, judged in ((Problem("BackupUnreachable", "down"), (True, 502, False)), (Damaged(URL, "a gap"), (False, 422, True))):
            self.download.side_effect = error
            self.assertEqual(self.judge(DAY), judged)

    def test_uploads_that_pile_up_count_only_with_a_complaint(self):
        self.pieces.append(Piece(0, 1, 1, time.time() - HOUR))
        self.assertEqual(self.judge(), (True, None, False))
        self.auditor.complaint = "level=ERROR AccessDenied"
        self.assertEqual(self.judge(), (False, 403, False))


class ComparisonTest(fixtures.TestCase):
    async def asyncSetUp(self):
        self.file = self.open_file()
        self.storage = fixtures.LocalStorage(self.file)
        await self.storage.change(*(write(b"ns\xff" + name, latency) for name in (b"a", b"b", b"c") for latency in (1, 2)))

    def copy(self, *statements):
        self.file.empty_log()
        path = Path(shutil.copy(self.folder / "store.db", self.folder / "copy.db"))
        with closing(pragmas.connect_existing(path, "rw")) as connection:
            connection.executescript(";".join(statements))
        return path

    def begin(self):
        return self.enterContext(closing(Comparison(self.folder / "store.db")))

    async def test_writes_folds_and_deletions_meanwhile_are_no_difference(self):
        comparison = self.begin()
        await self.storage.change(write(b"ns\xffa", 3), deletion(b"ns\xffb"))
        restored = self.copy()
        [tail] = await self.storage.read([Position(b"ns\xffa")])
        await self.storage.fold([(Position(b"ns\xffa", tail.version, tail.stamp), entries.of_state(entries.replay(tail.entries).to_dict()))])
        await self.storage.change(write(b"ns\xffa", 4), write(b"ns\xffb", 5), deletion(b"ns\xffc"), write(b"ns\xffc", 6), write(b"ns\xffd", 7))
        self.assertEqual(comparison.first_difference(restored), "")

    async def test_a_file_from_before_the_last_write_lacks_events(self):
        restored = self.copy()
        await self.storage.change(write(b"ns\xffb", 3))
        self.assertEqual(self.begin().first_difference(restored), "it lacks events of the stream 'b' in namespace 'ns'")

    def test_each_kind_of_wrong_row_shows(self):
        for statement in (
            "DELETE FROM slc_streams",
            "UPDATE slc_streams SET origins = 'another'",
            "UPDATE slc_streams SET events = 1",
            "DELETE FROM slc_entries WHERE version = 1",
            "UPDATE slc_entries SET stamp = 0 WHERE version = 2",
            "UPDATE slc_entries SET data = x'45' WHERE version = 1",
            "UPDATE slc_entries SET data = x'45' WHERE version = 2",
        ):
            with closing(Comparison(self.folder / "store.db")) as comparison:
                self.assertIn("the stream 'a'", comparison.first_difference(self.copy(statement)), statement)
