"""The values that pass between a server and its storage.

Launchers of two releases meet in a rollout, so an operation keeps its values for good. A change takes a new operation.
"""

from enum import StrEnum
from typing import NamedTuple

_SEPARATOR = b"\xff"  # which UTF-8 never has


def name_of(namespace: str, stream_id: str) -> bytes:
    """A stored format. Bytes, because a database's text cannot hold every id, nor keeps one order."""
    return namespace.encode(errors="surrogatepass") + _SEPARATOR + stream_id.encode(errors="surrogatepass")


def namespace_and_id(name: bytes) -> tuple[str, str]:
    namespace, _, stream_id = name.partition(_SEPARATOR)
    return namespace.decode(errors="surrogatepass"), stream_id.decode(errors="surrogatepass")


def namespace_of(name: bytes) -> bytes:
    return name.partition(_SEPARATOR)[0]


class Span(NamedTuple):
    """The names from the start up to, but without, the end. By default that is all."""

    start: bytes = b""
    end: bytes = _SEPARATOR * 2

    def after(self, name: bytes) -> "Span":
        return Span(max(self.start, name + b"\0"), self.end)


def span_of(namespace: str, prefix: str = "") -> Span:
    start = name_of(namespace, prefix)
    return Span(start, start + _SEPARATOR)


class Addition(NamedTuple):
    """An entry, and all that storage must know of it to tell whether a stream has room for it."""

    entry: bytes
    events: int
    # The bins that its latencies occupy, a bit for each.
    positive_bins: bytes
    negative_bins: bytes
    # What it costs to replay, where a few events cost 1.
    work: int


class Key(NamedTuple):
    """Two digests: of an Idempotency-Key with its namespace, and of what the request asks for."""

    id: bytes
    request: bytes


class Change(NamedTuple):
    name: bytes
    # None deletes the stream.
    addition: Addition | None
    # Where a backup's events come from. A stream that has one of these already is left alone.
    origins: list[str]
    key: Key | None = None
    # No stream is made in a namespace that has so many. 0 is no limit.
    most_streams: int = 0
    # A deletion spares a stream that has been idle for less.
    least_idle_seconds: int = 0


def added_bytes(changes: list[Change]) -> int:
    """Returns about how much room they take, with their rows."""
    return sum(len(change.addition.entry) + 3 * len(change.name) + 256 for change in changes if change.addition)


class Outcome(StrEnum):
    DONE = "done"
    NO_SUCH_STREAM = "no-such-stream"
    TOO_MANY_BINS = "too-many-bins"
    TOO_MANY_EVENTS = "too-many-events"
    HAS_ORIGIN = "has-origin"
    NO_ROOM = "no-room"
    REPEATED = "repeated"  # it has counted before, with its key
    KEY_REUSED = "key-reused"
    TOO_MANY_STREAMS = "too-many-streams"
    CROWDING = "crowding"
    CROWDING_THE_LAST = "crowding-the-last"
    IN_USE = "in-use"


class Committed(NamedTuple):
    outcomes: list[Outcome]
    # The streams that the caller should fold.
    due: list[bytes]


class Position(NamedTuple):
    """A place in a stream. Versions repeat after a deletion or a restore, so each entry also has a random stamp."""

    name: bytes
    version: int = 0
    stamp: int = 0


class Tail(NamedTuple):
    """What follows a position or, if the stream does not have that position, the whole stream."""

    is_whole: bool
    entries: list[bytes]
    version: int
    stamp: int


class Listed(NamedTuple):
    name: bytes
    events: int
    size_bytes: int
    # In Unix seconds, as is the next.
    last_write: int
    # When its oldest unfolded entry came, or 0 if it has none.
    unfolded_since: int
    # By the cluster's own clock. It is always 0 for a stream that never expires.
    idle_seconds: int


class Namespace(NamedTuple):
    name: bytes
    streams: int
    size_bytes: int


class Exported(NamedTuple):
    origins: list[str]
    entries: list[bytes]


class Usage(NamedTuple):
    streams: int
    # Of the volume. Both are None with a database.
    size_bytes: int | None = None
    free_bytes: int | None = None
    # All are None without a backup. The bucket has every commit from before the time, which is 0 if it has no copy.
    backup_through: float | None = None
    backup_lag_seconds: float | None = None
    # When the copy was last proven, or 0.
    backup_proven: float | None = None
