"""Turns writes into entries, and entries into sketches. An entry is a stored format, in one of two kinds:

    E, the CRC-32 of the rest, the number of latencies, the latencies, and [uniques, events] as JSON if there are any
    S, and a whole state as zlib-compressed JSON

The two numbers are 32 bits wide and each latency is a double, all little-endian.
"""

import functools
import json
import struct
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from pydantic_core import from_json, to_json  # several times as fast as json, and part of every server

from launcher import makers, states
from launcher.makers import Sketch, State
from launcher.storage.model import Addition

_EVENTS = b"E"
_STATE = b"S"
_NUMBER = struct.Struct("<I")
# Replaying a state costs far more than replaying a few events.
_STATE_WORK = 16


class Damaged(Exception):
    """An entry is not what was written."""


class Bins(NamedTuple):
    """How many of a stream's latencies are in each bin of the makers' sketch."""

    positive: dict[str, int]
    negative: dict[str, int]
    zeros: int


def of_events(latencies: Sequence[float], uniques: list[str], events: dict[str, int]) -> Addition:
    """Raises whatever the makers' sketch raises, so that no entry is made that could not be replayed."""
    latencies = sorted(latencies)  # a sketch takes them so much faster that this pays
    trial = states.sketch_for_latencies()
    _add(trial, latencies, uniques, events)
    body = struct.pack(f"<I{len(latencies)}d", len(latencies), *latencies)
    if uniques or events:
        body += to_json([uniques, events])
    return _addition(_EVENTS + _NUMBER.pack(zlib.crc32(body)) + body, trial.to_dict(), work=1)


def of_sketches(sketches: Iterable[Sketch]) -> Addition:
    """Raises what the makers' sketch raises, such as for one with other parameters than every stream has."""
    whole = makers.library().StreamLog()
    for sketch in sketches:
        whole.merge(sketch)
    state = whole.to_dict()
    return _addition(of_state(state), state, _STATE_WORK)


def of_parts(parts: Sequence[bytes]) -> Addition:
    """One entry for the compressed states that a backup has of a stream. Raises as of_sketches does."""
    with _as_damage():
        head = states.sound_head(_inflate(parts[0])) if len(parts) == 1 else None
    if head is not None:
        return _addition(_STATE + parts[0], head, _STATE_WORK)
    return of_sketches(makers.library().StreamLog.from_dict(decompress(part)) for part in parts)


def of_saved(compressed: bytes) -> Addition:
    """For the first entry of a stream that the makers' server has saved. A damaged one is kept, so that a read names it."""
    try:
        return _addition(_STATE + compressed, decompress(compressed), _STATE_WORK)
    except (Damaged, LookupError, TypeError, ValueError):
        return Addition(_STATE + compressed, 0, b"", b"", _STATE_WORK)


def of_state(state: State) -> bytes:
    return _STATE + zlib.compress(to_json(state), 1)


def replay(entries: Iterable[bytes], sketch: Sketch | None = None) -> Sketch | None:
    """Adds the entries to a sketch, or to a new one. With neither there is no stream, and it returns None."""
    new = makers.library().ThreadSafeStreamLog
    with _as_damage():
        for entry in entries:
            if not entry.startswith(_STATE):
                sketch = sketch or new()
                _add(sketch, *_events_in(entry))
            elif sketch is None:
                sketch = new.from_dict(decompress(entry[1:]))
            else:
                sketch.merge(new.from_dict(decompress(entry[1:])))
    return sketch


def latency_sketch(entries: Iterable[bytes]) -> Sketch:
    """Has the percentiles that replay would give, in a tenth of its time."""
    with _as_damage():
        parts, sketch = _latencies_in(entries)
        for part in parts:
            sketch.merge(states.with_only(part))
    return sketch


def latency_bins(entries: Iterable[bytes]) -> Bins:
    """Gives the bins that replay would, and loads no state into a sketch."""
    with _as_damage():
        parts, sketch = _latencies_in(entries)
        parts.append(sketch.to_dict()["latency"])
        return Bins(_sum(part["positive"] for part in parts), _sum(part["negative"] for part in parts), sum(part["zero_count"] for part in parts))


def compressed_state(entries: Sequence[bytes]) -> bytes:
    """Returns what a stream's entries add up to, in the form that a backup has."""
    if len(entries) == 1 and entries[0].startswith(_STATE):
        _inflate(entries[0][1:])  # for its checksum
        return entries[0][1:]
    if not entries:
        raise Damaged("it has no entries")
    text = _state_if_only_latencies_follow(entries)
    if text is None:
        sketch: Sketch = replay(entries)
        text = to_json(sketch.to_dict())
    return zlib.compress(text, 1)


def _state_if_only_latencies_follow(entries: Sequence[bytes]) -> bytes | None:
    is_folded = entries[0].startswith(_STATE)
    latencies: list[float] = []
    with _as_damage():
        for entry in entries[is_folded:]:
            if entry.startswith(_STATE):
                return None
            more, uniques, events = _events_in(entry)
            if uniques or events:
                return None
            latencies += more
        return states.with_latencies(_inflate(entries[0][1:]) if is_folded else states.empty(), sorted(latencies))


def decompress(compressed: bytes) -> State:
    try:
        state: State = from_json(_inflate(compressed))
    except ValueError as error:
        raise Damaged(str(error)) from error
    return state


def outline(compressed: bytes) -> states.Outline:
    with _as_damage():
        return states.outline(_inflate(compressed))


@contextmanager
def _as_damage() -> Iterator[None]:
    try:
        yield
    except (struct.error, LookupError, ValueError, TypeError, AttributeError, OverflowError, RuntimeError) as error:
        raise Damaged(str(error)) from error


def _latencies_in(entries: Iterable[bytes]) -> tuple[list[State], Sketch]:
    """Returns that part of each state, and a sketch of the other entries' latencies. Nothing else is read or checked."""
    parts = []
    latencies: list[float] = []
    for entry in entries:
        if entry.startswith(_STATE):
            parts.append(_latency_in(entry[1:]))
        else:
            latencies += _events_in(entry)[0]
    sketch = states.sketch_for_latencies()
    _add(sketch, sorted(latencies), [], {})
    return parts, sketch


def _latency_in(compressed: bytes) -> State:
    """Parses only that part of a state. The other two are nine tenths of it."""
    text = _inflate(compressed).decode()
    latency: State = json.JSONDecoder().raw_decode(text, text.index("{", text.index('"latency"')))[0]
    return latency


def _inflate(compressed: bytes) -> bytes:
    try:
        return zlib.decompress(compressed)
    except zlib.error as error:
        raise Damaged(str(error)) from error


def _events_in(entry: bytes) -> tuple[Sequence[float], list[str], dict[str, int]]:
    checksum, count = struct.unpack_from("<II", entry, 1)
    if not entry.startswith(_EVENTS) or zlib.crc32(entry[5:]) != checksum:
        raise Damaged("an entry's checksum does not match")
    rest = entry[9 + 8 * count :]
    uniques, events = from_json(rest) if rest else ([], {})
    return struct.unpack_from(f"<{count}d", entry, 9), uniques, events


def _sum(parts: Iterable[dict[str, int]]) -> dict[str, int]:
    total: dict[str, int] = {}
    for part in parts:
        total |= {key: count + total.get(key, 0) for key, count in part.items()} if total else part
    return total


def _add(sketch: Sketch, latencies: Sequence[float], uniques: list[str], events: dict[str, int]) -> None:
    if latencies:
        sketch.add_batch(latencies)
    for unique in uniques:
        sketch.add_unique(unique)
    for name, count in events.items():
        sketch.add_event(name, count)


def _addition(entry: bytes, state: State, work: int) -> Addition:
    latency = state["latency"]
    return Addition(entry, state["total"], _bit_set(latency["positive"]), _bit_set(latency["negative"]), work)


def _bit_set(bins: Iterable[str | int]) -> bytes:
    bits = sum(map(_bit_of, bins))
    return bits.to_bytes((bits.bit_length() + 7) // 8, "little")


@functools.lru_cache(maxsize=2048)
def _bit_of(bin_key: str | int) -> int:
    """The bins 0, -1, 1, -2, 2 and so on have the bits 0, 1, 2, 3, 4."""
    index = int(bin_key)
    return 1 << (2 * index if index >= 0 else -2 * index - 1)
