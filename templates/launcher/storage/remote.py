"""The store, as its callers see it."""

import asyncio
import contextlib
import socket
import struct
from typing import Any

from launcher import tokens
from launcher.faults import Fault
from launcher.settings import RemoteSettings
from launcher.storage import wire
from launcher.storage.connection import Unavailable
from launcher.storage.model import Change, Committed, Exported, Listed, Namespace, Outcome, Position, Span, Tail, Usage

# The address of a pod that has gone may swallow a connection, and a node that has died closes none.
_CONNECT_SECONDS = 1
_ANSWER_SECONDS = 10

_Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class Store:
    retry_seconds = 0.1

    def __init__(self, settings: RemoteSettings) -> None:
        self._settings = settings
        self._ticket = ""
        self._ip = ""
        self._lookup: asyncio.Task[None] | None = None
        self.name = f"the store at {settings.host}:{settings.port}"

    async def open(self) -> "StoreSession":
        try:
            session = StoreSession(self, await self._connect())
        except OSError as error:
            raise _out_of_reach(error) from error
        try:
            await self.greet(session)
        except BaseException:
            session.close()
            raise
        return session

    async def greet(self, session: "StoreSession") -> None:
        """This also renews the ticket."""
        identity = self._settings.identity
        try:
            proof = tokens.proof_of(identity.token_file)
            self._ticket = await session.call("greet", identity.cluster, proof, self._ticket)
        except Fault as refusal:
            raise Unavailable(f"is out of reach: {refusal}", refusal.status) from refusal
        except OSError as error:  # of the token's file
            raise _out_of_reach(error) from error

    async def _connect(self) -> _Streams:
        host = self._settings.host
        # The Service's address rarely changes, so DNS that is slow or down holds up no reconnection.
        if self._lookup is None or self._lookup.done():
            self._lookup = asyncio.create_task(self._look_up(host))
        async with asyncio.timeout(_CONNECT_SECONDS):
            if not self._ip:
                await asyncio.shield(self._lookup)
            if not self._ip:
                raise OSError(f"DNS does not know {host}")
            reader, writer = await asyncio.open_connection(self._ip, self._settings.port, limit=wire.BUFFER_BYTES)
        # Once we have closed it, the kernel must not go on to deliver a call that we have given up.
        writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        return reader, writer

    async def _look_up(self, host: str) -> None:
        with contextlib.suppress(OSError):
            found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
            self._ip = str(found[0][4][0])


class StoreSession:
    def __init__(self, store: Store, streams: _Streams) -> None:
        self._store = store
        self._reader, self._writer = streams

    async def commit(self, writer: str, batch: int, changes: list[Change], is_repeat: bool) -> Committed:
        outcomes, due = await self.call("commit", writer, batch, changes)
        return Committed([Outcome(word) for word in outcomes], due)

    async def read(self, positions: list[Position]) -> list[Tail]:
        return [Tail(*tail) for tail in await self.call("read", positions)]

    async def fold(self, folds: list[tuple[Position, bytes]]) -> None:
        await self.call("fold", folds)

    async def page(self, span: Span, limit: int) -> list[Listed]:
        return [Listed(*listed) for listed in await self.call("page", span, limit)]

    async def namespaces(self) -> list[Namespace]:
        return [Namespace(*namespace) for namespace in await self.call("namespaces")]

    async def keep_time(self, seen_uptime: int, seconds: int) -> int:
        return int(await self.call("keep_time", seen_uptime, seconds))

    async def share_teams(self, digests: str) -> str:
        return str(await self.call("share_teams", digests))

    async def export(self, names: list[bytes]) -> list[Exported | None]:
        return [stream and Exported(*stream) for stream in await self.call("export", names)]

    async def usage(self) -> Usage:
        return Usage(*await self.call("usage"))

    async def keep_in_touch(self) -> None:
        await self._store.greet(self)

    def may_have_committed(self) -> bool:
        return True  # the store commits as soon as it has the call

    def is_closed(self) -> bool:
        return self._reader.at_eof() or self._writer.is_closing()

    def close(self) -> None:
        self._writer.transport.abort()

    async def call(self, operation: str, *arguments: object) -> Any:
        try:
            async with asyncio.timeout(_ANSWER_SECONDS):
                await wire.send(self._writer, [operation, *arguments])
                fault, result = await wire.receive(self._reader)
        except wire.BROKEN as error:
            raise _out_of_reach(error) from error
        if fault:
            raise Fault(*fault)
        return result


def _out_of_reach(error: Exception) -> Unavailable:
    cause = "it closed the connection" if isinstance(error, EOFError) else str(error) or "no answer"
    return Unavailable(f"is out of reach: {cause}")
