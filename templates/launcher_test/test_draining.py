import asyncio
import time
from unittest import mock

import uvicorn

from launcher.server.draining import Draining
from launcher_test import fixtures


async def app(scope, receive, send):
    pass


class DrainingTest(fixtures.TestCaseWithoutWaits):
    async def seconds_to_stop(self, path="", connections=()):
        """A request for the path comes every second of the first ten."""
        self.enterContext(mock.patch.object(uvicorn.Server, "handle_exit"))
        server = uvicorn.Server(uvicorn.Config(app, log_config=None))
        server.server_state.connections.update(connections)
        draining = Draining()
        draining.take_over_signals()
        began = time.monotonic()
        for second in range(1, 11):
            asyncio.get_running_loop().call_later(second, draining.note_request, path)
        server.handle_exit(15, None)
        while not server.should_exit:
            await asyncio.sleep(0.1)
        return round(time.monotonic() - began)

    async def test_a_server_goes_on_until_its_clients_have_left(self):
        self.assertEqual(await self.seconds_to_stop("/ready"), 5)
        self.assertEqual(await self.seconds_to_stop("/v1/streams/a/events"), 13)

    async def test_an_open_connection_holds_it_for_a_while_unless_it_is_a_websocket(self):
        config = uvicorn.Config(app, log_config=None)
        config.load()
        for kind, seconds in ((config.http_protocol_class, 30), (config.ws_protocol_class, 5)):
            self.assertEqual(await self.seconds_to_stop(connections=[object.__new__(kind)]), seconds)
