"""What the makers' handlers get from a server, and what becomes of their writes."""

import asyncio
from unittest import mock

from launcher import entries
from launcher.server.access import EVERYTHING, Access
from launcher.server.batches import WaitingRoom, new_deadline
from launcher.server.reads import Reads
from launcher.server.registry import Registry, Request, current
from launcher.server.writes import Write, Writes
from launcher.storage.commit import FOLD_WORK
from launcher.storage.heads import MOST_EVENTS
from launcher.storage.model import name_of
from launcher_test import fixtures
from launcher_test.fixtures import write

NAME = name_of("pay", "a")


class RegistryTest(fixtures.TestCaseWithoutWaits):
    async def asyncSetUp(self):
        self.file = self.open_file()
        self.storage = fixtures.LocalStorage(self.file)
        self.metrics = mock.Mock()
        self.due = []
        reads = Reads(self.storage.route(), WaitingRoom(), self.metrics, most_cached=10)
        self.writes = Writes(self.storage.route(), WaitingRoom(), self.metrics, mock.Mock(), self.due.extend, most_streams=0)
        self.registry = Registry(reads, self.writes)
        for job in (reads.run, self.writes.run):
            self.addCleanup(asyncio.create_task(job()).cancel)
        current.set(Request(EVERYTHING))

    def add(self, events):
        return self.writes.add(Write(NAME, entries.of_events([], [], {"ok": events})), new_deadline())

    async def test_a_draft_changes_nothing_until_it_is_committed(self):
        draft = await self.registry.get_or_create("pay", "a")
        draft.add_batch([1, 2])
        draft.add_unique("someone")
        draft.add_event("error", 2)
        draft.add_event("error", 3)
        self.assertIsNone(await self.registry.get("pay", "a"))
        await self.writes.add(Write(draft.name, draft.finish()), new_deadline())
        sketch = await self.registry.get("pay", "a")
        self.assertEqual([sketch.total_events, sketch.unique_count(), sketch.event_count("error")], [7, 1, 5])

    async def test_no_way_to_a_stream_passes_by_the_token(self):
        await self.add(1)
        for is_deletion, method in ((False, self.registry.get), (True, self.registry.get), (False, self.registry.get_or_create)):
            current.set(Request(Access(frozenset({"default"})), is_deletion))
            with self.assert_status(403):
                await method("pay", "a")
        self.assertEqual(await self.storage.total(NAME), 1)

    async def test_a_damaged_stream_takes_no_write_and_can_be_deleted(self):
        await self.storage.change(write(NAME, 1))
        self.file.query("UPDATE slc_entries SET data = X'00'")
        for method in (self.registry.get, self.registry.get_or_create):
            with self.assert_status(500, "is damaged"):
                await method("pay", "a")
        current.set(Request(EVERYTHING, is_deletion=True))
        self.assertIsNotNone(await self.registry.get("pay", "a"))
        self.assertIsNone(await self.registry.get("pay", "a"))

    async def test_a_name_that_an_index_could_not_hold_is_refused(self):
        with self.assert_status(422):
            await self.registry.get_or_create("pay", "é" * 1024)

    async def test_a_refused_write_fails_no_other_of_its_batch_and_is_not_counted(self):
        await self.add(MOST_EVENTS - 2)
        self.metrics.reset_mock()
        answers = await asyncio.gather(self.add(1), self.add(2), self.add(1), return_exceptions=True)
        self.assertEqual([answer and answer.status for answer in answers], [None, 422, None])
        self.metrics.commit_seconds.observe.assert_called_once()
        self.assertEqual(self.metrics.events.inc.call_args_list, [mock.call(1)] * 2)

    async def test_a_full_disk_counts_as_a_failed_commit(self):
        self.storage.has_room = False
        with self.assert_status(507):
            await self.add(1)
        self.metrics.count_commit_failure.assert_called_once()

    async def test_only_the_write_that_crosses_the_line_asks_for_a_fold(self):
        await asyncio.gather(*(self.add(1) for _ in range(FOLD_WORK - 1)))
        self.assertEqual(self.due, [])
        await asyncio.gather(self.add(1), self.add(1))
        self.assertEqual(self.due, [NAME])
