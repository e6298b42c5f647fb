"""The reading of earlier releases' files. cmd/tests/launcher reads ones that those releases wrote."""

import asyncio
import os
import sqlite3
import time
from contextlib import closing

from launcher.earlier import claims, rollback
from launcher.earlier.files import EarlierFiles
from launcher.storage.model import name_of
from launcher_test import fixtures

_SCHEMA = """
CREATE TABLE sketchlog_streams (namespace, stream_id, payload);
CREATE TABLE operator_origins (namespace, stream_id, origin);
CREATE TABLE operator_state (name, value);
"""
# Of two shards, the first has this id, and the second the other.
FIRST = "d/x"
SECOND = "a/x"


class FilesTest(fixtures.TestCase):
    def setUp(self):
        super().setUp()
        self.file = self.open_file()

    def path_for(self, ordinal):
        (self.folder / str(ordinal)).mkdir(exist_ok=True)
        return self.folder / str(ordinal) / claims.FILE

    def add_file(self, ordinal, totals, namespace="ns", origin=None, **state):
        with closing(sqlite3.connect(self.path_for(ordinal), isolation_level=None)) as database:
            database.executescript("PRAGMA synchronous = OFF;" + _SCHEMA)
            database.executemany("INSERT INTO operator_state VALUES (?, ?)", state.items())
            for stream_id, total in totals.items():
                database.execute("INSERT INTO sketchlog_streams VALUES (?, ?, ?)", (namespace, stream_id, fixtures.compressed(*[1] * total)))
                database.execute("INSERT INTO operator_origins VALUES (?, ?, ?)", (namespace, stream_id, origin))

    def take_in(self, download=None, **earlier):
        """Returns the totals of FIRST and SECOND."""
        gathered = self.folder / "gathered"
        gathered.mkdir(exist_ok=True)
        for claim in self.folder.glob("[0-9]"):
            claim.rename(gathered / claim.name)
        EarlierFiles(fixtures.claim_settings(self.folder, **earlier), gathered).add_to(self.file, download)
        storage = fixtures.LocalStorage(self.file)
        return [asyncio.run(storage.total(name_of("ns", stream_id))) for stream_id in (FIRST, SECOND)]

    def test_the_shares_of_replicas_add_up_even_if_one_backup_went_into_both(self):
        self.add_file(0, {FIRST: 1, SECOND: 2}, origin="backup:1")
        self.add_file(1, {FIRST: 4}, origin="backup:1", shard=0, shards=1)
        self.assertEqual(self.take_in(claims=(1,)), [5, 2])
        self.assertEqual(self.file.state()[claims.TAKEN_IN], "1")

    def test_a_move_that_was_not_decided_has_not_happened(self):
        self.add_file(0, {FIRST: 1, SECOND: 2}, shard=0, shards=1, moving_to=2)
        self.add_file(1, {SECOND: 4}, shard=1)
        self.assertEqual(self.take_in(), [1, 2])

    def test_after_a_decided_move_the_rows_that_were_left_behind_do_not_count(self):
        self.add_file(0, {FIRST: 1, SECOND: 2}, shard=0, shards=1, moving_to=2, decided=1)
        self.add_file(1, {SECOND: 4}, shard=1)
        self.assertEqual(self.take_in(), [1, 4])

    def test_the_markers_of_the_earlier_backup_command_are_no_streams(self):
        self.add_file(0, {FIRST: 1}, namespace="sketchlog-operator-backup-1")
        self.take_in()
        self.assertEqual(self.file.state()["streams"], "0")

    def test_a_missing_shard_is_given_up_only_by_a_blank_claim(self):
        self.add_file(0, {FIRST: 1}, shard=0, shards=2)
        with self.assert_stops("sketchlog-1 is missing"):
            self.take_in()
        self.assertEqual(self.take_in(claims=(1,)), [1, None])

    def test_a_missing_shard_comes_from_its_copy(self):
        self.add_file(1, {SECOND: 4}, shard=1)
        copy = self.path_for(1).rename(self.folder / "copy")
        self.add_file(0, {FIRST: 1}, shard=0, shards=2)
        self.assertEqual(self.take_in(lambda ordinal, path: ordinal == 1 and bool(copy.rename(path))), [1, 4])

    def test_the_file_of_another_shard_is_refused(self):
        self.add_file(0, {}, shard=0, shards=2)
        self.add_file(1, {}, shard=2)
        with self.assert_stops("sketchlog-1 has the file of shard 2"):
            self.take_in()

    def test_a_damaged_file_is_named(self):
        self.path_for(0).write_text("not a database\n" * 1000)
        with self.assert_stops("sketchlog-0 is damaged"):
            self.take_in()

    def test_only_the_earlier_files_and_their_receipts_are_handed_over(self):
        wanted = {"sketchlog.db", "sketchlog.db-wal", "backup-receipt-1f.json"}
        for name in wanted | {"sketchlog.db-shm", "reserve"}:
            (self.folder / name).write_text(name)
        self.assertEqual(dict(claims.chunks(self.folder)), {name: name.encode() for name in wanted})


class RollbackTest(fixtures.TestCase):
    def setUp(self):
        super().setUp()
        self.file = self.open_file()
        self.earlier = self.folder / claims.FILE
        self.earlier.write_text("first")
        rollback.note_taking_in(self.file, self.folder)

    def save(self, text):
        self.earlier.write_text(text)
        os.utime(self.earlier, (0, time.time() + 3600))

    def test_a_file_that_was_only_moved_is_no_rollback(self):
        self.save("first")
        rollback.check_file(self.file, self.folder, may_be_lost=False)
        rollback.check_copy(self.file.state(), self.folder)

    def test_a_later_save_stops_the_store_and_a_restore(self):
        self.save("second")
        with self.assert_stops("^EarlierRelease: .*spec.keepData"):
            rollback.check_file(self.file, self.folder, may_be_lost=False)
        with self.assert_stops("^EarlierRelease: .*spec.backup.url"):
            rollback.check_copy(self.file.state(), self.folder)

    def test_the_users_word_holds_only_for_what_was_saved_until_then(self):
        self.save("second")
        rollback.check_file(self.file, self.folder, may_be_lost=True)
        rollback.check_file(self.file, self.folder, may_be_lost=False)
        self.save("third")
        with self.assert_stops("^EarlierRelease: "):
            rollback.check_file(self.file, self.folder, may_be_lost=False)

    def test_in_a_database_only_a_later_save_is_a_rollback(self):
        state = {"earlier_last_save": "100.5"}
        for last_save in (None, 99, 100.5):
            rollback.check_table(state, last_save)
        with self.assert_stops("^EarlierRelease: .*rename sketchlog_streams"):
            rollback.check_table(state, 101)
