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
        self.snapshot = max(self.recent // 12, 1)
        # Uploads are merged into one file this often, and deleted a little later.
        self.merge = min(60, self.snapshot)
        self.uploads_kept = min(300, retention)
        # Litestream makes no snapshot while nothing changes. It is started anew after a pause in which it may have left one out.
        self.longest_pause = max(self.snapshot - UPLOAD_SECONDS, 2 * UPLOAD_SECONDS)
        self._lateness = self.snapshot / 4 + 2 * UPLOAD_SECONDS
        self.usual_gap = self.snapshot + self._lateness

    def gap_in(self, copy: Listing, now: float) -> float:
        """Litestream deletes snapshots by their age. A restore starts from the one before its time, so each must stay for this much longer.

        Usually that is 2.5 hours. After a pause of 30 days it is 30 days, since a restore to a minute ago needs a snapshot that old.
        """
        return max(self.usual_gap, copy.longest_gap(now - self.recent, now + self._lateness))

    def for_litestream(self, gap: float) -> dict[str, object]:
        return {
            "snapshot": {"interval": f"{self.snapshot}s", "retention": f"{self.recent + gap:.0f}s"},
            "levels": [{"interval": f"{self.merge}s"}],
            "l0-retention": f"{self.uploads_kept}s",
            "l0-retention-check-interval": f"{min(300, self.snapshot)}s",
        }
