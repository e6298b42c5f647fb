"""Messages between a server and the store.

A message is two big-endian lengths of 32 bits, then JSON, then its attachments. In the JSON, {"bytes": 5} stands for
the next five bytes of the attachments. No other object appears there.
"""

import asyncio
import io
import json
import struct
from typing import Any

_LENGTHS = struct.Struct(">II")

# What a connection can raise. ValueError is for a peer that is none of ours.
BROKEN = (OSError, EOFError, ValueError)
# Lets asyncio take in a whole batch without pausing.
BUFFER_BYTES = 1 << 20


async def send(writer: asyncio.StreamWriter, message: object) -> None:
    attachments: list[bytes] = []

    def attach(value: bytes) -> dict[str, int]:
        attachments.append(value)
        return {"bytes": len(value)}

    text = json.dumps(message, default=attach, check_circular=False).encode()
    writer.write(b"".join([_LENGTHS.pack(len(text), sum(map(len, attachments))), text, *attachments]))
    await writer.drain()


async def receive(reader: asyncio.StreamReader, most_bytes: int = 1 << 30) -> Any:
    text_length, attached_length = _LENGTHS.unpack(await reader.readexactly(_LENGTHS.size))
    if text_length + attached_length > most_bytes:
        raise ValueError("the message is too long")
    body = io.BytesIO(await reader.readexactly(text_length + attached_length))
    return json.loads(body.read(text_length), object_hook=lambda attachment: body.read(attachment["bytes"]))
