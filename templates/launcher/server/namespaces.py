"""The routes that are our own. docs/clients.md describes them."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from http import HTTPStatus
from typing import Annotated, Any

from fastapi import FastAPI, Header, Query, Request, Response

from launcher import listing
from launcher.faults import Fault
from launcher.server import histograms
from launcher.server.access import EVERYTHING
from launcher.server.batches import new_deadline
from launcher.server.queries import Queries
from launcher.server.registry import current
from launcher.server.scrapes import Scrapes
from launcher.server.shares import Shares
from launcher.server.writes import DELETION_PLACES, Writes
from launcher.storage.model import Change, Listed, name_of, span_of

_MOST_PAGE = 1000
# They are answered one at a time, and wait in the room that writes need too.
_MOST_LISTINGS = 128
_DELETIONS_AT_ONCE = 64
# Even a stream of the smallest entries has few in so many bytes.
_BYTES_FOR_A_PLACE = 512


class Namespaces:
    def __init__(self, queries: Queries, writes: Writes, scrapes: Scrapes) -> None:
        self._queries = queries
        self._writes = writes
        self._scrapes = scrapes
        self._listings = Shares(_MOST_LISTINGS)

    def add_routes(self, app: FastAPI) -> None:
        routes: list[tuple[str, str, Callable[..., Awaitable[Response]]]] = [
            ("GET", "", self.list_namespaces),
            ("GET", "/{namespace}/streams", self.list_streams),
            ("GET", "/{namespace}/prometheus", self.export_streams),
            ("DELETE", "/{namespace}", self.delete_namespace),
        ]
        for method, path, handler in routes:
            app.add_api_route(f"/v1/namespaces{path}", handler, methods=[method])
        # FastAPI would redirect this to the deletion of the namespace. It is what a client makes of a stream named "..".
        app.add_api_route("/v1/namespaces/{namespace}/", lambda: Response(status_code=HTTPStatus.NOT_FOUND.value), methods=["DELETE"], include_in_schema=False)

    async def list_namespaces(self) -> Response:
        access = current.get().access
        with self._listings.holding_one(access, "listings"):
            found = map(listing.of_namespace, await self._queries.namespaces())
        return _json({"namespaces": [namespace for namespace in found if access.allows(namespace["name"])]})

    async def list_streams(self, namespace: str, prefix: str = "", after: str = "", limit: Annotated[int, Query(ge=1, le=_MOST_PAGE)] = 100) -> Response:
        current.get().access.check(namespace)
        span = span_of(namespace, prefix)
        if after:
            span = span.after(name_of(namespace, after))
        with self._listings.holding_one(current.get().access, "listings"):
            found = await self._queries.page(span, limit + 1)
        streams = [listing.of_stream(stream) for stream in found[:limit]]
        return _json({"streams": streams, "next": streams[-1]["id"] if len(found) > limit else None})

    async def export_streams(self, namespace: str, prefix: str = "", accept: Annotated[str, Header()] = "") -> Response:
        current.get().access.check(namespace)
        if histograms.MEDIA_TYPE not in accept:
            raise Fault(f"streams are native histograms, so turn those on in Prometheus; it then accepts {histograms.MEDIA_TYPE}", HTTPStatus.NOT_ACCEPTABLE)
        return Response(await self._scrapes.scrape(namespace, prefix), media_type=histograms.CONTENT_TYPE)

    async def delete_namespace(self, namespace: str, request: Request) -> Response:
        if current.get().access is not EVERYTHING:
            raise Fault("only the main token may delete a namespace", HTTPStatus.FORBIDDEN)
        if request.query_params:  # such as a prefix, by which someone means to delete less
            raise Fault("this route deletes the whole namespace, and takes no parameter; nothing was deleted", HTTPStatus.BAD_REQUEST)
        try:
            async for page in self._queries.pages(span_of(namespace), _DELETIONS_AT_ONCE):
                await asyncio.gather(*map(self._delete, page))
        except Fault as fault:
            raise Fault(f"some of the namespace's streams may be left, so send this again: {fault}", fault.status) from fault
        return Response(status_code=HTTPStatus.NO_CONTENT.value)

    async def _delete(self, stream: Listed) -> None:
        places = min(DELETION_PLACES, 2 + stream.size_bytes // _BYTES_FOR_A_PLACE)
        await self._writes.delete(Change(stream.name, None, []), new_deadline(), places)


def _json(content: dict[str, Any]) -> Response:
    return Response(json.dumps(content, separators=(",", ":")), media_type="application/json")
