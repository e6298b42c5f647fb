"""Stands before the makers' WebSocket. Each sends a whole state every second, so a server takes only so many."""

import asyncio
from http import HTTPStatus

from starlette.status import WS_1008_POLICY_VIOLATION, WS_1013_TRY_AGAIN_LATER
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocket, WebSocketClose, WebSocketDisconnect

from launcher.faults import Fault
from launcher.server.access import NOTHING, Access, Tokens
from launcher.server.metrics import Metrics
from launcher.server.refusals import response_for
from launcher.server.registry import Request, current
from launcher.server.shares import Shares, client_of

_MOST_OPEN = 64


class WebSockets:
    def __init__(self, handlers: ASGIApp, tokens: Tokens, metrics: Metrics) -> None:
        self._handlers = handlers
        self._tokens = tokens
        self._metrics = metrics
        self._shares = Shares(_MOST_OPEN)

    async def serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        access = self._tokens.access_of(scope)
        if access is NOTHING:
            return await WebSocketClose(WS_1008_POLICY_VIOLATION)(scope, receive, send)
        try:
            with self._shares.holding_one(client_of(scope, access), "WebSockets"):
                await self._run_handler(scope, receive, send, access)
        except Fault as refusal:
            self._metrics.count_request({**scope, "method": "GET"}, int(refusal.status), 0)
            await WebSocket(scope, receive, send).send_denial_response(response_for(refusal))

    async def _run_handler(self, scope: Scope, receive: Receive, send: Send, access: Access) -> None:
        """The handler accepts before it touches its stream. That is held back, so that a wrong token gets no handshake."""
        request = Request(access, is_endless=True)
        held: list[Message] = []
        connect = await receive()
        # The handler never listens, and some versions of uvicorn let it send to a client that has gone, for ever.
        departure = asyncio.create_task(_await_departure(receive))

        async def receive_connect() -> Message:
            return connect

        async def send_once_permitted(message: Message) -> None:
            if departure.done():
                raise WebSocketDisconnect()
            held.append(message)
            while held and message["type"] != "websocket.accept":
                await send(held.pop(0))
            request.access = self._tokens.access_of(scope)  # if the token has been revoked, the next read fails

        current.set(request)
        handler = asyncio.ensure_future(self._handlers(scope, receive_connect, send_once_permitted))
        try:
            # The handler sleeps between messages, and a client that has gone must not keep its share for that long.
            await asyncio.wait([handler, departure], return_when=asyncio.FIRST_COMPLETED)
            if handler.done():
                handler.result()
        except Fault as fault:
            if departure.done():
                return
            if fault.status == HTTPStatus.FORBIDDEN:
                await WebSocketClose(WS_1008_POLICY_VIOLATION)(scope, receive, send)
            else:
                await WebSocketClose(WS_1013_TRY_AGAIN_LATER)(scope, receive, send_once_permitted)
        finally:
            departure.cancel()
            handler.cancel()


async def _await_departure(receive: Receive) -> None:
    while (await receive())["type"] != "websocket.disconnect":
        pass
