import time
from unittest import mock

from launcher.storage import crowding
from launcher.storage.model import Namespace
from launcher_test import fixtures

MIB = 1 << 20


class CrowdingTest(fixtures.TestCase):
    async def culprits(self, hour, streams=1, **sizes):
        """The disk has 100 MiB."""
        namespaces = [Namespace(name.encode(), streams, size * MIB) for name, size in sizes.items()]
        left = 100 * MIB - sum(map(crowding.coming_size, namespaces))
        with mock.patch("time.time", return_value=self.started + hour * 3600), mock.patch.object(crowding, "load_all", return_value=namespaces):
            await crowding.measure_if_due(self.file)
        found = await crowding.culprits(self.file, namespaces, 100 * MIB, left)
        return sorted(name.decode() for name in found)

    async def asyncSetUp(self):
        self.file = self.open_file()
        self.started = time.time()
        await self.culprits(0)

    async def test_a_large_steady_team_is_not_blamed_for_a_small_one_that_floods(self):
        for hour in (1, 13, 26):
            self.assertEqual(await self.culprits(hour, steady=70, small=1), [])
        self.assertEqual(await self.culprits(27, steady=70, small=15), [])
        for hour in (28, 39):
            self.assertEqual(await self.culprits(hour, steady=70, small=16), ["small"])

    async def test_streams_count_as_large_as_folding_will_make_them(self):
        self.assertEqual(await self.culprits(1, streams=40_000, one=10, two=10), ["one", "two"])

    async def test_a_team_that_is_alone_may_have_it_all(self):
        self.assertEqual(await self.culprits(1, alone=99), [])
