"""Which streams belong on this server, and which files it may open."""

import os
import zlib
from typing import Any

from faults import stop

Key = tuple[str, str]  # a stream's namespace and id

PATH = os.environ["SKETCHLOG_DB_URI"].removeprefix("sqlite+aiosqlite:///")
ORDINAL = int(os.environ.get("SKETCHLOG_SHARD", "0").rpartition("-")[2])
# A server without sharding is shard 0 of 1, since any stream may be on it.
SHARD = ORDINAL if "SKETCHLOG_SHARDS" in os.environ else 0
SHARDS = int(os.environ.get("SKETCHLOG_SHARDS", "1"))


def home(stream_id: str, shards: int) -> int:
    """Must choose as the router does in haproxy.cfg."""
    return zlib.crc32(stream_id.partition("/")[0].encode()) % shards


def check_ordinal() -> None:
    if SHARD >= SHARDS:
        stop("WrongShard", f"this pod would be shard {SHARD} of {SHARDS}; scale the SketchLogCluster, not its StatefulSet")


def check_owner(state: dict[str, Any], holder: str) -> None:
    """Stops the pod unless a file with this operator_state is its own."""
    check_number(state, holder)
    if state["shard"] != SHARD:
        stop("WrongShard", f"{holder} is that of shard {state['shard']}, but this pod is shard {SHARD}; give the pod its own claim")


def check_number(state: dict[str, Any], holder: str) -> None:
    # The operator reads the number at the end of the message, and lets that edit through.
    if (shards := state["shards"]) != SHARDS:
        stop("WrongShard", f"{holder} is that of shard {state['shard']} of {shards}, but this cluster has {SHARDS}; with spec.sharding, set spec.replicas to {shards}")
