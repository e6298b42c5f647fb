"""How often things are done, and how long they are kept. All of it follows from spec.backup.retention, and is in seconds."""

from launcher.bucket.listing import Listing

UPLOAD_SECONDS = 5
_DAY = 24 * 3600


class Schedule:
    def __init__(self, retention: int) -> None:
        self.retention = retention
        self.proof = min(retention, _DAY // 2)
        self.check = min(retention / 4, 60)
        # The copy can be restored to any minute of this time. Before that, there is only the history.
        self.recent = min(retention, _DAY)
        self.snapshot = max(self.recent // 8, 1)
        # Uploads are merged into a file a minute, and then deleted. Longer files make a restore quick.
        self.levels = (min(60, self.snapshot), min(3600, self.snapshot))
        self.uploads_kept = min(300, retention)
        # Litestream makes no snapshot while nothing changes, so it is started anew after a longer pause. No gap is then longer than usual_gap.
        self.longest_pause = self.snapshot + 2 * UPLOAD_SECONDS
        self.usual_gap = self.snapshot + self.longest_pause

    def gap_in(self, copy: Listing, now: float) -> float:
        """Litestream deletes snapshots by their age. A restore starts from the one before its time, so each must stay for this much longer.

        Usually that is 6 hours. After a store was quiet or stopped for 30 days, it is 30 days: a restore to a minute ago needs a snapshot that old.
        """
        return max(self.usual_gap, copy.longest_gap(now - self.recent, now + self.snapshot))

    def for_litestream(self, gap: float) -> dict[str, object]:
        return {
            "snapshot": {"interval": f"{self.snapshot}s", "retention": f"{self.recent + gap:.0f}s"},
            "levels": [{"interval": f"{seconds}s"} for seconds in self.levels],
            "l0-retention": f"{self.uploads_kept}s",
            "l0-retention-check-interval": f"{min(300, self.snapshot)}s",
        }
