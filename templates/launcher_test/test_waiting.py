import asyncio
import time
from unittest import mock

from starlette.datastructures import Headers

from launcher.faults import Fault
from launcher.server.access import EVERYTHING
from launcher.server.batches import Batches, WaitingRoom
from launcher.server.draining import Draining
from launcher.server.readiness import Readiness
from launcher.server.registry import Request
from launcher.storage.connection import Route, Unavailable
from launcher_test import fixtures


class WaitingTest(fixtures.TestCaseWithoutWaits):
    def setUp(self):
        super().setUp()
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

    async def test_a_cancelled_request_is_not_sent(self):
        async def send(connection, items):
            return [items] * len(items)

        batches = Batches(self.route, WaitingRoom(), send, 10)
        with self.assertRaises(TimeoutError):
            await asyncio.wait_for(batches.submit("cancelled", 1, time.monotonic() + 60), 0.001)
        self.addCleanup(asyncio.create_task(batches.run()).cancel)
        self.assertEqual(await batches.submit("next", 1, time.monotonic() + 60), ["next"])

    async def test_a_batch_has_no_more_than_its_places(self):
        async def send(connection, items):
            return [len(items)] * len(items)

        batches = Batches(self.route, WaitingRoom(), send, 10)
        self.addCleanup(asyncio.create_task(batches.run()).cancel)
        sizes = await asyncio.gather(*(batches.submit("deletion", 1, time.monotonic() + 60, places=5) for _ in range(5)))
        self.assertEqual(sizes, [2, 2, 2, 2, 1])

    async def test_a_batch_ends_once_it_is_large(self):
        async def send(connection, items):
            return [len(items)] * len(items)

        batches = Batches(self.route, WaitingRoom(), send, 10)
        self.addCleanup(asyncio.create_task(batches.run()).cancel)
        sizes = await asyncio.gather(*(batches.submit("merge", 1 << 20, time.monotonic() + 60) for _ in range(6)))
        self.assertEqual(sizes, [4, 4, 4, 4, 2, 2])

    async def test_a_write_that_storage_never_took_is_known_not_to_count_and_leaves_the_room(self):
        self.route.storage.open.side_effect = Unavailable("is out of reach")
        self.route.storage.retry_seconds = 1
        room = WaitingRoom()
        batches = Batches(self.route, room, mock.AsyncMock(), 10)
        self.addCleanup(asyncio.create_task(batches.run()).cancel)
        with self.assert_status(503, "is out of reach"):
            await batches.submit("change", 1, time.monotonic() + 60)
        self.assertEqual(room.requests, 0)

    def test_the_room_is_bounded_in_requests_and_in_bytes(self):
        for size, fitting in ((1, 1000), (1 << 20, 32)):
            room = WaitingRoom()
            for _ in range(fitting):
                room.enter(size)
            with self.assert_status(503):
                room.enter(size)
            room.leave(size)
            room.enter(size)

    async def test_a_server_stays_ready_for_as_long_as_a_request_would_wait(self):
        readiness = Readiness(self.route, Draining(), mock.Mock())
        self.route.note_success(self)
        self.route.note_failure(self, Unavailable("is read-only", 423))
        await asyncio.sleep(59)
        await readiness.check(Headers(), True)
        await asyncio.sleep(2)
        with self.assert_status(423):
            await readiness.check(Headers(), True)

    async def test_a_new_server_names_the_cause_sooner(self):
        readiness = Readiness(self.route, Draining(), mock.Mock())
        self.route.note_failure(self, Unavailable("is read-only", 423))
        for seconds, status in ((19, 503), (2, 423)):
            await asyncio.sleep(seconds)
            with self.assert_status(status):
                await readiness.check(Headers(), True)

    def test_the_waits_of_a_request_share_a_deadline_but_not_those_of_a_websocket(self):
        for is_endless, deadlines in ((False, [61, 61]), (True, [61, 110])):
            request = Request(EVERYTHING, is_endless=is_endless)
            with mock.patch("time.monotonic", side_effect=[1, 50]):
                self.assertEqual([request.deadline(), request.deadline()], deadlines)

    async def test_a_failed_probe_that_is_no_news_waits_until_there_is_some(self):
        readiness = Readiness(self.route, Draining(), mock.Mock())
        for _ in range(3):
            with self.assertRaises(Fault):
                await readiness.check(Headers({"X-SketchLog-May-Hold": "true"}), True)
        held = asyncio.create_task(readiness.check(Headers({"X-SketchLog-May-Hold": "true"}), True))
        with self.assertRaises(Fault):
            await readiness.check(Headers(), True)
        await asyncio.sleep(0)
        self.route.note_success(self)
        await held
