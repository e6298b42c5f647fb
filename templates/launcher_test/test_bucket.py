import json
import time
from unittest import mock

from launcher.bucket.freshness import Freshness, SharedFolder
from launcher.bucket.listing import Listing, Piece
from launcher.bucket.litestream import Litestream
from launcher.bucket.receipt import Receipt
from launcher_test import fixtures

URL = "s3://bucket/ns/c/store"


def copy_up_to(transaction, uploaded=0):
    return Listing([Piece(0, transaction, transaction, uploaded)])


class ReceiptTest(fixtures.TestCase):
    def test_it_is_a_stored_format(self):
        Receipt(self.folder, URL).write(7)
        text = (self.folder / "backup-receipt-ea3dfe10a12369a2.json").read_text()
        self.assertEqual(json.loads(text), {"url": URL, "transaction": 7, "through": 0, "proven": 0, "written": mock.ANY})

    def test_a_copy_may_be_behind_it_but_not_ahead(self):
        Receipt(self.folder, URL).write(7)
        receipt = Receipt(self.folder, URL)
        receipt.check(copy_up_to(0))
        receipt.check(copy_up_to(7))
        with self.assert_status(409, "did not come from this claim"):
            receipt.check(copy_up_to(8))

    def test_a_copy_that_began_anew_since_is_ahead_of_it(self):
        Receipt(self.folder, URL).write(500)
        receipt = Receipt(self.folder, URL)
        receipt.check(copy_up_to(3, time.time()))
        receipt.check(copy_up_to(495, time.time() + 3600))
        with self.assert_status(409):
            receipt.check(copy_up_to(3, time.time() + 3600))

    def test_each_url_has_its_own(self):
        Receipt(self.folder, URL).write(7)
        Receipt(self.folder, URL + "2").write(9)
        self.assertEqual(Receipt(self.folder, URL).transaction, 7)

    def test_a_later_one_takes_the_same_room(self):
        receipt = Receipt(self.folder, URL)
        receipt.write(123456789)
        [path] = self.folder.iterdir()
        before = path.stat()
        receipt.write(1)
        self.assertEqual((path.stat().st_ino, path.stat().st_size), (before.st_ino, before.st_size))
        self.assertEqual(Receipt(self.folder, URL).transaction, 1)

    def test_a_damaged_one_vouches_for_nothing(self):
        Receipt(self.folder, URL).write(7)
        [path] = self.folder.iterdir()
        path.write_bytes(bytes(2048))
        with self.assert_status(409):
            Receipt(self.folder, URL).check(copy_up_to(1))


class SharedFolderTest(fixtures.TestCase):
    def test_one_container_sees_what_the_other_says(self):
        store = SharedFolder(self.folder)
        sidecar = SharedFolder(self.folder)
        self.assertEqual((store.freshness().through, sidecar.is_file_sound()), (0, False))
        sidecar.set_freshness(Freshness(1.5, 1, True, "refused", 403))
        store.vouch_for_file()
        self.assertEqual((store.freshness(), sidecar.is_file_sound()), ((1.5, 1, True, "refused", 403), True))
        store.doubt_file()
        self.assertFalse(sidecar.is_file_sound())


class LitestreamTest(fixtures.TestCase):
    def setUp(self):
        super().setUp()
        variables = {"AWS_ACCESS_KEY_ID": "key", "AWS_SECRET_ACCESS_KEY": "key-too", "AWS_SESSION_TOKEN": "ticket", "AWS_REGION": "north"}
        self.litestream = Litestream(fixtures.bucket_settings(self.folder, **variables))

    def test_no_part_of_a_credential_is_quoted(self):
        problem = self.litestream.problem_with(URL, "Error: key-too, key, ticket, north")
        self.assertTrue(str(problem).endswith("damaged: [hidden], [hidden], [hidden], north"), problem)

    def test_what_its_errors_mean(self):
        for error, reason, status in (
            ("operation error S3: ListObjectsV2, StatusCode: 403", "BackupUnreachable", 403),
            ("operation error S3: get credentials: none", "BackupUnreachable", 403),
            ("failed to delete files: Access Denied.", "BackupUnreachable", 403),
            ("operation error S3: get credentials: no EC2 IMDS role found", "BackupUnreachable", 401),
            ("operation error S3: connection refused", "BackupUnreachable", 502),
            ("s3: cannot write: no space left on device", "CannotSave", 502),
            ("checksum mismatch", "BackupDamaged", 422),
        ):
            problem = self.litestream.problem_with(URL, error)
            self.assertEqual((problem.reason, problem.status), (reason, status), error)

    def test_one_that_was_killed_has_not_found_damage(self):
        self.enterContext(mock.patch("subprocess.run", return_value=mock.Mock(returncode=-9, stderr="")))
        with self.assert_status(502) as raised:
            self.litestream.listing(URL)
        self.assertEqual(raised.exception.reason, "BackupUnreachable")


class ListingTest(fixtures.TestCase):
    def test_a_restore_reaches_as_far_as_the_pieces_follow_each_other(self):
        for why, pieces, reach in (
            ("nothing", [], 0),
            ("uploads alone", [(0, 2, 2), (0, 1, 1)], 2),
            ("no start", [(0, 2, 2)], 0),
            ("a gap", [(9, 1, 4), (1, 5, 7), (0, 9, 9)], 7),
            ("a gap before the newest snapshot", [(9, 1, 2), (9, 1, 6), (1, 5, 7), (0, 8, 8)], 8),
        ):
            self.assertEqual(Listing([Piece(*piece, 0) for piece in pieces]).reach(), reach, why)

    def test_only_the_gaps_that_reach_into_a_time_count(self):
        listing = Listing([Piece(9, 1, 1, time) for time in (0, 100, 110)] + [Piece(1, 2, 2, 50)])
        self.assertEqual([listing.longest_gap(since, 130) for since in (99, 100)], [100, 20])
        self.assertEqual(Listing([]).longest_gap(0, 130), 0)
