import asyncio
import random
import time
from unittest import mock

from launcher.server.retention import Retention
from launcher.storage.connection import Connection
from launcher.storage.model import Span
from launcher_test import fixtures
from launcher_test.fixtures import write

SECONDS = 300


class RetentionTest(fixtures.TestCaseWithoutWaits):
    def setUp(self):
        super().setUp()
        self.storage = fixtures.LocalStorage(self.open_file())
        self.servers = [Retention(Connection(self.storage.route()), mock.Mock(), SECONDS) for _ in range(3)]

    async def run_rounds(self, count):
        """Returns how many streams have expired."""
        expired = 0
        for _ in range(count):
            for server in self.servers:
                await server.keep_time()
                expired += await server.expire(await self.storage.page(Span(), 10))
            await asyncio.sleep(2)
        return expired

    async def test_a_stream_never_expires_early_however_many_servers_count(self):
        dice = random.Random(1)
        for _ in range(8):
            await self.run_rounds(dice.randrange(20))
            await self.storage.change(write(b"a", 1))
            written = time.monotonic()
            while not await self.run_rounds(1):
                dice.shuffle(self.servers)
            self.assertTrue(SECONDS < time.monotonic() - written < 1.3 * SECONDS)

    async def test_time_without_storage_or_without_room_does_not_count(self):
        await self.storage.change(write(b"a", 1))
        await self.run_rounds(100)
        await asyncio.sleep(10 * SECONDS)
        self.storage.has_room = False
        self.assertEqual(await self.run_rounds(SECONDS), 0)
        self.storage.has_room = True
        self.assertEqual([await self.run_rounds(30), await self.run_rounds(80)], [0, 1])

    async def test_a_write_between_the_look_and_the_deletion_saves_the_stream(self):
        await self.storage.change(write(b"a", 1))
        await self.storage.keep_time(0, 2 * SECONDS)
        idle = await self.storage.page(Span(), 10)
        await self.storage.change(write(b"a", 1))
        self.assertEqual([await self.servers[0].expire(idle), await self.storage.total(b"a")], [0, 2])
