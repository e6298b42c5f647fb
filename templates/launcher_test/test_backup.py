"""The sidecar's decisions, with stand-ins for Litestream."""

from pathlib import Path
from unittest import mock

from launcher.backup import replicator
from launcher.backup.uploader import Transactions
from launcher.bucket.freshness import SharedFolder
from launcher.bucket.litestream import Extent, Litestream, Problem
from launcher.bucket.receipt import Receipt
from launcher.settings import BackupSettings
from launcher_test import fixtures


class LastUploadTest(fixtures.TestCase):
    def setUp(self):
        super().setUp()
        self.open_file()
        self.shared = SharedFolder(self.folder)
        self.shared.vouch_for_file()
        self.extent = self.enterContext(mock.patch.object(Litestream, "extent", return_value=Extent(0, 0)))
        self.upload = self.enterContext(mock.patch.object(replicator, "Uploader")).return_value.upload
        self.upload.return_value = Transactions(1, 1)
        self.enterContext(mock.patch.object(replicator, "signal"))

    def receipt(self):
        return Receipt(self.folder, "s3://bucket/ns/c/store")

    def run_once(self):
        sidecar = replicator.Replicator(BackupSettings(fixtures.bucket_settings(self.folder), retention_seconds=60))
        sidecar.stop()
        sidecar.run()
        return self.shared.freshness()

    def test_before_an_upload_the_log_is_empty_and_the_receipt_is_raised(self):
        seen = []

        def upload(_):
            seen.append((Path(self.folder, "store.db-wal").stat().st_size, self.receipt().transaction))
            return Transactions(1, 1)

        self.upload.side_effect = upload
        freshness = self.run_once()
        self.assertEqual(seen, [(0, 4)])
        self.assertEqual((self.receipt().transaction, self.receipt().through), (1, freshness.through))
        self.assertGreater(freshness.through, 0)

    def test_a_failed_upload_does_not_make_the_copy_fresh(self):
        self.upload.side_effect = Problem("BackupUnreachable", "refused", 403)
        self.assertEqual(self.run_once(), (0, "refused", 403))

    def test_a_file_for_which_the_store_does_not_vouch_is_not_uploaded(self):
        self.shared.doubt_file()
        self.run_once()
        self.upload.assert_not_called()

    def test_the_copy_of_another_claim_is_left_alone(self):
        self.extent.return_value = Extent(1, 1)
        self.assertEqual(self.run_once().status, 409)
        self.upload.assert_not_called()

    def test_a_copy_that_has_lost_its_newest_uploads_is_left_alone(self):
        self.receipt().write(100, 0)
        self.extent.return_value = Extent(newest=100, newest_upload=10)
        self.assertIn("have been deleted", self.run_once().problem)
        self.upload.assert_not_called()
