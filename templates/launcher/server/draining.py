"""Lets a server stop without failing a request.

After SIGTERM it goes on serving, and each reply asks its client to close the connection. If the server closed a kept
connection itself, a request could be on its way.
"""

import asyncio
import time

import uvicorn

# Every node and load balancer must have heard that the pod is going.
_LEAST_SECONDS = 5
_QUIET_SECONDS = 3
_MOST_SECONDS = 30


class Draining:
    def __init__(self) -> None:
        self.has_begun = False
        self._last_request = 0.0
        self._waiting: asyncio.Task[None] | None = None

    def note_request(self, path: str) -> None:
        if path.startswith("/v1/"):  # probes go on to the end
            self._last_request = time.monotonic()

    def take_over_signals(self) -> None:
        """Call this before uvicorn starts."""

        def handle_exit(server: uvicorn.Server, *_: object) -> None:
            asyncio.get_running_loop().call_soon_threadsafe(self._begin, server)

        uvicorn.Server.handle_exit = handle_exit  # type: ignore[method-assign, assignment]

    def _begin(self, server: uvicorn.Server) -> None:
        if not self.has_begun:
            self.has_begun = True
            self._waiting = asyncio.create_task(self._stop_when_unused(server))

    async def _stop_when_unused(self, server: uvicorn.Server) -> None:
        deadline = time.monotonic() + _MOST_SECONDS
        await asyncio.sleep(_LEAST_SECONDS)
        while time.monotonic() < deadline and self._is_in_use(server):
            await asyncio.sleep(0.1)
        server.should_exit = True  # uvicorn still finishes the requests that it has

    def _is_in_use(self, server: uvicorn.Server) -> bool:
        # A WebSocket would never end by itself.
        has_http = any(".http." in type(connection).__module__ for connection in server.server_state.connections)
        return has_http or time.monotonic() - self._last_request < _QUIET_SECONDS
