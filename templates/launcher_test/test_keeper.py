"""When the store is ready, and what it does on a full volume."""

import asyncio
import time
from unittest import mock

from launcher.bucket.freshness import Freshness, SharedFolder
from launcher.faults import Fault
from launcher.storage.model import Outcome, Position, name_of, namespace_of
from launcher.store.keeper import Keeper
from launcher.store.volume import Volume
from launcher_test import fixtures
from launcher_test.fixtures import deletion, write


class KeeperTest(fixtures.TestCaseWithoutWaits):
    def setUp(self):
        super().setUp()
        self.file = self.open_file()
        self.volume = mock.MagicMock(Volume, is_read_only=lambda: False, size_bytes=lambda: 1 << 30, free_bytes=lambda: 1 << 29)
        self.keeper = Keeper(self.file, self.volume, None)

    async def test_a_full_volume_takes_only_deletions(self):
        await self.keeper.commit("writer", 1, [write(b"a", 1)])
        self.volume.has_room.return_value = False
        committed = await self.keeper.commit("writer", 2, [write(b"b", 1), deletion(b"a")])
        self.assertEqual(committed.outcomes, [Outcome.NO_ROOM, Outcome.DONE])
        with self.assert_status(507):
            self.keeper.check_readiness()

    def crowd(self):
        """The volume is nearly full, and the namespace ids has taken more than is left."""
        self.volume.size_bytes = lambda: 64 << 20
        self.volume.free_bytes = lambda: 0
        return [write(name_of("ids", str(n)), 1) for n in range(10_000)] + [write(name_of("shop", "a"), 1)]

    async def test_a_team_that_fills_the_volume_is_still_refused_after_a_restart(self):
        await self.keeper.commit("writer", 1, self.crowd())
        restarted = Keeper(self.file, self.volume, None)
        committed = await restarted.commit("writer", 2, [write(name_of("ids", "new"), 1), write(name_of("shop", "new"), 1)])
        self.assertEqual(committed.outcomes, [Outcome.CROWDING_THE_LAST, Outcome.DONE])

    async def test_a_team_is_not_blamed_for_what_is_restored(self):
        changes = self.crowd()
        self.volume.free_bytes = lambda: 4 << 20
        await self.keeper.commit("restore", 1, [change._replace(origins=["backup:1"]) for change in changes])
        await self.keeper.tend()
        self.assertEqual(self.keeper.tables.terms.crowding, set())

    async def test_folds_cannot_take_the_room_that_is_left_for_the_others(self):
        changes = self.crowd()
        await self.keeper.commit("writer", 1, changes)
        before = await self.keeper.tables.namespaces()
        [tail] = await self.keeper.tables.read([Position(changes[0].name)])
        await self.keeper.fold([(Position(changes[0].name, tail.version, tail.stamp), bytes(50_000))])
        self.assertEqual(await self.keeper.tables.namespaces(), before)

    async def test_a_team_that_has_deleted_its_streams_may_write_at_once(self):
        changes = self.crowd()
        await self.keeper.commit("writer", 1, changes)
        await self.keeper.tend()
        self.assertEqual(self.keeper.tables.terms.crowding, {namespace_of(changes[0].name)})
        await self.keeper.commit("writer", 2, [deletion(change.name) for change in changes[:-1]])
        committed = await self.keeper.commit("writer", 3, changes[:1])
        self.assertEqual(committed.outcomes, [Outcome.DONE])

    async def test_a_failed_commit_shows_for_long_enough_to_reach_the_status(self):
        with mock.patch.object(self.keeper.tables, "commit", side_effect=Fault("disk I/O error", 500)), self.assert_status(500):
            await self.keeper.commit("writer", 1, [write(b"a", 1)])
        await asyncio.sleep(19)
        await self.keeper.tend()
        with self.assert_status(500, "disk I/O error"):
            self.keeper.check_readiness()
        await asyncio.sleep(2)
        await self.keeper.tend()
        self.keeper.check_readiness()

    async def test_a_deleted_log_stops_the_store(self):
        (self.folder / "store.db-wal").unlink()
        with self.assert_stops("^DatabaseDamaged: "):
            await self.keeper.tend()

    def test_with_a_backup_it_is_ready_only_while_the_copy_is_fresh(self):
        shared = SharedFolder(self.folder)
        keeper = Keeper(self.file, self.volume, shared)
        started = time.time()

        def status_after(seconds, freshness):
            shared.set_freshness(freshness)
            try:
                with mock.patch("time.time", return_value=started + seconds):
                    keeper.check_readiness()
            except Fault as fault:
                return fault.status
            return 200

        for why, seconds, freshness, status in (
            ("a first upload", 0, Freshness(), 425),
            ("a restart, before the proof", 0, Freshness(started, started), 425),
            ("a fresh copy", 1000, Freshness(started + 950, 1, True, "", 502), 200),
            ("a short outage", 1000, Freshness(started + 950, 1, True, "refused", 403), 200),
            ("a long outage", 1000, Freshness(started + 930, 1, True, "refused", 403), 403),
            ("a restart in a short outage", 0, Freshness(started, 1, False, "down", 502), 502),
        ):
            self.assertEqual(status_after(seconds, freshness), status, why)
