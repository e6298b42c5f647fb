import asyncio
import time
import unittest
from unittest import mock

from launcher.faults import Fault
from launcher.server.access import EVERYTHING
from launcher.server.batches import Batches, WaitingRoom
from launcher.server.draining import Draining
from launcher.server.readiness import Readiness
from launcher.server.registry import Request
from launcher.storage.connection import Route, Unavailable


class WaitingTest(unittest.IsolatedAsyncioTestCase):
    def setUp(self):
        self.session = mock.Mock(is_closed=lambda: False)
        self.route = Route(mock.Mock(retry_seconds=0.01, open=mock.AsyncMock(return_value=self.session)))

    async def status_of_a_write(self, seconds_left):
        batches = Batches(self.route, WaitingRoom(), lambda connection, items: connection.commit(items), 10)
        self.addCleanup(asyncio.create_task(batches.run()).cancel)
        with self.assertRaises(Fault) as raised:
            await batches.submit("change", 1, time.monotonic() + seconds_left)
        return raised.exception.status

    async def test_a_write_near_its_deadline_is_not_sent(self):
        self.assertEqual(await self.status_of_a_write(1), 503)
        self.session.commit.assert_not_called()

    async def test_only_an_attempt_that_got_to_its_commit_leaves_a_doubt(self):
        self.session.commit = mock.AsyncMock(side_effect=Unavailable("is out of reach"))
        for got_to_commit, status in ((False, 503), (True, 504)):
            self.session.may_have_committed.side_effect = [got_to_commit, *[False] * 1000]
            self.assertEqual(await self.status_of_a_write(3), status)

    async def test_the_same_holds_for_an_attempt_that_the_deadline_cuts_off(self):
        self.session.commit = lambda *_: asyncio.Event().wait()
        for got_to_commit, status in ((False, 503), (True, 504)):
            self.session.may_have_committed.return_value = got_to_commit
            self.assertEqual(await self.status_of_a_write(3), status)

    async def test_a_young_write_is_not_given_up_with_an_old_one(self):
        async def send(connection, items):
            if "old" in items:
                await asyncio.Event().wait()
            return items

        batches = Batches(self.route, WaitingRoom(), send, 10)
        self.addCleanup(asyncio.create_task(batches.run()).cancel)
        now = time.monotonic()
        old, young = await asyncio.gather(batches.submit("old", 1, now + 3), batches.submit("young", 1, now + 60), return_exceptions=True)
        self.assertEqual([type(old), young], [Fault, "young"])

    async def test_a_batch_has_no_more_than_its_places(self):
        async def send(connection, items):
            return [len(items)] * len(items)

        batches = Batches(self.route, WaitingRoom(), send, 10)
        self.addCleanup(asyncio.create_task(batches.run()).cancel)
        sizes = await asyncio.gather(*(batches.submit("deletion", 1, time.monotonic() + 60, places=5) for _ in range(5)))
        self.assertEqual(sizes, [2, 2, 2, 2, 1])

    def test_the_waits_of_a_request_share_a_deadline_but_not_those_of_a_websocket(self):
        for is_endless, deadlines in ((False, [61, 61]), (True, [61, 110])):
            request = Request(EVERYTHING, is_endless=is_endless)
            with mock.patch("time.monotonic", side_effect=[1, 50]):
                self.assertEqual([request.deadline(), request.deadline()], deadlines)

    async def test_a_failed_probe_that_is_no_news_waits_until_there_is_some(self):
        readiness = Readiness(self.route, Draining())
        for _ in range(3):
            with self.assertRaises(Fault):
                await readiness.check(may_hold=True)
        held = asyncio.create_task(readiness.check(may_hold=True))
        with self.assertRaises(Fault):
            await readiness.check(may_hold=False)
        await asyncio.sleep(0)
        self.route.note_success(self)
        await held
