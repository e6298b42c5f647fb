import sqlite3
from contextlib import closing
from unittest import mock

from launcher.sqlite import file, pragmas
from launcher_test import fixtures


class FileTest(fixtures.TestCase):
    def setUp(self):
        super().setUp()
        self.path = self.folder / file.NAME

    def test_a_file_that_is_being_built_appears_whole_or_not_at_all(self):
        with self.assertRaises(OSError), file.staging(self.path) as staged, closing(file.File(staged)):
            raise OSError
        self.assertEqual(list(self.folder.iterdir()), [])

        (self.folder / "store.db-wal").write_text("of an earlier file")
        with file.staging(self.path) as staged, closing(file.File(staged)) as built:
            built.set_state("built", "yes")
        self.assertEqual(list(self.folder.iterdir()), [self.path])
        self.assertEqual(self.open_file().state()["built"], "yes")

    def test_a_file_whose_tables_were_only_in_a_lost_log_does_not_count(self):
        self.open_file()
        self.assertTrue(file.exists(self.path))
        (self.folder / "store.db-wal").unlink()
        self.assertFalse(file.exists(self.path))

    def test_the_log_is_emptied_unless_someone_reads_it(self):
        opened = self.open_file()
        with closing(pragmas.connect_existing(self.path, "ro")) as reader:
            reader.executescript("BEGIN; SELECT count(*) FROM slc_state")
            self.assertFalse(opened.empty_log())
        self.assertTrue(opened.empty_log())
        self.assertEqual(opened.log_bytes(), 0)

    def test_a_missing_file_is_not_made_by_looking_at_it(self):
        self.assertRaises(sqlite3.OperationalError, pragmas.connect_existing, self.path, "rw")

    def test_a_damaged_page_is_found(self):
        file.File(self.path).close()
        with closing(pragmas.connect_existing(self.path, "rw")) as connection:
            self.assertEqual(pragmas.first_damage(connection), "")
        with self.path.open("r+b") as raw:
            raw.seek(36)
            raw.write(b"\0\0\0\7")  # the number of free pages
        with closing(pragmas.connect_existing(self.path, "rw")) as connection:
            self.assertNotEqual(pragmas.first_damage(connection), "")

    def test_damage_is_announced_before_the_container_stops(self):
        self.path.write_text("not a database\n" * 1000)
        on_damage = mock.Mock()
        with self.assert_stops("^DatabaseDamaged: "):
            file.File(self.path, on_damage)
        on_damage.assert_called_once()

    def test_the_file_of_a_later_release_is_refused(self):
        self.open_file().set_state("version", "2")
        with self.assert_stops("a newer operator"):
            self.open_file()
