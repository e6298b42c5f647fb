"""Adds the launcher's series to the server's /metrics page. docs/monitoring.md describes them."""

import math
import time

import freshness
from faults import Fault, Unwritable
from makers import Server
from prometheus_client import Counter, Gauge, Histogram
from store import Store


def export(server: Server, store: Store) -> None:
    database = store.database

    def gauge(name: str, meaning: str) -> Gauge:
        return Gauge(name, meaning, registry=server.metrics)

    def stored_streams() -> float:
        try:
            return float(database.query("SELECT count(*) FROM sketchlog_streams")[0][0])
        except Unwritable:  # the file cannot be opened
            return math.nan

    gauge("sketchlog_stored_streams", "Streams on the disk").set_function(stored_streams)
    gauge("sketchlog_max_streams", "Streams that the server keeps in memory, at most").set(server.max_streams)
    gauge("sketchlog_volume_size_bytes", "Size of the volume").set_function(lambda: (volume := database.volume()).f_blocks * volume.f_frsize)
    gauge("sketchlog_volume_free_bytes", "Room left on the volume").set_function(lambda: (volume := database.volume()).f_bavail * volume.f_frsize)
    if freshness.ENABLED:
        started = time.time()
        lag = gauge("sketchlog_backup_lag_seconds", "The bucket has every commit that is older than this")
        lag.set_function(lambda: time.time() - (freshness.Freshness.read().through or started))
        through = gauge("sketchlog_backup_timestamp_seconds", "The bucket has every commit from before this time; 0 if it has no copy yet")
        through.set_function(lambda: freshness.Freshness.read().through)
    last_failure = gauge("sketchlog_last_commit_failure_timestamp_seconds", "When a commit last failed, or 0")
    failures = Counter("sketchlog_commit_failures_total", "Commits that failed, and whose requests were refused", registry=server.metrics)
    damaged = Counter("sketchlog_damaged_stream_reads_total", "Requests that met a damaged saved stream", registry=server.metrics)
    buckets = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 10]
    duration = Histogram("sketchlog_commit_duration_seconds", "Time that a commit took", buckets=buckets, registry=server.metrics)

    def count_commit(seconds: float, fault: Fault | None) -> None:
        duration.observe(seconds)
        if fault is not None:
            failures.inc()
            last_failure.set_to_current_time()

    store.on_commit, store.on_damaged_row = count_commit, damaged.inc
