"""Calls the store. An operation that comes twice counts once, so each is sent until it has an answer, or is cancelled."""

import asyncio
import contextlib
import socket
import struct
import sys
import time
import uuid
from collections.abc import Mapping, Sequence
from typing import Any

from launcher import tokens
from launcher.faults import PERHAPS_COUNTED, Fault
from launcher.storage import wire
from launcher.storage.model import Change, Committed, Exported, Listed, Outcome, Position, Tail, Usage

_RETRY_SECONDS = 0.1
# The address of a pod that has gone may swallow a connection, and a node that has died closes none.
_CONNECT_SECONDS = 1
_ANSWER_SECONDS = 10

_Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class Route:
    """The way to the store, and how well it works. All of a program's connections share it."""

    def __init__(self, variables: Mapping[str, str]) -> None:
        self._address = variables["SKETCHLOG_STORE_ADDRESS"]
        self._cluster = variables["SKETCHLOG_CLUSTER"]
        self._token_file = variables.get("SKETCHLOG_TOKEN_FILE", "")
        self._ticket = ""
        self._ip = ""
        self._lookup: asyncio.Task[None] | None = None

        self.has_worked = False
        # Why the store is out of reach, or "". The time is from time.monotonic.
        self.problem = f"the store at {self._address} has not answered yet"
        self.problem_since = time.monotonic()

    async def connect(self) -> _Streams:
        host, _, port = self._address.rpartition(":")
        # The Service's address rarely changes, so DNS that is slow or down holds up no reconnection.
        if self._lookup is None or self._lookup.done():
            self._lookup = asyncio.create_task(self._look_up(host))
        async with asyncio.timeout(_CONNECT_SECONDS):
            if not self._ip:
                await asyncio.shield(self._lookup)
            if not self._ip:
                raise OSError(f"DNS does not know {host}")
            reader, writer = await asyncio.open_connection(self._ip, int(port), limit=wire.BUFFER_BYTES)
        # Once we have closed it, the kernel must not go on to deliver a call that we have given up.
        writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        return reader, writer

    async def greet(self, streams: _Streams) -> None:
        greeting = ["greet", self._cluster, tokens.proof_of(self._token_file), self._ticket]
        fault, self._ticket = await _exchange(streams, greeting)
        if fault:
            raise ConnectionRefusedError(fault[0])
        if self.problem and self.has_worked:
            print("the store answers again", file=sys.stderr)
        self.has_worked = True
        self.problem = ""

    def note_failure(self, error: Exception) -> None:
        cause = "it closed the connection" if isinstance(error, EOFError) else str(error) or "no answer"
        problem = f"the store at {self._address} is out of reach: {cause}"
        if not self.problem:
            self.problem_since = time.monotonic()
            print(problem, file=sys.stderr)
        self.problem = problem

    async def _look_up(self, host: str) -> None:
        with contextlib.suppress(OSError):
            found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
            self._ip = str(found[0][4][0])


class Connection:
    """Makes one call at a time. tables.py says what each operation does."""

    def __init__(self, route: Route) -> None:
        self._route = route
        self._streams: _Streams | None = None
        self._turn = asyncio.Lock()
        self._writer_id = uuid.uuid4().hex
        self._batches = 0

    async def await_open(self) -> None:
        async with self._turn:
            await self._open()

    async def commit(self, changes: list[Change]) -> Committed:
        self._batches += 1
        outcomes, due = await self._call("commit", self._writer_id, self._batches, changes)
        return Committed([Outcome(word) for word in outcomes], due)

    async def read(self, positions: list[Position]) -> list[Tail]:
        return [Tail(*tail) for tail in await self._call("read", positions)]

    async def fold(self, folds: list[tuple[Position, bytes]]) -> None:
        await self._call("fold", folds)

    async def page(self, after: bytes, limit: int) -> list[Listed]:
        return [Listed(*listed) for listed in await self._call("page", after, limit)]

    async def export(self, names: list[bytes]) -> list[Exported | None]:
        return [stream and Exported(*stream) for stream in await self._call("export", names)]

    async def usage(self) -> Usage:
        return Usage(*await self._call("usage"))

    async def renew_ticket(self) -> None:
        async with self._turn:
            streams = await self._open()
            try:
                await self._route.greet(streams)
            except wire.BROKEN as error:
                self._close(error)

    async def _call(self, operation: str, *arguments: object) -> Any:
        async with self._turn:
            is_repeat = False
            while True:
                streams = await self._open()
                try:
                    fault, result = await _exchange(streams, [operation, *arguments])
                    break
                except wire.BROKEN as error:
                    self._close(error)
                    is_repeat = True
                    await asyncio.sleep(_RETRY_SECONDS)
        if fault:
            message, status = fault
            # A store that fails now cannot say what became of the first attempt.
            raise Fault(message, PERHAPS_COUNTED if is_repeat and operation == "commit" else status)
        return result

    async def _open(self) -> _Streams:
        if self._streams is not None and (self._streams[0].at_eof() or self._streams[1].is_closing()):
            self._close(EOFError())
        while self._streams is None:
            try:
                self._streams = await self._route.connect()
                await self._route.greet(self._streams)
            except wire.BROKEN as error:
                self._close(error)
                await asyncio.sleep(_RETRY_SECONDS)
        return self._streams

    def _close(self, cause: Exception) -> None:
        self._route.note_failure(cause)
        if self._streams is not None:
            self._streams[1].transport.abort()
        self._streams = None


async def _exchange(streams: _Streams, call: Sequence[object]) -> Any:
    """Returns a fault and a result, of which one is None."""
    reader, writer = streams
    try:
        async with asyncio.timeout(_ANSWER_SECONDS):
            await wire.send(writer, call)
            return await wire.receive(reader)
    except asyncio.CancelledError:
        writer.transport.abort()  # or the next call would get this one's answer
        raise
