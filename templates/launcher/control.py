"""Answers the calls of peers.py. No Service has this port, and it needs the token that can do everything anyway."""

import asyncio
import hmac
import os
from collections.abc import Awaitable, Callable

import peers
from auth import TOKEN
from faults import Fault
from layout import ORDINAL
from peers import Json

Operation = Callable[..., Awaitable[Json]]

PORT = int(os.environ.get("SKETCHLOG_CONTROL_PORT", "7655"))


async def listen(operations: list[Operation], is_stopping: Callable[[], bool]) -> asyncio.Server:
    by_name = {operation.__name__: operation for operation in operations}

    def refusal(greeting: Json) -> str:
        if not hmac.compare_digest(str(greeting.get("token")).encode(), TOKEN.encode()):
            return "the token is wrong; if its Secret has changed, restart the servers"
        if greeting.get("to", peers.address(ORDINAL)) != peers.address(ORDINAL):
            return "another pod has that address now"
        return "it is stopping" if is_stopping() else ""

    async def answer(call: Json) -> Json:
        try:
            return await by_name[call["operation"]](**call["arguments"])
        except Fault as fault:
            return {"error": str(fault), "status": fault.status}

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            error = refusal(await asyncio.wait_for(peers.receive(reader, limit=65536), 10))
            await peers.send(writer, {"error": error} if error else {})
            if not error:
                await peers.send(writer, await answer(await peers.receive(reader)))
        except (OSError, EOFError, ValueError):
            pass  # the caller has gone, or is none of ours
        finally:
            writer.close()

    return await asyncio.start_server(serve, None, PORT)
