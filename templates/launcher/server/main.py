"""Puts the parts together around the makers' server, and starts uvicorn."""

import gc
import os
import tempfile
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import uvicorn
from starlette.middleware import Middleware
from starlette.types import ASGIApp

from launcher import makers, settings
from launcher.faults import TESTED_IMAGES, keep_running, stop
from launcher.routes import route_for
from launcher.server.access import Tokens
from launcher.server.batches import WaitingRoom
from launcher.server.draining import Draining
from launcher.server.front import Front
from launcher.server.metrics import Metrics
from launcher.server.namespaces import Namespaces
from launcher.server.notices import Notices
from launcher.server.queries import Queries
from launcher.server.readiness import Readiness
from launcher.server.reads import Reads, cache_size
from launcher.server.registry import Registry
from launcher.server.scrapes import Scrapes
from launcher.server.shortcut import Shortcut
from launcher.server.upkeep import Upkeep
from launcher.server.writes import Writes
from launcher.settings import ServerSettings


def main() -> None:
    given = settings.for_server(os.environ)
    settings.adjust_for_makers(os.environ)
    _assemble(given)
    gc.freeze()  # so that no collection goes through the libraries again
    _run_uvicorn(given.listen_host, given.port)


def _assemble(given: ServerSettings) -> None:
    notices = Notices(given.cluster, Path(tempfile.gettempdir()) / "sketchlog-notices")
    tokens = Tokens(given.tokens, notices)
    makers.library()
    server = makers.server()
    if server.PEERS or server.ADVERTISED_ADDRESS or server.storage_backend:
        stop("UnsupportedImage", "a variable gives the server a mesh or storage of its own; take it out")

    route = route_for(given.storage)
    room = WaitingRoom()
    metrics = Metrics()
    draining = Draining()
    readiness = Readiness(route, draining, notices)
    most_cached = cache_size(given.max_streams, given.memory_limit_bytes)
    reads = Reads(route, room, metrics, most_cached)
    upkeep = Upkeep(route, reads, metrics, tokens, given.retention_seconds)
    writes = Writes(route, room, metrics, notices, upkeep.fold_soon, given.max_streams_per_namespace)
    queries = Queries(route, room)

    server.ACTIVE_STREAMS.set_function(reads.count_cached)
    metrics.add_gauge("sketchlog_max_streams", "Streams that the server caches, at most", lambda: most_cached)
    metrics.add_gauge("sketchlog_waiting_requests", "Requests that are waiting for storage", lambda: room.requests)
    metrics.add_gauge("sketchlog_store_up", "Whether this server can use the store, or the database", lambda: route.has_worked and not route.problem())

    server.registry = Registry(reads, writes)
    Namespaces(queries, writes, Scrapes(queries, metrics)).add_routes(server.app)
    _replace_middlewares(server, lambda handlers: Front(Shortcut(handlers), tokens, writes, readiness, metrics, draining))
    _run_beside(server, [reads.run, writes.run, queries.run, upkeep.run_folds, upkeep.run_rounds, tokens.follow_files])
    draining.take_over_signals()


def _replace_middlewares(server: Any, front: Callable[[ASGIApp], ASGIApp]) -> None:
    middlewares = server.app.user_middleware
    replaced = (server.observe_requests, server.require_auth)
    places = [i for i, middleware in enumerate(middlewares) if middleware.kwargs.get("dispatch") in replaced]
    if len(places) != 2 or places[1] != places[0] + 1:
        stop("UnsupportedImage", f"this image's server has other middlewares than expected; {TESTED_IMAGES}")
    middlewares[places[0] : places[1] + 1] = [Middleware(lambda app: front(app))]


def _run_beside(server: Any, jobs: list[Callable[[], Coroutine[Any, Any, None]]]) -> None:
    own_lifespan = server.app.router.lifespan_context

    @asynccontextmanager
    async def lifespan(app: object) -> AsyncIterator[None]:
        tasks = [keep_running(job()) for job in jobs]
        async with own_lifespan(app):
            yield
        for task in tasks:
            task.cancel()

    server.app.router.lifespan_context = lifespan


def _run_uvicorn(host: str, port: int) -> None:
    """Through uvicorn's own command line, so that its UVICORN_* variables count."""
    # A second worker would import the server without us.
    uvicorn.main(["sketchlog.server:app", "--host", host, "--port", str(port), "--workers", "1", "--lifespan", "on"])
