"""Remembers the Idempotency-Keys of the changes that have counted.

They are sorted by the period of the uptime in which they came, so forgetting them frees whole pages and needs no index.
"""

from launcher.storage.model import Key
from launcher.storage.schema import Database, placeholders

# Four whole periods, less one step of the clock, are more than the hour that the docs promise.
_PERIOD_SECONDS = 1200
_PERIODS_KEPT = 5
_FORGOTTEN_AT_ONCE = 10_000


async def load(database: Database, keys: list[Key], uptime: int) -> dict[bytes, bytes]:
    """Returns the request of each that is known, by its id."""
    if not keys:
        return {}
    periods = _kept_periods(uptime)
    sql = f"SELECT id, request FROM slc_keys WHERE period IN ({placeholders(len(periods))}) AND id IN ({placeholders(len(keys))})"
    return dict(await database.fetch(sql, *periods, *(key.id for key in keys)))


async def save(database: Database, keys: list[Key], uptime: int) -> None:
    await database.execute_many("INSERT INTO slc_keys VALUES (?, ?, ?)", [(uptime // _PERIOD_SECONDS, *key) for key in keys])


async def forget_some(database: Database, uptime: int) -> None:
    old = "SELECT period, id FROM slc_keys WHERE period < ? ORDER BY period, id LIMIT ?"
    await database.fetch(f"DELETE FROM slc_keys WHERE (period, id) IN ({old})", _kept_periods(uptime).start, _FORGOTTEN_AT_ONCE)


def _kept_periods(uptime: int) -> range:
    following = uptime // _PERIOD_SECONDS + 1
    return range(following - _PERIODS_KEPT, following)
