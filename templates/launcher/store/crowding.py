"""Finds the namespaces that are filling the volume, so that they are refused new streams before the others are refused anything.

Once less than a quarter is left, those are the ones that have grown within about a day by more than is left.
So a team that is large and steady is not blamed for one that is small and floods.
"""

import json
import time

from launcher.sqlite.file import File
from launcher.storage.model import Namespace
from launcher.storage.tables import Tables

# A stream with a few events grows to about this when it is folded.
_LEAST_STREAM_BYTES = 1 << 10
# This row of slc_state has two measurements of each namespace, and the time of the later. Growth counts from the earlier.
_MEASUREMENTS = "namespace_sizes"
_MEASURED_AT = "namespace_sizes_at"
_MEASURING_SECONDS = 12 * 3600


class Crowding:
    def __init__(self, file: File, tables: Tables) -> None:
        self._file = file
        self._tables = tables
        state = file.state()
        self._measured_at = float(state.get(_MEASURED_AT, 0))
        self._measurements: list[dict[str, int]] = json.loads(state.get(_MEASUREMENTS, "[]"))

    async def culprits(self, volume_bytes: int, room_bytes: int, streams: int) -> frozenset[bytes]:
        if room_bytes > volume_bytes // 100 and abs(time.time() - self._measured_at) > _MEASURING_SECONDS:
            await self._measure()
        if room_bytes - streams * _LEAST_STREAM_BYTES >= volume_bytes // 4:  # spares the look at each namespace
            return frozenset()
        namespaces = await self._tables.namespaces()
        left = room_bytes - sum(_coming_size(namespace) - namespace.size_bytes for namespace in namespaces)
        if left >= volume_bytes // 4 or len(namespaces) == 1:  # one that is alone hurts nobody
            return frozenset()
        before = self._measurements[0] if self._measurements else {}
        growth = {namespace.name: _coming_size(namespace) - before.get(namespace.name.hex(), 0) for namespace in namespaces}
        return frozenset(name for name, grown in growth.items() if grown > max(left, volume_bytes // 100))

    async def _measure(self) -> None:
        sizes = {namespace.name.hex(): _coming_size(namespace) for namespace in await self._tables.namespaces()}
        self._measurements = [*self._measurements[-1:], sizes]
        self._measured_at = time.time()
        self._file.set_state(_MEASUREMENTS, json.dumps(self._measurements))
        self._file.set_state(_MEASURED_AT, str(self._measured_at))


def _coming_size(namespace: Namespace) -> int:
    return max(namespace.size_bytes, namespace.streams * _LEAST_STREAM_BYTES)
