import json
from unittest import mock

from launcher.bucket.freshness import Freshness, SharedFolder
from launcher.bucket.litestream import Extent, Litestream
from launcher.bucket.receipt import Receipt
from launcher_test import fixtures

URL = "s3://bucket/ns/c/store"


class ReceiptTest(fixtures.TestCase):
    def test_it_is_a_stored_format(self):
        Receipt(self.folder, URL).write(7, 1.5)
        text = (self.folder / "backup-receipt-ea3dfe10a12369a2.json").read_text()
        self.assertEqual(json.loads(text), {"url": URL, "transaction": 7, "through": 1.5})

    def test_a_copy_may_be_behind_it_but_not_ahead(self):
        Receipt(self.folder, URL).write(7, 0)
        receipt = Receipt(self.folder, URL)
        receipt.check(0)
        receipt.check(7)
        with self.assert_status(409, "did not come from this claim"):
            receipt.check(8)

    def test_each_url_has_its_own(self):
        Receipt(self.folder, URL).write(7, 0)
        Receipt(self.folder, URL + "2").write(9, 0)
        self.assertEqual(Receipt(self.folder, URL).transaction, 7)

    def test_a_later_one_takes_the_same_room(self):
        receipt = Receipt(self.folder, URL)
        receipt.write(123456789, 123456.789)
        [path] = self.folder.iterdir()
        before = path.stat()
        receipt.write(1, 0)
        self.assertEqual((path.stat().st_ino, path.stat().st_size), (before.st_ino, before.st_size))
        self.assertEqual(Receipt(self.folder, URL).transaction, 1)

    def test_a_damaged_one_vouches_for_nothing(self):
        Receipt(self.folder, URL).write(7, 0)
        [path] = self.folder.iterdir()
        path.write_bytes(bytes(2048))
        with self.assert_status(409):
            Receipt(self.folder, URL).check(1)


class SharedFolderTest(fixtures.TestCase):
    def test_one_container_sees_what_the_other_says(self):
        store = SharedFolder(self.folder)
        sidecar = SharedFolder(self.folder)
        self.assertEqual((store.freshness().through, sidecar.is_file_sound()), (0, False))
        sidecar.set_freshness(Freshness(1.5, "refused", 403))
        store.vouch_for_file()
        self.assertEqual((store.freshness(), sidecar.is_file_sound()), ((1.5, "refused", 403), True))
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
            ("operation error S3: connection refused", "BackupUnreachable", 502),
            ("s3: cannot write: no space left on device", "CannotSave", 502),
            ("checksum mismatch", "BackupDamaged", 502),
        ):
            problem = self.litestream.problem_with(URL, error)
            self.assertEqual((problem.reason, problem.status), (reason, status), error)

    def test_a_snapshot_may_be_ahead_of_the_uploads(self):
        files = [{"level": 0, "max_txid": "0f"}, {"level": 9, "max_txid": "11"}, {"level": 0, "max_txid": "0e"}]
        for listed, extent in ((files, Extent(newest=17, newest_upload=15)), ([], Extent(0, 0))):
            with mock.patch.object(self.litestream, "run", return_value=json.dumps(listed)):
                self.assertEqual(self.litestream.extent(URL, patience=1), extent)

    def test_one_that_was_killed_has_not_found_damage(self):
        self.enterContext(mock.patch("subprocess.run", return_value=mock.Mock(returncode=-9, stderr="")))
        with self.assert_status(502) as raised:
            self.litestream.extent(URL, patience=1)
        self.assertEqual(raised.exception.reason, "BackupUnreachable")
