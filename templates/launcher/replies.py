"""Holds back the reply to a write until its stream is on the disk."""

import time
from http import HTTPStatus

import freshness
from faults import Fault
from forwarding import forward
from freshness import Freshness
from homes import Homes, Misrouted
from layout import NUMBERS
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose
from store import Deleted, Request, Store, current

# With spec.backup, a server is not ready while its copy is older than this.
STALE_SECONDS = 60
# A WebSocket cannot be forwarded, so its client must connect again.
TRY_AGAIN = WebSocketClose(1013)


class Replies:
    def __init__(self, store: Store, homes: Homes) -> None:
        self.store, self.homes = store, homes
        self.draining = False
        self.started = time.time()

    def around(self, handlers: ASGIApp) -> ASGIApp:
        async def serve(scope: Scope, receive: Receive, send: Send) -> None:
            current.set(Request(deletes=scope.get("method") == "DELETE"))
            try:
                await (self._serve_http(handlers, scope, receive, send) if scope["type"] == "http" else handlers(scope, receive, send))
            except Fault as fault:
                await (JSONResponse({"detail": str(fault)}, fault.status) if scope["type"] == "http" else TRY_AGAIN)(scope, receive, send)
            except Misrouted:
                await TRY_AGAIN(scope, receive, send)

        return serve

    async def _serve_http(self, handlers: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
        request, body = current.get(), []

        async def receive_and_keep() -> Message:
            message = await receive()
            body.append(message.get("body", b""))
            return message

        async def send_once_true(message: Message) -> None:
            if message["type"] == "http.response.start":
                await self._check(scope, request, message["status"])
            await send(message)

        try:
            await handlers(scope, receive_and_keep, send_once_true)
        except Misrouted as misrouted:
            await (await forward(misrouted.shard, scope, b"".join(body)))(scope, receive, send)
        except Deleted:
            await Response(status_code=204)(scope, receive, send)
        finally:
            await self._undo(request)

    async def _check(self, scope: Scope, request: Request, status: int) -> None:
        """Raises a Fault if the handler's answer would not be true."""
        if status >= 300:
            await self._undo(request)
        else:
            for change in request.changes:
                await self.store.settle(change)
        if status == 202 and not request.changes:
            raise Fault("this server takes writes in a way that spec.storage.durable does not know, so they are not saved")
        if scope["path"] == "/ready" and self.store.fault is not None:
            raise self.store.fault.with_traceback(None)
        # During a move it counts as ready meanwhile, or a rollout that has yet to reach shard 0 would wait for it for ever.
        if scope["path"] == "/ready" and not self.homes.shards and len(NUMBERS) == 1:
            raise Fault("waiting for shard 0 to say how many shards there are")
        if scope["path"] == "/ready" and freshness.ENABLED:
            self._check_backup()
        if scope["path"] == "/health" and self.draining:
            raise Fault("the server is stopping")

    def _check_backup(self) -> None:
        """A restart gets the time anew, so that a rollout can go on while the bucket is down."""
        copy = Freshness.read()
        if not copy.through or time.time() - max(copy.through, self.started) > STALE_SECONDS or copy.status == HTTPStatus.CONFLICT:
            raise Fault(f"the copy in the bucket is not up to date: {copy.problem or 'an upload is under way'}", copy.status)

    async def _undo(self, request: Request) -> None:
        """A handler that fails may have made a part of its change. What is committed stays."""
        for change in request.changes:
            await self.store.undo(change, Fault("another request to this stream failed, so this one was undone too; send it again"))
