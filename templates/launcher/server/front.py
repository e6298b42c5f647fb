"""Stands before the makers' handlers, and holds back each reply until it is true.

It takes the place of their middlewares for tokens and metrics, which cost four times what a handler does.
"""

import json
import time
from http import HTTPStatus

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from launcher import makers
from launcher.faults import Fault
from launcher.server.access import NOTHING, Access, Tokens
from launcher.server.draining import Draining
from launcher.server.metrics import Metrics
from launcher.server.readiness import Readiness
from launcher.server.refusals import response_for
from launcher.server.registry import Request, current
from launcher.server.shares import Shares, client_of
from launcher.server.uploads import MOST_UNFINISHED_BYTES, Upload
from launcher.server.websockets import WebSockets
from launcher.server.writes import Write, Writes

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
        self._uploads = Shares(MOST_UNFINISHED_BYTES)
        self._websockets = WebSockets(handlers, tokens, metrics)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            await self._serve_http(scope, receive, send)
        elif scope["type"] == "websocket":
            await self._websockets.serve(scope, receive, send)
        else:
            await self._handlers(scope, receive, send)

    async def _serve_http(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()
        access = self._tokens.access_of(scope)
        upload = Upload(receive, self._uploads, client_of(scope, access))
        try:
            reply = await self._true_reply(scope, access, upload)
        except Fault as fault:
            reply = await _held_reply(response_for(fault), scope, receive)
        await upload.drop_unread(scope)
        status = reply[0]["status"]
        self._metrics.count_request(scope, status, time.perf_counter() - started)
        # Failed probes would bury the line that has their cause.
        if status >= HTTPStatus.BAD_REQUEST and status != HTTPStatus.NOT_FOUND and scope["path"] != "/ready":
            _log_failure(scope, status)
        if self._draining.has_begun:
            self._draining.note_request(scope["path"])
        if self._draining.has_begun or status == HTTPStatus.REQUEST_TIMEOUT:
            reply[0]["headers"] = [*reply[0]["headers"], (b"connection", b"close")]
        for message in reply:
            await send(message)

    async def _true_reply(self, scope: Scope, access: Access, upload: Upload) -> list[Message]:
        if access is NOTHING and scope["path"].startswith("/v1/"):
            raise self._tokens.refusal()
        headers = dict(scope["headers"])
        request = Request(access, is_deletion=scope["method"] == "DELETE", idempotency_key=headers.get(b"idempotency-key", b""))
        current.set(request)
        try:
            reply = await _held_reply(self._handlers, scope, upload.receive)
            if upload.refusal:
                raise Fault(*upload.refusal)
            write = _accepted_write(request, reply[0]["status"], upload.chunks)
        except _BAD_INPUT as error:
            raise Fault(f"the server cannot take this input: {error!a:.300}", HTTPStatus.UNPROCESSABLE_ENTITY) from error
        finally:
            upload.release()
        if write is not None:
            await self._writes.add(write, request.deadline())
        elif scope["path"] == "/ready":
            news = await self._readiness.check(Headers(scope=scope), is_server_ready=reply[0]["status"] == HTTPStatus.OK)
            if news:
                return await _held_reply(Response(news, HTTPStatus.MULTIPLE_CHOICES.value), scope, upload.receive)
        return reply


async def _held_reply(app: ASGIApp, scope: Scope, receive: Receive) -> list[Message]:
    reply: list[Message] = []

    async def hold(message: Message) -> None:
        reply.append(message)

    await app(scope, receive, hold)
    return reply


def _accepted_write(request: Request, status: int, body: list[bytes]) -> Write | None:
    """Lets go of the draft, which is larger than its entry, before the wait."""
    draft, request.draft = request.draft, None
    if draft is None and status == HTTPStatus.ACCEPTED:
        raise Fault("this server takes writes in a way that the operator does not know, so they are not saved", HTTPStatus.NOT_IMPLEMENTED)
    if draft is None or status >= HTTPStatus.MULTIPLE_CHOICES:
        return None
    if draft.is_empty():
        _refuse_misspelt(b"".join(body))
    return Write(draft.name, draft.finish(), request.key_for(draft.name, body))


def _refuse_misspelt(body: bytes) -> None:
    """The makers' handler would accept a write that has none of its fields, and count nothing."""
    given = list(json.loads(body))
    known = makers.server().EventBatch.model_fields
    if given and known.keys().isdisjoint(given):
        raise Fault(f"unknown field {given[0]!a:.100}; a write needs one of {', '.join(known)}", HTTPStatus.UNPROCESSABLE_ENTITY)


def _log_failure(scope: Scope, status: int) -> None:
    request_id = dict(scope["headers"]).get(b"x-request-id", b"").decode("latin-1")
    makers.server().logger.warning("http_request_failed", method=scope["method"], path=scope["path"], status=status, request_id=request_id)
