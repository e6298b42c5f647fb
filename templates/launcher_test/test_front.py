"""A reply is held back until it is true. The handlers here are stand-ins for the makers'."""

import asyncio
from unittest import mock

from starlette.responses import Response

from launcher import makers
from launcher.faults import Fault
from launcher.server.draining import Draining
from launcher.server.front import Front
from launcher.server.registry import Registry
from launcher_test import fixtures


class FrontTest(fixtures.TestCaseWithoutWaits):
    def setUp(self):
        super().setUp()
        self.enterContext(mock.patch.object(makers, "server"))
        self.writes = mock.AsyncMock()
        self.registry = Registry(mock.Mock(damaged=set()), self.writes)
        self.draining = Draining()
        self.sent = []

    async def request(self, status, latencies=None, token=b"main", path="/v1/streams/a/events"):
        """The handler writes the latencies, if there are any, and answers with the status. Returns the one that the client gets."""

        async def handler(scope, receive, send):
            if latencies:
                draft = await self.registry.get_or_create("default", "a")
                draft.add_batch(latencies)
            await Response(status_code=status)(scope, receive, send)

        self.sent.clear()
        tokens = fixtures.tokens_in(self.folder, "main")
        front = Front(handler, tokens, self.writes, mock.Mock(check=mock.AsyncMock(return_value="")), mock.Mock(), self.draining)
        scope = {"type": "http", "method": "POST", "path": path, "headers": [(b"x-sketchlog-auth-token", token)]}
        await front(scope, mock.AsyncMock(), mock.AsyncMock(side_effect=self.sent.append))
        return self.sent[0]["status"]

    async def test_nothing_is_sent_before_the_commit(self):
        committed = asyncio.Event()
        self.writes.add = lambda *_: committed.wait()
        request = asyncio.create_task(self.request(202, [1]))
        await asyncio.sleep(30)
        self.assertEqual(self.sent, [])
        committed.set()
        self.assertEqual(await request, 202)

    async def test_a_failed_commit_takes_the_place_of_the_reply(self):
        self.writes.add.side_effect = Fault("is out of reach", 503)
        self.assertEqual(await self.request(202, [1]), 503)
        self.assertIn((b"retry-after", b"5"), self.sent[0]["headers"])

    async def test_a_handler_that_fails_halfway_leaves_nothing(self):
        self.assertEqual(await self.request(400, [1]), 400)
        self.writes.add.assert_not_called()

    async def test_what_could_not_be_replayed_is_not_saved(self):
        self.assertEqual(await self.request(202, [1.05**power for power in range(1100)]), 422)
        self.writes.add.assert_not_called()

    async def test_a_write_that_came_past_the_registry_is_not_called_accepted(self):
        self.assertEqual(await self.request(202), 501)

    async def test_only_the_probes_and_metrics_need_no_token(self):
        statuses = [await self.request(200, token=b"wrong", path=path) for path in ("/v1/query", "/ready", "/metrics")]
        self.assertEqual(statuses, [401, 200, 200])

    async def test_a_stopping_server_asks_each_client_to_close(self):
        for has_begun in (False, True):
            self.draining.has_begun = has_begun
            await self.request(200)
            self.assertEqual((b"connection", b"close") in self.sent[0]["headers"], has_begun)
