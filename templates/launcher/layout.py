"""Which streams belong on this server."""

import os
import zlib
from dataclasses import dataclass

from faults import stop


@dataclass(frozen=True)
class Layout:
    """A server without sharding is shard 0 of 1, since any stream may be on it."""

    shard: int
    shards: int

    @staticmethod
    def from_environment() -> "Layout":
        pod = os.environ.get("SKETCHLOG_SHARD")
        if pod is None:
            return Layout(0, 1)
        layout = Layout(int(pod.rpartition("-")[2]), int(os.environ.get("SKETCHLOG_SHARDS", "1")))
        if layout.shard >= layout.shards:
            stop("WrongShard", f"this pod would be {layout}; scale the SketchLogCluster, not its StatefulSet")
        return layout

    def holds(self, stream_id: str) -> bool:
        """Must choose as the router does in haproxy.cfg."""
        return zlib.crc32(stream_id.partition("/")[0].encode()) % self.shards == self.shard

    def __str__(self) -> str:
        return f"shard {self.shard} of {self.shards}"
