"""Counts each namespace's streams and bytes, in the transaction that changes them.

A namespace's figures are the sum of a few rows, so that servers on one database seldom wait for each other.
Whoever makes or deletes a stream first locks the row with the number of all streams, which makes the count exact.
"""

import zlib
from collections import Counter

from launcher.storage.heads import Head
from launcher.storage.model import Namespace, namespace_of
from launcher.storage.schema import Database

_PARTS = 16

_SUMS = "SELECT name, CAST(sum(streams) AS BIGINT), CAST(sum(bytes) AS BIGINT) FROM slc_namespaces"
_ADD = """INSERT INTO slc_namespaces VALUES (?, ?, ?, ?) ON CONFLICT (name, part)
    DO UPDATE SET streams = slc_namespaces.streams + excluded.streams, bytes = slc_namespaces.bytes + excluded.bytes"""
_DROP_IF_EMPTY = "DELETE FROM slc_namespaces WHERE name = ? AND (SELECT sum(streams) FROM slc_namespaces WHERE name = ?) = 0"


async def load_all(database: Database) -> list[Namespace]:
    return [Namespace(*row) for row in await database.fetch(f"{_SUMS} GROUP BY name ORDER BY name")]


class Tally:
    """The changes of one transaction."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._streams: Counter[bytes] = Counter()
        self._bytes: Counter[bytes] = Counter()
        self._stored_streams: dict[bytes, int] = {}

    def note(self, name: bytes, before: Head | None, after: Head | None) -> None:
        namespace = namespace_of(name)
        self._bytes[namespace] += (after.size() if after else 0) - (before.size() if before else 0)
        if before is None or after is None:
            self._streams[namespace] += 1 if after else -1

    async def count_streams(self, namespace: bytes) -> int:
        """No other transaction can change the answer before this one ends."""
        if namespace not in self._stored_streams:
            await self._add_to_total(0)
            rows = await self._database.fetch(f"{_SUMS} WHERE name = ? GROUP BY name", namespace)
            self._stored_streams[namespace] = rows[0][1] if rows else 0
        return self._stored_streams[namespace] + self._streams[namespace]

    async def save(self, writer: str) -> None:
        if self._streams:
            await self._add_to_total(self._streams.total())
        part = zlib.crc32(writer.encode()) % _PARTS
        in_order_of_locking = sorted(self._bytes)
        await self._database.execute_many(_ADD, [(name, part, self._streams[name], self._bytes[name]) for name in in_order_of_locking])
        await self._database.execute_many(_DROP_IF_EMPTY, [(name, name) for name, change in self._streams.items() if change <= 0])

    async def _add_to_total(self, streams: int) -> None:
        await self._database.fetch("UPDATE slc_state SET value = CAST(value AS BIGINT) + ? WHERE name = 'streams'", streams)
