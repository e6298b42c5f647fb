"""Puts the parts together, and starts uvicorn."""

import asyncio
import os
import signal
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from typing import Any

import auth
import control
import freshness
import layout
import makers
import metrics
import uvicorn
from additions import Additions
from coordinator import Coordinator
from database import Database
from faults import stop
from forwarding import Forwarded
from homes import Homes
from layout import PATH
from replies import Replies
from shard import Shard
from store import Store

# A router checks its shards once a second, and must have noticed before this one closes its port.
DRAIN_SECONDS = 2


def main() -> None:
    auth.give_token_to_server()
    layout.check_ordinal()
    freshness.vouch_for_file(False)
    if freshness.ENABLED and not (os.path.exists(PATH) and os.path.getsize(PATH) > 0):  # a new file would replace the copy
        stop("DatabaseDamaged", f"{PATH} is gone; delete the pod, which then restores it from the bucket")
    del os.environ["SKETCHLOG_DB_URI"]  # so that the server sets up no storage of its own
    server = makers.Server()
    store = Store(Database(PATH), server)
    homes = Homes()
    server.use_storage(store, homes.admit)
    metrics.export(server, store)
    replies, shard = Replies(store, homes), Shard(store, homes)
    server.wrap_handlers(replies.around)
    operations: list[control.Operation] = [Additions(store, homes).add_streams, Forwarded(server.app).serve_forwarded, Coordinator(shard).reshard]
    operations += [shard.describe, shard.begin, shard.copy, shard.take_rows, shard.freeze, shard.await_upload]

    @asynccontextmanager
    async def lifespan(_: Any) -> AsyncIterator[None]:
        if "SKETCHLOG_SHARD" in os.environ:
            drain_before_stopping(replies)
        async with server.running():
            shard.load()
            moving = asyncio.create_task(shard.run())
            moving.add_done_callback(stop_if_failed)
            with closing(await control.listen(operations, lambda: replies.draining)):
                yield
            moving.cancel()

    # uvicorn's own command line, so that its UVICORN_* variables still count. An empty host is IPv4 and IPv6.
    app = server.expose_with(lifespan)
    uvicorn.main([app, "--host", "", "--port", os.environ.get("SKETCHLOG_PORT", "8000"), "--workers", "1"])


def stop_if_failed(task: asyncio.Task[None]) -> None:
    """Requests could otherwise wait for it for ever. A restart takes the move up again."""
    if not task.cancelled():
        stop("InternalError", repr(task.exception()))


def drain_before_stopping(replies: Replies) -> None:
    """Makes SIGTERM fail /health first, and reach uvicorn only a moment later."""
    loop, stop_serving = asyncio.get_running_loop(), signal.getsignal(signal.SIGTERM)
    assert callable(stop_serving)

    def drain() -> None:
        replies.draining = True
        loop.call_later(DRAIN_SECONDS, stop_serving, signal.SIGTERM, None)

    signal.signal(signal.SIGTERM, lambda *_: loop.call_soon_threadsafe(drain))
