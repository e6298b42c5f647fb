"""The series that the launcher adds to the server's /metrics page, or counts for it."""

import functools
import math
import time
from collections.abc import Callable
from typing import Any

from prometheus_client import Counter, Gauge, Histogram
from starlette.types import Scope

from launcher import makers
from launcher.storage.model import Outcome, Usage


class Metrics:
    def __init__(self) -> None:
        server = makers.server()
        self._registry = server.REGISTRY
        self._usage: Usage | None = None
        self._usage_time = 0.0
        self._series_of = functools.lru_cache(maxsize=1000)(_request_series)

        self.evictions: Counter = server.STREAM_EVICTIONS_TOTAL
        # The handlers would count events before they are committed, so they get a counter that nobody sees.
        self.events: Counter = server.EVENTS_INGESTED_TOTAL
        server.EVENTS_INGESTED_TOTAL = Counter("uncommitted_events", "", registry=None)

        buckets = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 10]
        self.commit_seconds = Histogram("sketchlog_commit_duration_seconds", "Time that a commit took", buckets=buckets, registry=self._registry)
        self.damaged_reads = Counter("sketchlog_damaged_stream_reads_total", "Reads that met a damaged stream", registry=self._registry)
        self.expired_streams = Counter("sketchlog_expired_streams_total", "Streams deleted for retentionDays", registry=self._registry)
        self.refused_writes = Counter("sketchlog_refused_writes_total", "Writes refused for a namespace's limits", ["cause"], registry=self._registry)
        for cause in (Outcome.TOO_MANY_STREAMS, Outcome.CROWDING, Outcome.CROWDING_THE_LAST):  # or an alert would miss the first
            self.refused_writes.labels(cause=cause.value)
        self._failures = Counter("sketchlog_commit_failures_total", "Commits that storage did not take", registry=self._registry)
        self._last_failure = Gauge("sketchlog_last_commit_failure_timestamp_seconds", "When a commit last failed, or 0", registry=self._registry)
        self.add_gauge("sketchlog_stored_streams", "Streams in storage", lambda: self._used("streams"))
        self.add_gauge("sketchlog_volume_size_bytes", "Size of the store's volume", lambda: self._used("size_bytes"))
        self.add_gauge("sketchlog_volume_free_bytes", "Room left on the store's volume", lambda: self._used("free_bytes"))
        self._backup_gauges: list[Gauge] = []

    def add_gauge(self, name: str, meaning: str, value: Callable[[], float]) -> Gauge:
        gauge = Gauge(name, meaning, registry=self._registry)
        gauge.set_function(value)
        return gauge

    def count_request(self, scope: Scope, status: int, seconds: float) -> None:
        total, duration = self._series_of(scope["method"], getattr(scope.get("route"), "path", "unmatched"), status)
        total.inc()
        duration.observe(seconds)

    def count_commit_failure(self) -> None:
        self._failures.inc()
        self._last_failure.set_to_current_time()

    def note_usage(self, usage: Usage) -> None:
        """A backup can come and go while the server runs, and its series with it."""
        self._usage = usage
        self._usage_time = time.monotonic()
        while usage.backup_through is None and self._backup_gauges:
            self._registry.unregister(self._backup_gauges.pop())
        if usage.backup_through is not None and not self._backup_gauges:
            self._backup_gauges = [
                self.add_gauge("sketchlog_backup_lag_seconds", "The bucket has every commit that is older than this", self._backup_lag),
                self.add_gauge(
                    "sketchlog_backup_timestamp_seconds",
                    "The bucket has every commit from before this time; 0 if it has no copy yet",
                    lambda: self._used("backup_through"),
                ),
                self.add_gauge(
                    "sketchlog_backup_proven_timestamp_seconds",
                    "When the copy was last restored and found to match the store; 0 if never",
                    lambda: self._used("backup_proven"),
                ),
            ]

    def _used(self, field: str) -> float:
        value: float | None = getattr(self._usage, field, None)
        return math.nan if value is None else value

    def _backup_lag(self) -> float:
        return self._used("backup_lag_seconds") + time.monotonic() - self._usage_time


def _request_series(method: str, route: str, status: int) -> tuple[Any, Any]:
    server = makers.server()
    total = server.HTTP_REQUESTS_TOTAL.labels(method=method, status=status, path=route)
    return total, server.HTTP_REQUEST_DURATION.labels(method=method, path=route)
