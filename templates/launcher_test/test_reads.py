import asyncio
from unittest import mock

from launcher import entries
from launcher.server.batches import WaitingRoom, new_deadline
from launcher.server.reads import Reads, cache_size
from launcher_test import fixtures
from launcher_test.fixtures import deletion, write


class ReadsTest(fixtures.TestCaseWithoutWaits):
    async def asyncSetUp(self):
        self.file = self.open_file()
        self.storage = fixtures.LocalStorage(self.file)
        self.metrics = mock.Mock()
        self.reads = Reads(self.storage.route(), WaitingRoom(), self.metrics, most_cached=2)
        self.addCleanup(asyncio.create_task(self.reads.run()).cancel)
        self.replay = self.enterContext(mock.patch.object(entries, "replay", wraps=entries.replay))

    async def total(self, name):
        stream, _ = await self.reads.read(name, new_deadline())
        return stream and stream.sketch.total_events

    async def replayed_for(self, name):
        await self.total(name)
        return len(self.replay.call_args.args[0])

    async def test_a_read_replays_only_what_has_come_since_the_last(self):
        await self.storage.change(write(b"a", 1), write(b"a", 2))
        self.assertEqual(await self.replayed_for(b"a"), 2)
        await self.storage.change(write(b"a", 3))
        self.assertEqual(await self.replayed_for(b"a"), 1)
        self.assertEqual(await self.total(b"a"), 3)

    async def test_reads_at_once_replay_no_entry_twice(self):
        for total in (1, 2):
            await self.storage.change(write(b"a", 1))
            self.assertEqual(await asyncio.gather(*(self.total(b"a") for _ in range(100))), [total] * 100)

    async def test_a_stream_that_has_begun_anew_has_nothing_of_the_cached_one(self):
        await self.storage.change(write(b"a", 1, 2, 3))
        await self.total(b"a")
        await self.storage.change(deletion(b"a"), write(b"a", 1))
        self.assertEqual(await self.total(b"a"), 1)
        await self.storage.change(deletion(b"a"))
        self.assertEqual([await self.total(b"a"), self.reads.count_cached()], [None, 0])

    async def test_the_stream_that_was_read_longest_ago_leaves_the_cache(self):
        await self.storage.change(write(b"a", 1), write(b"b", 1), write(b"c", 1))
        replayed = [await self.replayed_for(name) for name in (b"a", b"b", b"a", b"c", b"a", b"b")]
        self.assertEqual(replayed, [1, 1, 0, 1, 0, 1])
        self.assertEqual(self.metrics.evictions.inc.call_count, 2)

    async def test_damage_is_named_and_leaves_no_half_of_a_stream_to_fold(self):
        name = b"ns\xffa"
        await self.storage.change(write(name, 1))
        before, _ = await self.reads.read(name, new_deadline())
        await self.storage.change(write(name, 2), write(name, 3))
        self.file.query("UPDATE slc_entries SET data = X'00' WHERE version = 3")
        stream, damage = await self.reads.read(name, new_deadline())
        self.assertEqual([stream, before.position.version, self.reads.damaged], [None, 0, {name}])
        self.assertIn("'a' in namespace 'ns' is damaged", damage)

        await self.storage.change(deletion(name), write(name, 1))
        self.assertEqual([await self.total(name), self.reads.damaged], [1, set()])

    def test_the_cache_fits_the_memory_limit(self):
        sizes = [cache_size(5000, mebibytes << 20) for mebibytes in (0, 64, 256, 4096)]
        self.assertEqual(sizes, [5000, 16, 857, 5000])
