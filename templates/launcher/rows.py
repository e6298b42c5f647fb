"""The work on the rows of a move: counting, sending, taking in and deleting them. Each goes a page at a time."""

import asyncio
import base64
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass
from typing import Any

import peers
from layout import SHARD, Key, home
from store import Store

PAGE = 200


@dataclass
class Row:
    number: int
    key: Key
    size: int


def page_after(store: Store, number: int) -> list[Row]:
    sql = "SELECT rowid, namespace, stream_id, length(payload) FROM sketchlog_streams WHERE rowid > ? ORDER BY rowid LIMIT ?"
    rows = store.database.query(sql, number, PAGE)
    return [Row(number, (namespace, stream_id), size) for number, namespace, stream_id, size in rows]


def has_any(store: Store) -> bool:
    return bool(store.database.query("SELECT 1 FROM sketchlog_streams LIMIT 1"))


async def pages(store: Store) -> AsyncIterator[list[Row]]:
    number = 0
    while page := page_after(store, number):
        yield page
        number = page[-1].number
        await asyncio.sleep(0.002)  # let requests in


async def bytes_to_send(store: Store, shards: int) -> Counter[int]:
    """By the shard that would get them. It allows for the indexes, and for pages that are part empty."""
    sizes: Counter[int] = Counter()
    async for page in pages(store):
        for row in page:
            sizes[home(row.key[1], shards)] += row.size * 3 // 2 + 4 * len(row.key[0] + row.key[1]) + 100
    del sizes[SHARD]
    return sizes


def room(store: Store) -> int:
    volume, unused = store.database.volume(), store.database.query("SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size")
    return volume.f_bavail * volume.f_frsize + int(unused[0][0])


async def send(store: Store, move: str, keys: Iterable[Key], shards: int) -> None:
    """Sends each row as it is now, or says that it is gone. Sending one twice is harmless."""
    rows = defaultdict(list)
    for key in keys:
        payload = store.database.payload(key)
        rows[home(key[1], shards)].append([*key, None if payload is None else base64.b64encode(payload).decode(), sorted(store.database.origins(key))])
    for shard in rows:
        await peers.call(shard, "take_rows", 30, move=move, batch=rows[shard])


def take(store: Store, batch: list[list[Any]]) -> None:
    with store.writing():
        for namespace, stream_id, payload, origins in batch:
            store.database.delete((namespace, stream_id))
            if payload is not None:
                store.database.put((namespace, stream_id), base64.b64decode(payload))
                store.database.add_origins((namespace, stream_id), origins)


async def delete_others(store: Store, shards: int) -> None:
    """Deletes the rows whose home is another shard."""
    async for page in pages(store):
        if keys := [row.key for row in page if home(row.key[1], shards) != SHARD]:
            with store.writing():
                for key in keys:
                    store.database.delete(key)
            for key in keys:
                await store.forget(key)
