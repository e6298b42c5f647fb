"""Bounds the memory and the time that requests' bodies take on their way in."""

import asyncio
from collections.abc import Hashable
from contextlib import suppress
from http import HTTPStatus

from starlette.types import Message, Receive, Scope

from launcher.faults import Fault
from launcher.server.shares import Shares

MOST_UNFINISHED_BYTES = 32 << 20
_MOST_SECONDS = 30


class Upload:
    """One request's body. FastAPI would turn an error from receive into its own, so it is told that the client has left."""

    def __init__(self, receive: Receive, shares: Shares, client: Hashable) -> None:
        self._receive = receive
        self._shares = shares
        self._client = client
        self._deadline = 0.0
        self._held_bytes = 0
        self._is_whole = False
        self.chunks: list[bytes] = []
        # The message and status of a Fault. The Fault itself would keep the body alive, through its traceback.
        self.refusal: tuple[str, int] | None = None

    async def receive(self) -> Message:
        if self._is_whole:
            return await self._receive()
        if self.refusal is None:
            try:
                return await self._next_chunk()
            except Fault as fault:
                self.refusal = (str(fault), fault.status)
        return {"type": "http.disconnect"}

    def release(self) -> None:
        if self._held_bytes:
            self._shares.give_back(self._client, self._held_bytes)
        self._held_bytes = 0
        self.chunks = []

    async def drop_unread(self, scope: Scope) -> None:
        """uvicorn drops what comes after the reply, but would keep what has come before for as long as the connection lasts."""
        if self._is_whole or self.refusal:
            return
        headers = dict(scope["headers"])
        has_body = b"content-length" in headers or b"transfer-encoding" in headers
        if has_body and b"expect" not in headers:  # receive would ask that client to go on
            with suppress(TimeoutError):
                async with asyncio.timeout(0):
                    await self._receive()

    async def _next_chunk(self) -> Message:
        # Most bodies come in one piece, and need no timer. Until the first piece, a request holds no more than an idle connection.
        message = await (self._receive_in_time() if self._deadline else self._receive())
        chunk = message.get("body", b"")
        self._is_whole = not message.get("more_body")
        if not self._is_whole:
            if not self._shares.take(self._client, len(chunk)):
                raise Fault("this client has too many unfinished uploads on this server; try again", HTTPStatus.TOO_MANY_REQUESTS)
            self._held_bytes += len(chunk)
            self._deadline = self._deadline or asyncio.get_running_loop().time() + _MOST_SECONDS
        self.chunks.append(chunk)
        return message

    async def _receive_in_time(self) -> Message:
        try:
            async with asyncio.timeout_at(self._deadline):
                return await self._receive()
        except TimeoutError:
            raise Fault(f"the body did not arrive within {_MOST_SECONDS} s", HTTPStatus.REQUEST_TIMEOUT) from None
