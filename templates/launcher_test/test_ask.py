import asyncio
import base64
import zlib

from launcher import entries
from launcher.ask.holdings import Holding, holding
from launcher.ask.operations import Failure, Operations
from launcher.storage.model import Exported, name_of
from launcher_test import fixtures
from launcher_test.fixtures import deletion, write


def saved(*latencies, origins=()):
    part = base64.b64encode(fixtures.compressed(*latencies)).decode()
    return {"namespace": "ns", "id": "a", "parts": [part], "origins": list(origins)}


def stored(*latencies, origins):
    return Exported(origins, [entries.of_events(latencies, [], {}).entry])


class HoldingsTest(fixtures.TestCase):
    def test_origins_decide_and_counts_only_where_the_streams_are_related(self):
        born = "stream:100:x"
        for why, ours, their_origins, own_until, expected in (
            ("no stream", None, [born], 0, Holding.NOTHING),
            ("damage", Exported([born], [b"E"]), [born], 0, Holding.DAMAGED),
            ("damage with a sound checksum", Exported([born], [b"S" + zlib.compress(b"{")]), [born], 0, Holding.DAMAGED),
            ("restored before", stored(9, origins=["backup:this"]), [born], 0, Holding.SAME),
            ("one stream, unchanged", stored(1, 2, origins=[born]), [born], 0, Holding.SAME),
            ("one stream, grown", stored(1, 2, 3, origins=[born]), [born], 0, Holding.MORE),
            ("one stream, taken back", stored(1, origins=[born]), [born], 0, Holding.PART),
            ("one stream, taken back and grown", stored(1, 7, 8, origins=[born]), [born], 0, Holding.PART),
            ("another with equal counts", stored(1, 2, origins=["stream:100:y"]), [born], 200, Holding.OTHER),
            ("of unknown origin, and equal", stored(1, 2, origins=["unknown"]), ["unknown"], 0, Holding.SAME),
            ("of unknown origin, and smaller", stored(1, origins=["unknown"]), ["unknown"], 0, Holding.PART),
            ("from a backup with no origins, and smaller", stored(1, origins=["backup:0", "unknown"]), [born, "unknown"], 0, Holding.PART),
            ("of unknown origin, with an event of its own", stored(7, origins=["unknown"]), ["unknown"], 0, Holding.OTHER),
            ("older than its cluster's backup", stored(1, 2, origins=[born]), [], 100, Holding.SAME),
            ("younger than its cluster's backup", stored(1, 2, origins=[born]), [], 99, Holding.OTHER),
        ):
            with self.subTest(why):
                self.assertEqual(holding(ours, saved(1, 2, origins=their_origins), "backup:this", own_until), expected)

    def test_uniques_and_named_events_are_compared_too(self):
        born = "stream:100:x"

        def entry(uniques, events):
            return entries.of_events([1], uniques, events).entry

        part = base64.b64encode(entries.compressed_state([entry(["ann"], {"login": 2})])).decode()
        theirs = {"namespace": "ns", "id": "a", "parts": [part], "origins": [born]}
        for uniques, events, expected in (
            (["ann"], {"login": 2}, Holding.SAME),
            (["ann", "bo"], {"login": 2}, Holding.MORE),
            (["ann"], {"login": 3}, Holding.MORE),
            (["bo"], {"login": 2}, Holding.PART),
            (["ann"], {"logout": 2}, Holding.PART),
        ):
            with self.subTest(uniques=uniques, events=events):
                self.assertEqual(holding(Exported([born], [entry(uniques, events)]), theirs, "backup:this", 0), expected)


class OperationsTest(fixtures.TestCaseWithoutWaits):
    def setUp(self):
        super().setUp()
        self.file = self.open_file()
        self.storage = fixtures.LocalStorage(self.file)

    async def ask(self, operation, **fields):
        return await Operations(self.storage.route()).perform({"operation": operation, **fields})

    async def test_compare_changes_nothing_and_restore_counts_once(self):
        stream = saved(1, 2)
        stream["parts"] *= 2
        for operation, held, total in (("compare", "nothing", None), ("restore", "nothing", 4), ("restore", "same", 4)):
            self.assertEqual(await self.ask(operation, backup="backup:1", streams=[stream]), {"holds": [held]})
            self.assertEqual(await self.storage.total(name_of("ns", "a")), total)

    async def test_two_backups_of_a_stream_from_an_upgrade_are_not_both_added(self):
        name = name_of("ns", "a")
        await self.storage.change(write(name, 1, origins=["unknown"]))
        first = await self.ask("export")
        await self.storage.change(write(name, 2))
        second = await self.ask("export")
        await self.storage.change(deletion(name), write(name, 3))
        self.assertEqual(await self.ask("restore", backup="backup:1", streams=first["streams"]), {"holds": ["other"]})
        self.assertEqual(await self.ask("restore", backup="backup:2", streams=second["streams"]), {"holds": ["part"]})
        self.assertEqual(await self.storage.total(name), 2)

    async def test_a_stream_that_another_restore_adds_meanwhile_counts_once(self):
        self.assertEqual(await self.ask("restore", backup="backup:1", streams=[saved(1), saved(1)]), {"holds": ["nothing", "same"]})

    async def test_a_part_that_cannot_be_loaded_restores_none(self):
        stream = saved(1)
        stream["parts"].append("AAAA")
        with self.assertRaisesRegex(Failure, "stream 'a' in namespace 'ns' cannot be loaded"):
            await self.ask("restore", backup="backup:1", streams=[stream])
        self.assertEqual(await self.ask("usage"), {"usage": {"streams": 0, "sizeBytes": None, "freeBytes": None, "largestNamespaces": []}})

    async def test_a_full_disk_fails_a_restore(self):
        self.storage.has_room = False
        with self.assertRaisesRegex(Failure, "the disk is full"):
            await self.ask("restore", backup="backup:1", streams=[saved(1)])

    async def test_the_pages_of_an_export_have_each_stream_once_and_name_the_damaged(self):
        ids = [f"{number:03}" for number in range(101)]
        await self.storage.change(*(write(name_of("ns", stream_id), 1) for stream_id in ids))
        self.file.query("UPDATE slc_entries SET data = X'00' WHERE name = ?", name_of("ns", "000"))
        first = await self.ask("export")
        second = await self.ask("export", after=first["next"])
        self.assertEqual([stream["id"] for stream in first["damaged"]], ["000"])
        self.assertEqual([stream["id"] for stream in first["streams"] + second["streams"]], ids[1:])
        self.assertEqual(second["next"], "")

    async def test_silent_storage_is_named(self):
        self.storage.usage = asyncio.Event().wait
        with self.assertRaisesRegex(Failure, "gave up after 5 s: the store has not answered"):
            await self.ask("usage")

    async def test_an_unknown_request_names_the_cure(self):
        with self.assertRaisesRegex(Failure, "of the operator's version"):
            await self.ask("other")
