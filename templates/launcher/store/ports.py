"""The store's two ports: one for the servers' calls, and one for the kubelet's probes."""

import asyncio
import socket
from contextlib import closing, suppress
from http import HTTPStatus
from typing import Any

from launcher.faults import Fault
from launcher.storage import wire
from launcher.storage.model import Addition, Change, Key, Position, Span
from launcher.store.door import Door, has_expired
from launcher.store.keeper import Keeper

# What a stranger can make the store hold.
_GREETING_BYTES = 4096
_GREETING_SECONDS = 10
_CALL_BYTES = 32 << 20
# asyncio allocates a buffer for each read. At its default of 256 KiB, that takes three system calls.
_RECEIVE_BYTES = 96 << 10


class Ports:
    def __init__(self, keeper: Keeper, door: Door) -> None:
        self._keeper = keeper
        self._door = door

    async def serve_calls(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """A call is a list of an operation and its arguments. The first must be a greeting that passes."""
        with closing(writer), suppress(*wire.BROKEN, Fault):
            async with asyncio.timeout(_GREETING_SECONDS):
                _, *greeting = await wire.receive(reader, _GREETING_BYTES)
            writer.transport.max_size = _RECEIVE_BYTES  # type: ignore[attr-defined]
            # A server whose node has died closes no connection.
            writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            ticket = await self._answer(writer, ["greet", *greeting])
            while ticket:
                call = await wire.receive(reader, _CALL_BYTES)
                if has_expired(ticket):  # if the token has changed, this closes the connection, and a real server opens another
                    ticket = self._door.admit(*greeting)
                await self._answer(writer, call)

    async def serve_probe(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """This shares the event loop with the calls, so a store that hangs fails its probes."""
        with closing(writer), suppress(*wire.BROKEN, asyncio.LimitOverrunError):
            async with asyncio.timeout(_GREETING_SECONDS):
                request = await reader.readuntil(b"\r\n\r\n")
            status = HTTPStatus.OK
            text = "ok"
            try:
                if request.startswith(b"GET /ready "):
                    self._keeper.check_readiness()
            except Fault as fault:
                status = HTTPStatus(fault.status)
                text = str(fault)
            writer.write(f"HTTP/1.0 {status.value} {status.phrase}\r\nContent-Type: text/plain\r\n\r\n{text}\n".encode())

    async def _answer(self, writer: asyncio.StreamWriter, call: list[Any]) -> Any:
        """Returns the result, or None after a fault."""
        try:
            result = await self._perform(call)
        except Fault as fault:
            await wire.send(writer, [[str(fault), fault.status], ""])
            return None
        await wire.send(writer, [None, result])
        return result

    async def _perform(self, call: list[Any]) -> object:
        keeper = self._keeper
        match call:
            case ["commit", writer, batch, changes]:
                typed = [Change(name, addition and Addition(*addition), origins, key and Key(*key), *rest) for name, addition, origins, key, *rest in changes]
                return await keeper.commit(writer, batch, typed)
            case ["read", positions]:
                return await keeper.tables.read([Position(*position) for position in positions])
            case ["fold", folds]:
                await keeper.fold([(Position(*position), entry) for position, entry in folds])
                return None
            case ["page", span, limit]:
                return await keeper.tables.page(Span(*span), limit)
            case ["namespaces"]:
                return await keeper.tables.namespaces()
            case ["keep_time", seen_uptime, seconds]:
                return await keeper.keep_time(seen_uptime, seconds)
            case ["share_teams", digests]:
                return await keeper.share_teams(digests)
            case ["export", names]:
                return await keeper.tables.export(names)
            case ["usage"]:
                return await keeper.usage()
            case ["fact", name]:
                return keeper.fact(name)
            case ["greet", str(cluster), str(proof), str(ticket)]:
                return self._door.admit(cluster, proof, ticket)
        raise Fault("the store does not know this operation; it may be about to be replaced", HTTPStatus.SERVICE_UNAVAILABLE)
