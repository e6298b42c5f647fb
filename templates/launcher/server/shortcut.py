"""Takes a plain write of events straight to the makers' model and handler. The way through FastAPI costs more than those do.

Anything unusual, and anything that fails here, takes that way after all. So every error is the makers' own.
"""

import math
from http import HTTPStatus
from typing import Any

from pydantic_core import from_json
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from launcher import makers


class Shortcut:
    def __init__(self, long_way: ASGIApp) -> None:
        self._long_way = long_way
        self._server = makers.server()
        self._routes = [route for route in self._server.app.routes if getattr(route, "endpoint", None) is self._server.ingest_events]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        match = self._match(scope)
        if match is None:
            return await self._long_way(scope, receive, send)
        route, names = match
        messages = await _whole_request(receive)
        answer = await self._ingest(names, messages)
        if answer is not None:
            scope["route"] = route
            return await JSONResponse(answer, HTTPStatus.ACCEPTED.value)(scope, receive, send)

        async def receive_again() -> Message:
            return messages.pop(0) if messages else await receive()

        await self._long_way(scope, receive_again, send)

    def _match(self, scope: Scope) -> tuple[Any, dict[str, str]] | None:
        if scope.get("method") != "POST" or scope["query_string"]:
            return None
        headers = dict(scope["headers"])
        # A chunked body may be longer than the length that comes with it.
        if headers.get(b"content-type") != b"application/json" or b"transfer-encoding" in headers:
            return None
        if int(headers.get(b"content-length", 0)) > self._server.MAX_REQUEST_BYTES:
            return None
        for route in self._routes:
            match = route.path_regex.match(scope["path"])
            if match:
                return route, match.groupdict()
        return None

    async def _ingest(self, names: dict[str, str], messages: list[Message]) -> object | None:
        """The handler changes only a draft, so it does no harm to run it a second time."""
        if messages[-1]["type"] != "http.request":  # the client left before it had sent all
            return None
        try:
            body = from_json(b"".join(message["body"] for message in messages))
            batch = self._server.EventBatch.model_validate(_with_checked_latencies(body))
            answer: object = await self._server.ingest_events(batch=batch, **names)
        except (ValueError, HTTPException):
            return None
        return answer


def _with_checked_latencies(body: object) -> object:
    """The model checks in a slow loop that a list has only finite numbers. It spares a tuple that, and makes a list of it."""
    if not isinstance(body, dict) or not isinstance(body.get("latencies"), list):
        return body
    latencies = body["latencies"]
    are_finite = set(map(type, latencies)) <= {float, int} and math.isfinite(sum(latencies))
    return body | {"latencies": tuple(latencies)} if are_finite else body


async def _whole_request(receive: Receive) -> list[Message]:
    messages = [await receive()]
    while messages[-1].get("more_body"):
        messages.append(await receive())
    return messages
