"""Offers the claim's files until the store's file has their streams. Then it opens its port, and so gets ready."""

import asyncio
import os
from contextlib import closing

from launcher import settings
from launcher.earlier import claims
from launcher.faults import exit_on_sigterm, stop
from launcher.settings import HandOverSettings
from launcher.storage import wire

_CONNECT_SECONDS = 2
_RETRY_SECONDS = 0.2
# The store's pod takes one claim's files at a time.
_TURN_SECONDS = 60


def main() -> None:
    exit_on_sigterm(0)
    asyncio.run(_hand_over(settings.for_hand_over(os.environ)))


async def _hand_over(given: HandOverSettings) -> None:
    taken_in = None
    while taken_in is None:
        await asyncio.sleep(_RETRY_SECONDS)
        try:
            taken_in = await _offer(given)
        except wire.BROKEN as error:
            if getattr(error, "filename", None):
                stop("EarlierRelease", f"its pod cannot read it: {error}")
    if str(given.ordinal) not in taken_in.split():
        stop("EarlierRelease", "the store had its file before this claim came, so the claim is not read; delete it if its streams are not needed")
    server = await asyncio.start_server(lambda _, writer: writer.close(), None, given.probe_port)
    await server.serve_forever()


async def _offer(given: HandOverSettings) -> str | None:
    """Returns the row TAKEN_IN once the store itself answers. It takes the offer for a greeting."""
    connecting = asyncio.open_connection(given.store.host, given.store.port)
    reader, writer = await asyncio.wait_for(connecting, _CONNECT_SECONDS)
    with closing(writer):
        await wire.send(writer, [*claims.greeting(given.store.identity), str(given.ordinal)])
        answer = await asyncio.wait_for(wire.receive(reader), _TURN_SECONDS)
        if answer != claims.SEND:
            await wire.send(writer, ["fact", claims.TAKEN_IN])
            fault, taken_in = await asyncio.wait_for(wire.receive(reader), claims.ANSWER_SECONDS)
            return None if fault else str(taken_in)
        for part in claims.chunks(given.folder):
            await asyncio.wait_for(wire.send(writer, part), claims.ANSWER_SECONDS)
        await wire.send(writer, None)
    return None
