"""How the pods of a cluster talk to each other, on a port of their own. control.py is the other end.

A connection carries a greeting and then one call, each with its answer. Each is JSON, after four bytes that give its length.
"""

import asyncio
import json
import os
from typing import Any

from auth import TOKEN
from faults import Fault

Json = dict[str, Any]

# Where each shard was found last. The greeting shows if another pod has that address by now.
_found: dict[int, str] = {}


class NotSent(Fault):
    """The call never reached the shard, so it is safe to make again."""


def address(shard: int) -> str:
    return os.environ.get("SKETCHLOG_PEER_ADDRESS", "").replace("{}", str(shard))


async def receive(reader: asyncio.StreamReader, limit: int = 1 << 30) -> Json:
    if (length := int.from_bytes(await reader.readexactly(4))) > limit:
        raise ValueError("the message is too long")
    message: Json = json.loads(await reader.readexactly(length))
    return message


async def send(writer: asyncio.StreamWriter, message: Json) -> None:
    data = json.dumps(message).encode()
    writer.write(len(data).to_bytes(4) + data)
    await writer.drain()


async def call(shard: int, operation: str, patience: float, /, **arguments: object) -> Json:
    reader, writer = await _connect(shard)
    try:
        async with asyncio.timeout(patience):
            await send(writer, {"operation": operation, "arguments": arguments})
            answer = await receive(reader)
    except (OSError, EOFError) as error:
        raise Fault(f"shard {shard} did not answer: {error!r}", 502) from error
    finally:
        writer.close()
    if "error" in answer:
        raise Fault(f"shard {shard}: {answer['error']}", answer["status"])
    return answer


async def _connect(shard: int) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    host, _, port = address(shard).rpartition(":")
    writer = None
    try:
        async with asyncio.timeout(5):
            reader, writer = await asyncio.open_connection(_found.get(shard, host), int(port))
            await send(writer, {"token": TOKEN, "to": address(shard)})
            if refusal := (await receive(reader, limit=4096)).get("error"):
                raise ValueError(refusal)
    except (OSError, EOFError, ValueError) as error:
        if writer is not None:
            writer.close()
        _found.pop(shard, None)
        raise NotSent(f"cannot reach shard {shard} at {address(shard)}: {str(error) or 'no answer'}") from error
    _found[shard] = writer.get_extra_info("peername")[0]
    return reader, writer
