"""What fills a claim, with a stand-in for Litestream."""

import json
import shutil
from contextlib import closing
from pathlib import Path
from unittest import mock

from launcher.bucket.listing import Listing, Piece
from launcher.bucket.litestream import Litestream, Problem
from launcher.bucket.receipt import Receipt
from launcher.restore import fill
from launcher.restore.restorer import Restorer
from launcher.settings import RestoreSettings
from launcher.sqlite.file import File
from launcher_test import fixtures

OWN = "s3://bucket/ns/c/store"
SOURCE = "s3://bucket/ns/source"


class RestoreTest(fixtures.TestCase):
    def setUp(self):
        super().setUp()
        self.copies = {}
        self.claim = self.folder / "claim"
        self.claim.mkdir()
        self.enterContext(mock.patch("tempfile.tempdir", str(self.folder)))
        self.level = self.enterContext(mock.patch.object(Litestream, "level", side_effect=self.level_of))
        self.enterContext(mock.patch.object(Litestream, "run", side_effect=self.download))

    def level_of(self, url, level, *_, **__):
        return Listing([Piece(level, 1, 5, 0)] if url in self.copies else [])

    def download(self, url, arguments):
        shutil.copy(self.copies[url], Path(arguments[arguments.index("-o") + 1]))

    def add_copy(self, url, **state):
        self.copies[url] = self.folder / f"copy-{len(self.copies)}"
        with closing(File(self.copies[url])) as file:
            for name, value in {"came_from": url, **state}.items():
                file.set_state(name, value)

    def restore(self, source="", expects_data=False):
        """Returns the state of the claim's file."""
        claim = fixtures.claim_settings(self.claim)._replace(expects_data=expects_data)
        Restorer(RestoreSettings(claim, fixtures.bucket_settings(self.claim), source, "")).prepare_claim()
        with closing(File(self.claim / "store.db")) as file:
            return file.state()

    def test_with_no_copy_only_a_new_cluster_starts_empty(self):
        with self.assert_stops("^ClaimLost: "):
            self.restore(expects_data=True)
        self.assertFalse((self.claim / "store.db").exists())
        self.assertEqual(self.restore()["streams"], "0")

    def test_a_claim_that_is_filled_from_its_copy_may_go_on_with_it(self):
        self.add_copy(OWN)
        self.assertEqual(self.restore()["came_from"], OWN)
        self.assertEqual(Receipt(self.claim, OWN).transaction, 5)

    def test_restore_from_counts_only_for_a_new_cluster_and_only_once(self):
        self.add_copy(SOURCE + "/store")
        for own_state, expects_data, expected in (
            ({"cluster_uid": "predecessor"}, False, SOURCE + "/store"),
            ({"cluster_uid": "predecessor"}, True, OWN),
            ({"cluster_uid": "predecessor", "restored_from": SOURCE}, False, OWN),
            ({"cluster_uid": "uid"}, False, OWN),
        ):
            self.add_copy(OWN, **own_state)
            state = self.restore(SOURCE, expects_data)
            self.assertEqual((state["came_from"], state["cluster_uid"]), (expected, "uid"), own_state)
            (self.claim / "store.db").unlink()
            self.copies.pop(OWN).unlink()

    def test_a_source_with_no_copy_leaves_the_claim_empty(self):
        with self.assertRaisesRegex(Problem, "where there is no copy"):
            self.restore(SOURCE)
        self.assertFalse((self.claim / "store.db").exists())

    def test_a_claim_that_is_older_than_its_copy_is_refused_unless_the_bucket_is_down(self):
        self.restore()
        Receipt(self.claim, OWN).write(4)
        self.add_copy(OWN)
        with self.assert_status(409):
            self.restore()
        self.level.side_effect = Problem("BackupUnreachable", "down")
        self.assertNotIn("came_from", self.restore())

    def test_each_start_tells_only_this_cluster_what_filled_its_claim(self):
        told = self.enterContext(mock.patch.object(fill, "leave_message"))
        self.add_copy(SOURCE + "/store")
        self.restore(SOURCE)
        self.restore()
        claim = fixtures.claim_settings(self.claim)
        fill.report(claim._replace(cluster_uid="successor"))
        told.assert_not_called()
        fill.report(claim)
        self.assertEqual(json.loads(told.call_args.args[0]), {"reason": "Restored", "message": mock.ANY, "source": SOURCE})
