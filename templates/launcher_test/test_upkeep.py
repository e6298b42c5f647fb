import asyncio
from unittest import mock

from launcher import entries
from launcher.server import upkeep
from launcher.server.reads import Read, Stream
from launcher.storage.connection import Route
from launcher.storage.model import Position
from launcher_test import fixtures


class FoldsTest(fixtures.TestCaseWithoutWaits):
    def start(self, gather_seconds):
        self.enterContext(mock.patch.object(upkeep, "_GATHER_SECONDS", gather_seconds))
        sketch = entries.replay([entries.of_events([1], [], {}).entry])
        self.saved = asyncio.Queue()
        session = mock.Mock(is_closed=lambda: False, fold=lambda folds: self.saved.put([position.name for position, _ in folds]))
        reads = mock.Mock(read=mock.AsyncMock(side_effect=lambda name, _: Read(Stream(Position(name), sketch))))
        self.upkeep = upkeep.Upkeep(Route(mock.Mock(open=mock.AsyncMock(return_value=session))), reads, mock.Mock(), mock.Mock(), 3600)
        self.addCleanup(asyncio.create_task(self.upkeep.run_folds()).cancel)

    async def next_saved(self):
        return await asyncio.wait_for(self.saved.get(), 60)

    async def test_one_stream_waits_no_longer_than_the_gathering(self):
        self.start(gather_seconds=0.01)
        self.upkeep.fold_soon([b"a"])
        self.assertEqual(await self.next_saved(), [b"a"])

    async def test_a_stream_that_comes_due_again_ends_the_gathering(self):
        self.start(gather_seconds=3600)
        for name in (b"a", b"b", b"a"):
            self.upkeep.fold_soon([name])
            for _ in range(100):
                await asyncio.sleep(0)
        self.assertEqual(await self.next_saved(), [b"a", b"b"])

    async def test_full_batches_do_not_wait(self):
        self.start(gather_seconds=3600)
        names = [b"%d" % number for number in range(70)]
        self.upkeep.fold_soon(names)
        self.assertEqual([await self.next_saved(), await self.next_saved()], [names[:32], names[32:64]])
