"""Takes the streams that the restore command adds."""

import base64

from database import UNKNOWN
from faults import Fault
from homes import Homes
from peers import Json
from store import Store, encode


class Additions:
    def __init__(self, store: Store, homes: Homes) -> None:
        self._store, self._homes = store, homes

    async def add_streams(self, streams: list[Json]) -> Json:
        if any(self._homes.must_wait(stream["id"]) or not self._homes.is_mine(stream["id"]) for stream in streams):
            raise Fault("the number of shards is changing")
        return {"added": await add(self._store, streams)}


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
