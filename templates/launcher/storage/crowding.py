"""Finds the namespaces that are filling the disk, so that they are refused new streams before the others are refused anything.

Once less than a quarter is left, those are the ones that have grown within about a day by more than is left.
So a team that is large and steady is not blamed for one that is small and floods.
"""

import json
import time

from launcher.storage import facts
from launcher.storage.model import Namespace
from launcher.storage.namespaces import load_all
from launcher.storage.schema import Database

# A stream with a few events grows to about this when it is folded.
LEAST_STREAM_BYTES = 1 << 10
# This fact has two measurements of each namespace. Growth counts from the earlier.
MEASUREMENTS = "namespace_sizes"
MEASURED_AT = "namespace_sizes_at"
_MEASURING_SECONDS = 12 * 3600


def is_measurement_due(measured_at: str | None) -> bool:
    return abs(time.time() - float(measured_at or 0)) > _MEASURING_SECONDS


async def measure_if_due(database: Database) -> None:
    measured_at = await facts.read(database, MEASURED_AT)
    if not is_measurement_due(measured_at):
        return
    sizes = {namespace.name.hex(): coming_size(namespace) for namespace in await load_all(database)}
    earlier = await _measurements(database) if measured_at else []
    await facts.save(database, MEASUREMENTS, json.dumps([*earlier[-1:], sizes]))
    await facts.save(database, MEASURED_AT, str(time.time()))


async def start_afresh(database: Database) -> None:
    """Growth will count from the next measurement alone."""
    await facts.delete(database, MEASURED_AT)


def is_tight(disk_bytes: int, left_bytes: int) -> bool:
    return left_bytes < disk_bytes // 4


def is_nearly_full(disk_bytes: int, left_bytes: int) -> bool:
    return left_bytes < disk_bytes // 16


async def culprits(database: Database, namespaces: list[Namespace], disk_bytes: int, left_bytes: int) -> dict[bytes, int]:
    """Returns the growth of each. left_bytes is what is free once each namespace has its coming size."""
    if not is_tight(disk_bytes, left_bytes) or len(namespaces) == 1:  # one that is alone hurts nobody
        return {}
    measurements = await _measurements(database)
    before = measurements[0] if measurements else {}
    growth = {namespace.name: coming_size(namespace) - before.get(namespace.name.hex(), 0) for namespace in namespaces}
    return {name: grown for name, grown in growth.items() if grown > max(left_bytes, disk_bytes // 100)}


def coming_size(namespace: Namespace) -> int:
    return max(namespace.size_bytes, namespace.streams * LEAST_STREAM_BYTES)


async def _measurements(database: Database) -> list[dict[str, int]]:
    measurements: list[dict[str, int]] = json.loads(await facts.read(database, MEASUREMENTS) or "[]")
    return measurements
