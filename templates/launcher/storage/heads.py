"""A stream's row in slc_streams. It has enough to tell, without the sketch, whether the stream can take an entry."""

import secrets
from collections.abc import Collection
from typing import NamedTuple

from launcher.storage.model import Addition, Outcome
from launcher.storage.schema import Database, placeholders

# The makers' sketch raises an error beyond either.
MOST_BINS = 1024
MOST_EVENTS = 2**63 - 1

# The origin of events of which nobody knows where they came from. Two streams that have it need not overlap.
UNKNOWN_ORIGIN = "unknown"

# About what a row takes besides its names and data.
_ROW_BYTES = 48


class Head(NamedTuple):
    name: bytes
    version: int
    events: int
    positive_bins: bytes
    negative_bins: bytes
    unfolded_work: int
    unfolded_bytes: int
    unfolded_since: int
    last_write: int
    origins: str
    entry_bytes: int
    # The writable time of its last write, or None if it never expires.
    idle_since: int | None

    def size(self) -> int:
        """Returns about how many bytes the stream takes on the disk."""
        return _ROW_BYTES + len(self.name) + len(self.positive_bins) + len(self.negative_bins) + len(self.origins) + self.entry_bytes


SELECT = f"SELECT {', '.join(Head._fields)} FROM slc_streams"
_SAVE = f"""INSERT INTO slc_streams ({", ".join(Head._fields)}) VALUES ({placeholders(len(Head._fields))})
    ON CONFLICT (name) DO UPDATE SET {", ".join(f"{column} = excluded.{column}" for column in Head._fields[1:])}"""


async def load(database: Database, names: Collection[bytes]) -> dict[bytes, Head]:
    rows = await database.fetch(f"{SELECT} WHERE name IN ({placeholders(len(names))})", *names)
    return {row[0]: Head(*row) for row in rows}


async def save(database: Database, heads: list[Head]) -> None:
    await database.execute_many(_SAVE, heads)


def new(name: bytes, restored_origins: list[str], now: int, can_expire: bool) -> Head:
    """Each stream has a known origin, by which its later backups are found to overlap."""
    has_known_origin = any(origin != UNKNOWN_ORIGIN for origin in restored_origins)
    origin = "" if has_known_origin else f"stream:{now}:{secrets.token_hex(8)}"
    return Head(name, 0, 0, b"", b"", 0, 0, 0, now, origin, 0, 0 if can_expire else None)


def grown(head: Head, addition: Addition, origins: list[str], now: int, writable_time: int) -> Head | Outcome:
    """Returns the row with one more entry, or why the stream cannot take it. So no entry fails when it is replayed."""
    all_origins = head.origins
    if origins:
        known = set(head.origins.split())
        if known.intersection(origins) - {UNKNOWN_ORIGIN}:
            return Outcome.HAS_ORIGIN
        all_origins = " ".join(sorted(known.union(origins)))
    if head.events + addition.events > MOST_EVENTS:
        return Outcome.TOO_MANY_EVENTS
    positive = _union(head.positive_bins, addition.positive_bins)
    negative = _union(head.negative_bins, addition.negative_bins)
    if positive is None or negative is None:
        return Outcome.TOO_MANY_BINS
    return Head(
        name=head.name,
        version=head.version + 1,
        events=head.events + addition.events,
        positive_bins=positive,
        negative_bins=negative,
        unfolded_work=head.unfolded_work + addition.work,
        unfolded_bytes=head.unfolded_bytes + len(addition.entry),
        unfolded_since=head.unfolded_since or now,
        last_write=now,
        origins=all_origins,
        entry_bytes=head.entry_bytes + _entry_size(head, addition.entry),
        idle_since=None if head.idle_since is None else writable_time,
    )


def folded(head: Head, base: bytes, unfolded: list[bytes], now: int) -> Head:
    return head._replace(
        unfolded_work=len(unfolded),
        unfolded_bytes=sum(map(len, unfolded)),
        unfolded_since=now if unfolded else 0,
        entry_bytes=sum(_entry_size(head, entry) for entry in [base, *unfolded]),
    )


def _entry_size(head: Head, entry: bytes) -> int:
    return _ROW_BYTES + 2 * len(head.name) + len(entry)  # the name is in the index too


def _union(bins: bytes, more: bytes) -> bytes | None:
    """Returns None if they are too many."""
    if not more:
        return bins
    bits = int.from_bytes(bins, "little") | int.from_bytes(more, "little")
    return bits.to_bytes(max(len(bins), len(more)), "little") if bits.bit_count() <= MOST_BINS else None
