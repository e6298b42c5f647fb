"""Hands a request to its stream's home. So a router may still go by the old number of shards, and no client notices."""

import asyncio
import base64
import time

import peers
from faults import Fault
from homes import WAIT_SECONDS
from peers import Json
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Scope

MOST_HOPS = 3


async def forward(shard: int, scope: Scope, body: bytes) -> Response:
    if (hops := scope.get("hops", 0)) >= MOST_HOPS:
        raise Fault("the shards do not agree on this stream's home; try again")
    request = {
        "hops": hops + 1, "method": scope["method"], "path": scope["path"], "query": scope["query_string"].decode("latin-1"),
        "headers": [[name.decode("latin-1"), value.decode("latin-1")] for name, value in scope["headers"]], "body": base64.b64encode(body).decode(),
    }
    deadline = time.monotonic() + WAIT_SECONDS
    while True:
        try:
            answer = await peers.call(shard, "serve_forwarded", 2 * WAIT_SECONDS, request=request)
            return Response(base64.b64decode(answer["body"]), answer["code"], answer["headers"])
        except peers.NotSent:
            if time.monotonic() > deadline:
                raise
            await asyncio.sleep(0.2)


class Forwarded:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def serve_forwarded(self, request: Json) -> Json:
        """The request goes through the whole server, which checks the client's own token again."""
        scope = {
            "type": "http", "http_version": "1.1", "scheme": "http", "root_path": "", "hops": request["hops"],
            "method": request["method"], "path": request["path"], "query_string": request["query"].encode("latin-1"),
            "headers": [(name.encode("latin-1"), value.encode("latin-1")) for name, value in request["headers"]],
        }
        incoming: asyncio.Queue[Message] = asyncio.Queue()
        incoming.put_nowait({"type": "http.request", "body": base64.b64decode(request["body"])})
        outgoing: list[Message] = []

        async def send(message: Message) -> None:
            outgoing.append(message)

        await self._app(scope, incoming.get, send)
        headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in outgoing[0]["headers"]}
        return {"code": outgoing[0]["status"], "headers": headers, "body": base64.b64encode(b"".join(part.get("body", b"") for part in outgoing)).decode()}
