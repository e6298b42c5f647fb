"""A port on loopback through which restore adds streams: one JSON request a line, one answer a line."""

import asyncio
import base64
import hmac
import json
import os
from typing import Any

from database import UNKNOWN
from faults import Fault
from store import Store, encode

Json = dict[str, Any]

PORT = int(os.environ.get("SKETCHLOG_CONTROL_PORT", "7655"))


async def listen(store: Store) -> asyncio.Server:
    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while line := await reader.readline():
                writer.write(json.dumps(await answer(store, json.loads(line))).encode() + b"\n")
                await writer.drain()
        except (OSError, ValueError):
            pass  # the caller has gone, or is none of ours
        finally:
            writer.close()

    return await asyncio.start_server(serve, "127.0.0.1", PORT, limit=64 << 20)


async def answer(store: Store, request: Json) -> Json:
    if not hmac.compare_digest(str(request.get("token")).encode(), os.environ.get("SKETCHLOG_AUTH_TOKEN", "").encode()):
        return {"error": "the token is wrong"}
    try:
        return {"added": await add(store, request["streams"])}
    except Fault as fault:
        return {"error": str(fault)}


async def add(store: Store, streams: list[Json]) -> list[bool]:
    """Adds each stream's events, unless it has them already. Its origins say so, and change in the same transaction."""
    await store.commit()
    database, added = store.database, []
    with store.writing():
        for stream in streams:
            key, payload, origins = (stream["namespace"], stream["id"]), base64.b64decode(stream["payload"]), set(stream["origins"])
            before, known = database.payload(key), database.origins(key)
            added.append(known.isdisjoint(origins - {UNKNOWN}))
            if not added[-1]:
                continue
            if before is not None:
                merged = store.decode(key, before)
                try:
                    merged.merge(store.decode(key, payload))
                except (ValueError, OverflowError, RuntimeError) as error:
                    raise Fault(f"stream {key[1]!r} in namespace {key[0]!r} cannot take the backup's events: {error}") from error
                payload = encode(merged)
            database.put(key, payload)
            database.add_origins(key, origins)
    for stream in streams:
        await store.forget((stream["namespace"], stream["id"]))
    return added
