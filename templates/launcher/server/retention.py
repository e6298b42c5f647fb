"""Moves the cluster's clock on, and deletes the streams that have been idle for spec.retentionDays."""

import time

from launcher.server.metrics import Metrics
from launcher.server.writes import DELETION_PLACES, PLACES
from launcher.storage.clock import STEP_SECONDS
from launcher.storage.connection import Connection
from launcher.storage.model import Change, Listed, Outcome

# If two rounds are further apart, storage was away or the server stood still, and the rest of the time does not count.
_MOST_GAP_SECONDS = 5
_DELETIONS_AT_ONCE = PLACES // DELETION_PLACES


class Retention:
    def __init__(self, connection: Connection, metrics: Metrics, seconds: int) -> None:
        self._connection = connection
        self._metrics = metrics
        self._step_seconds = max(1, min(STEP_SECONDS, seconds // 10))
        # A write is noted with the time of the last step, and so seems older than it is.
        self._least_idle_seconds = seconds + self._step_seconds + _MOST_GAP_SECONDS
        self._uptime = -1
        self._uncounted_seconds = 0.0
        self._last_round = time.monotonic()

    async def keep_time(self) -> None:
        """Of several servers, the first whose step is due takes it. The others then start to count anew."""
        now = time.monotonic()
        self._uncounted_seconds += min(now - self._last_round, _MOST_GAP_SECONDS)
        self._last_round = now
        is_due = self._uncounted_seconds >= self._step_seconds
        step = min(int(self._uncounted_seconds), self._step_seconds + _MOST_GAP_SECONDS) if is_due else 0
        uptime = await self._connection.keep_time(self._uptime, step)
        if uptime != self._uptime:
            self._uptime = uptime
            self._uncounted_seconds = 0

    async def expire(self, streams: list[Listed]) -> int:
        """Returns how many have expired. Storage looks at each again, since a write may have come meanwhile."""
        least = self._least_idle_seconds
        due = [Change(stream.name, None, [], least_idle_seconds=least) for stream in streams if stream.idle_seconds >= least]
        expired = 0
        for first in range(0, len(due), _DELETIONS_AT_ONCE):
            committed = await self._connection.commit(due[first : first + _DELETIONS_AT_ONCE])
            count = committed.outcomes.count(Outcome.DONE)
            self._metrics.expired_streams.inc(count)
            expired += count
        return expired
