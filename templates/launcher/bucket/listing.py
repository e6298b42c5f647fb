"""What a copy consists of, and what follows from that alone."""

import itertools
from typing import NamedTuple

# Litestream's levels.
UPLOADS = 0
MERGED = 1
SNAPSHOTS = 9


class Piece(NamedTuple):
    """One object in the bucket. It has the changes of the transactions from first to last."""

    level: int
    first: int
    last: int
    uploaded: float


class Listing(NamedTuple):
    pieces: list[Piece]

    def at(self, level: int) -> list[Piece]:
        return [piece for piece in self.pieces if piece.level == level]

    def newest(self) -> int:
        """Returns the newest transaction, or 0 if there is no copy."""
        return max((piece.last for piece in self.pieces), default=0)

    def newest_at(self, level: int) -> int:
        return Listing(self.at(level)).newest()

    def reach(self) -> int:
        """Returns the transaction at which a restore would meet a gap, or the end."""
        reached = self.newest_at(SNAPSHOTS)
        for piece in sorted(self.pieces, key=lambda piece: piece.first):
            if piece.first <= reached + 1:
                reached = max(reached, piece.last)
        return reached

    def longest_gap(self, since: float, until: float) -> float:
        """Returns the longest time from one snapshot to the next, of those that a restore to a time since then starts from. The last ends at until."""
        times = sorted(piece.uploaded for piece in self.at(SNAPSHOTS))
        gaps = itertools.pairwise([*times, until])
        return max((end - start for start, end in gaps if end > since), default=0)
