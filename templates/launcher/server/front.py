"""Stands before the makers' handlers, and holds back each reply until it is true.

It takes the place of their middlewares for tokens and metrics, which cost four times what a handler does.
"""

import time
from http import HTTPStatus

from starlette.responses import JSONResponse
from starlette.status import WS_1008_POLICY_VIOLATION, WS_1013_TRY_AGAIN_LATER
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from launcher import makers
from launcher.faults import Fault
from launcher.server.access import NOTHING, Tokens
from launcher.server.draining import Draining
from launcher.server.metrics import Metrics
from launcher.server.readiness import Readiness
from launcher.server.registry import Request, current
from launcher.server.writes import Writes
from launcher.storage.model import Addition

# Storage fails only with a Fault, and all else in a handler is computation. So these would come again with the same request.
_BAD_INPUT = (ValueError, TypeError, AttributeError, OverflowError, RuntimeError)


class Front:
    def __init__(self, handlers: ASGIApp, tokens: Tokens, writes: Writes, readiness: Readiness, metrics: Metrics, draining: Draining) -> None:
        self._handlers = handlers
        self._tokens = tokens
        self._writes = writes
        self._readiness = readiness
        self._metrics = metrics
        self._draining = draining

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            await self._serve_http(scope, receive, send)
        elif scope["type"] == "websocket":
            await self._serve_websocket(scope, receive, send)
        else:
            await self._handlers(scope, receive, send)

    async def _serve_http(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()
        try:
            reply = await self._true_reply(scope, receive)
        except Fault as fault:
            reply = await _held_reply(_response_for(fault), scope, receive)
        status = reply[0]["status"]
        self._metrics.count_request(scope, status, time.perf_counter() - started)
        # Failed probes would bury the line that has their cause.
        if status >= HTTPStatus.BAD_REQUEST and status != HTTPStatus.NOT_FOUND and scope["path"] != "/ready":
            _log_failure(scope, status)
        if self._draining.has_begun:
            self._draining.note_request(scope["path"])
            reply[0]["headers"] = [*reply[0]["headers"], (b"connection", b"close")]
        for message in reply:
            await send(message)

    async def _true_reply(self, scope: Scope, receive: Receive) -> list[Message]:
        request = Request(self._tokens.access_of(scope), is_deletion=scope["method"] == "DELETE")
        if request.access is NOTHING and scope["path"].startswith("/v1/"):
            raise Fault("Unauthorized", HTTPStatus.UNAUTHORIZED)
        current.set(request)
        try:
            reply = await _held_reply(self._handlers, scope, receive)
            write = _accepted_write(request, reply[0]["status"])
        except _BAD_INPUT as error:
            raise Fault(f"the server cannot take this input: {error!a:.300}", HTTPStatus.UNPROCESSABLE_ENTITY) from error
        if write is not None:
            await self._writes.add(*write, request.deadline())
        elif scope["path"] == "/ready":
            await self._readiness.check(may_hold=b"x-sketchlog-may-hold" in dict(scope["headers"]))
        return reply

    async def _serve_websocket(self, scope: Scope, receive: Receive, send: Send) -> None:
        """The handler accepts before it touches its stream. That is held back, so that a wrong token gets no handshake."""
        held: list[Message] = []

        async def send_once_permitted(message: Message) -> None:
            held.append(message)
            while held and message["type"] != "websocket.accept":
                await send(held.pop(0))

        current.set(Request(self._tokens.access_of(scope), is_endless=True))
        try:
            await self._handlers(scope, receive, send_once_permitted)
        except Fault as fault:
            if fault.status == HTTPStatus.FORBIDDEN:
                await WebSocketClose(WS_1008_POLICY_VIOLATION)(scope, receive, send)
            else:
                await WebSocketClose(WS_1013_TRY_AGAIN_LATER)(scope, receive, send_once_permitted)


async def _held_reply(app: ASGIApp, scope: Scope, receive: Receive) -> list[Message]:
    reply: list[Message] = []

    async def hold(message: Message) -> None:
        reply.append(message)

    await app(scope, receive, hold)
    return reply


def _accepted_write(request: Request, status: int) -> tuple[bytes, Addition] | None:
    """Lets go of the draft, which is larger than its entry, before the wait."""
    draft, request.draft = request.draft, None
    if draft is None and status == HTTPStatus.ACCEPTED:
        raise Fault("this server takes writes in a way that the operator does not know, so they are not saved", HTTPStatus.NOT_IMPLEMENTED)
    if draft is None or status >= HTTPStatus.MULTIPLE_CHOICES:
        return None
    return draft.name, draft.finish()


def _response_for(fault: Fault) -> JSONResponse:
    headers = {"Retry-After": "5"} if fault.status == HTTPStatus.SERVICE_UNAVAILABLE else None
    return JSONResponse({"detail": str(fault)}, int(fault.status), headers)


def _log_failure(scope: Scope, status: int) -> None:
    request_id = dict(scope["headers"]).get(b"x-request-id", b"").decode("latin-1")
    makers.server().logger.warning("http_request_failed", method=scope["method"], path=scope["path"], status=status, request_id=request_id)
