"""Brings the files of an earlier release's claims to the store. They may be in other zones, so each has a pod that sends its file."""

import asyncio
import os
import re
import shutil
import signal
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from pathlib import Path

from launcher import tokens
from launcher.faults import stop
from launcher.storage import wire

# This row of slc_state lists the ordinals of the claims that the store's file has taken in.
TAKEN_IN = "earlier_claims"

FILE = "sketchlog.db"
_WANTED = re.compile(r"sketchlog\.db(-wal|-journal)?|backup-receipt-\w+\.json")
_CHUNK_BYTES = 1 << 20
_ANSWER_SECONDS = 10
# Then the store starts again, and so learns if a claim has gone.
_PATIENCE_SECONDS = 300


async def gather(variables: Mapping[str, str], folder: Path) -> list[int]:
    """Runs in the store's pod, before the store. Each claim's files go to a folder named by its ordinal. Returns those of the other claims."""
    ordinals = [int(word) for word in variables.get("SKETCHLOG_EARLIER_CLAIMS", "").split()]
    for name, chunk in _chunks(variables):
        _append(folder / "0", name, chunk)
    awaited = set(ordinals)
    receiving = asyncio.Lock()

    async def receive(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(*wire.BROKEN):
            *greeting, ordinal = await asyncio.wait_for(wire.receive(reader, 4096), _ANSWER_SECONDS)
            if greeting != _greeting(variables):  # servers must go on waiting
                return
            async with receiving:
                if int(ordinal) in awaited:
                    await _receive_files(reader, writer, folder / str(int(ordinal)))
                    awaited.remove(int(ordinal))

    if awaited:
        server = await asyncio.start_server(receive, None, int(variables["SKETCHLOG_LISTEN_PORT"]), limit=wire.BUFFER_BYTES)
        with closing(server), suppress(TimeoutError):
            async with asyncio.timeout(_PATIENCE_SECONDS):
                while awaited:
                    await asyncio.sleep(0.05)
    if awaited:
        stop("EarlierRelease", f"no file has come from the claims with the ordinals {sorted(awaited)}; look at the pods that end in reader-N")
    return ordinals


async def _receive_files(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)  # of an attempt that was cut off
    await wire.send(writer, "send")
    while part := await asyncio.wait_for(wire.receive(reader, 2 * _CHUNK_BYTES), _ANSWER_SECONDS):
        _append(folder, *part)


def main(variables: Mapping[str, str]) -> None:
    """The program of a claim's pod. It opens its port, and so gets ready, once the store's file has its streams."""
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    asyncio.run(_hand_over(variables))


async def _hand_over(variables: Mapping[str, str]) -> None:
    ordinal = variables["SKETCHLOG_EARLIER_ORDINAL"]
    taken_in = None
    while taken_in is None:
        await asyncio.sleep(0.2)
        try:
            taken_in = await _offer(variables, ordinal)
        except wire.BROKEN as error:
            if getattr(error, "filename", None):
                stop("EarlierRelease", f"its pod cannot read it: {error}")
    if ordinal not in taken_in.split():
        stop("EarlierRelease", "the store had its file before this claim came, so the claim is not read; delete it if its streams are not needed")
    server = await asyncio.start_server(lambda _, writer: writer.close(), None, int(variables["SKETCHLOG_PROBE_PORT"]))
    await server.serve_forever()


async def _offer(variables: Mapping[str, str], ordinal: str) -> str | None:
    """Returns the row TAKEN_IN once the store itself answers. It takes the offer for a greeting."""
    host, _, port = variables["SKETCHLOG_STORE_ADDRESS"].rpartition(":")
    reader, writer = await asyncio.wait_for(asyncio.open_connection(host, int(port)), 2)
    with closing(writer):
        await wire.send(writer, [*_greeting(variables), ordinal])
        if await asyncio.wait_for(wire.receive(reader), 6 * _ANSWER_SECONDS) != "send":
            await wire.send(writer, ["fact", TAKEN_IN])
            fault, taken_in = await asyncio.wait_for(wire.receive(reader), _ANSWER_SECONDS)
            return None if fault else str(taken_in)
        for part in _chunks(variables):
            await asyncio.wait_for(wire.send(writer, part), _ANSWER_SECONDS)
        await wire.send(writer, None)
    return None


def _greeting(variables: Mapping[str, str]) -> list[str]:
    return ["offer", variables["SKETCHLOG_CLUSTER"], tokens.proof_of(variables.get("SKETCHLOG_TOKEN_FILE", ""))]


def files_in(folder: Path) -> list[Path]:
    return [path for path in folder.iterdir() if _WANTED.fullmatch(path.name)]


def _chunks(variables: Mapping[str, str]) -> Iterator[tuple[str, bytes]]:
    for path in files_in(Path(variables["SKETCHLOG_DATA_FOLDER"])):
        with path.open("rb") as file:
            while chunk := file.read(_CHUNK_BYTES):
                yield path.name, chunk


def _append(folder: Path, name: str, chunk: bytes) -> None:
    if _WANTED.fullmatch(name):
        folder.mkdir(exist_ok=True)
        with (folder / name).open("ab") as file:
            file.write(chunk)
