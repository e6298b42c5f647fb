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
# During a move, the files may have either of two numbers.
NUMBERS = {SHARDS, int(os.environ.get("SKETCHLOG_OTHER_SHARDS", SHARDS))}


def home(stream_id: str, shards: int) -> int:
    """Must choose as the router does in haproxy.cfg."""
    return zlib.crc32(stream_id.partition("/")[0].encode()) % shards


def check_ordinal() -> None:
    if SHARD >= max(NUMBERS):
        stop("WrongShard", f"this pod would be shard {SHARD} of {SHARDS}; scale the SketchLogCluster, not its StatefulSet")


def check_owner(state: dict[str, Any], holder: str) -> None:
    """Stops the pod unless a file with this operator_state is its own."""
    check_number(state, holder)
    if state["shard"] != SHARD:
        stop("WrongShard", f"{holder} is that of shard {state['shard']}, but this pod is shard {SHARD}; give the pod its own claim")


def number_in(state: dict[str, Any]) -> int:
    return int(state["moving_to"] if "decided" in state else state["shards"])


def check_number(state: dict[str, Any], holder: str) -> None:
    shard, shards = state["shard"], number_in(state)
    # Only shard 0 knows how a move that was cut off has ended. A retired shard's file fits any that is being added.
    is_undecided, is_retired = shard > 0 and "move" in state, shard >= shards and "move" not in state
    if shards in NUMBERS or is_undecided and state["moving_to"] in NUMBERS or is_retired and SHARD >= min(NUMBERS):
        return
    # The operator reads the number at the end of the message, and lets that edit through.
    what = f"shard {shard}, which was retired when the cluster shrank to {shards}" if is_retired else f"shard {shard} of {shards}"
    stop("WrongShard", f"{holder} is that of {what}, but this cluster has {SHARDS}; with spec.sharding, set spec.replicas to {shards}")
