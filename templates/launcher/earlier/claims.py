"""Brings the files of an earlier release's claims to the store. They may be in other zones, so each has a pod that sends its file."""

import asyncio
import re
import shutil
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from launcher import tokens
from launcher.faults import stop
from launcher.settings import ClaimSettings, Identity
from launcher.storage import wire

# This row of slc_state lists the ordinals of the claims that the store's file has taken in.
TAKEN_IN = "earlier_claims"

# The answer to an offer whose files are awaited.
SEND = "send"
ANSWER_SECONDS = 10

FILE = "sketchlog.db"
_WANTED = re.compile(r"sketchlog\.db(-wal|-journal)?|backup-receipt-\w+\.json")
_CHUNK_BYTES = 1 << 20
# Then the store starts again, and so learns if a claim has gone.
_PATIENCE_SECONDS = 300


async def gather(claim: ClaimSettings, folder: Path) -> None:
    """Runs in the store's pod, before the store. Each claim's files go to a folder named by its ordinal."""
    for name, chunk in chunks(claim.folder):
        _append(folder / "0", name, chunk)
    awaited = set(claim.earlier.claims)
    receiving = asyncio.Lock()

    async def receive(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(*wire.BROKEN):
            *offered, ordinal = await asyncio.wait_for(wire.receive(reader, 4096), ANSWER_SECONDS)
            if offered != greeting(claim.identity):  # servers must go on waiting
                return
            async with receiving:
                if int(ordinal) in awaited:
                    await _receive_files(reader, writer, folder / str(int(ordinal)))
                    awaited.remove(int(ordinal))

    if awaited:
        server = await asyncio.start_server(receive, None, claim.port, limit=wire.BUFFER_BYTES)
        with closing(server), suppress(TimeoutError):
            async with asyncio.timeout(_PATIENCE_SECONDS):
                while awaited:
                    await asyncio.sleep(0.05)
    if awaited:
        stop("EarlierRelease", f"no file has come from the claims with the ordinals {sorted(awaited)}; look at the pods that end in reader-N")


async def _receive_files(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)  # of an attempt that was cut off
    await wire.send(writer, SEND)
    while True:
        part = await asyncio.wait_for(wire.receive(reader, 2 * _CHUNK_BYTES), ANSWER_SECONDS)
        if not part:
            return
        _append(folder, *part)


def greeting(identity: Identity) -> list[str]:
    return ["offer", identity.cluster, tokens.proof_of(identity.token_file)]


def files_in(folder: Path) -> list[Path]:
    return [path for path in folder.iterdir() if _WANTED.fullmatch(path.name)]


def chunks(folder: Path) -> Iterator[tuple[str, bytes]]:
    for path in files_in(folder):
        with path.open("rb") as file:
            while chunk := file.read(_CHUNK_BYTES):
                yield path.name, chunk


def _append(folder: Path, name: str, chunk: bytes) -> None:
    if _WANTED.fullmatch(name):
        folder.mkdir(exist_ok=True)
        with (folder / name).open("ab") as file:
            file.write(chunk)
