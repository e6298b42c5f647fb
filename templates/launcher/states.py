"""Works on the text of a state without loading it whole, which takes the makers' validation over 2 ms.

Nine tenths of a state are the lists of uniques and events. A result is None if the text is not laid out as our servers write it.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

from pydantic_core import from_json, to_json

from launcher import makers
from launcher.makers import Sketch, State
from launcher.storage.heads import MOST_EVENTS

_START_OF_LISTS = b',"uniques":'
_DIGITS = b"0123456789"
_RUN_OF_ZEROS = b",0" * 32 + b","
_HASH_BITS = 64


class Outline(NamedTuple):
    head: State  # has the total and the latencies
    lists: bytes  # JSON that has the uniques and the events


def sketch_for_latencies() -> Sketch:
    """Its other two parts are as small as can be."""
    return makers.library().StreamLog(hll_precision=4, cms_width=1, cms_depth=1)


def with_only(latency: State) -> Sketch:
    """Returns a sketch that has only the latencies of a state."""
    return makers.library().StreamLog.from_dict(sketch_for_latencies().to_dict() | {"total": latency["count"], "latency": latency})


@functools.cache
def empty() -> bytes:
    return to_json(makers.library().StreamLog().to_dict())


def with_latencies(text: bytes, latencies: Sequence[float]) -> bytes | None:
    """Returns the text of the state after it has been given the latencies."""
    head, lists = _split(text)
    if head is None:
        return None
    sketch = _latencies_of(head)
    sketch.add_batch(latencies)
    head |= {"total": head["total"] + len(latencies), "latency": sketch.to_dict()["latency"]}
    return to_json(head)[:-1] + _START_OF_LISTS + lists


def sound_head(text: bytes) -> State | None:
    """Returns the state without its lists, only if the makers' sketch would load the whole of it."""
    head, lists = _split(text)
    if head is None:
        return None
    _latencies_of(head)
    uniques, events = _without_zeros(lists)
    checks = (
        _sizes_of(uniques, events) == _empty_sizes(),
        max(uniques["registers"]) <= _HASH_BITS + 1 - uniques["precision"],
        all(sum(row) == events["total"] for row in events["table"]),
        head["total"] == head["latency"]["count"] + events["total"] <= MOST_EVENTS,
    )
    return head if all(checks) else None


def outline(text: bytes) -> Outline:
    """Takes any layout, but is quick only for ours."""
    head, lists = _split(text)
    if head is None:
        return Outline(from_json(text), text)
    return Outline(head, b'{"uniques":' + lists)


def _split(text: bytes) -> tuple[State | None, bytes]:
    """Lists that differ from an empty state's only in their digits are as long, and have only counts."""
    head, _, lists = text.partition(_START_OF_LISTS)
    if lists.translate(None, _DIGITS) != _empty_shape():
        return None, lists
    state: State = from_json(head + b"}")
    has_usual_keys = state.keys() == {"version", "total", "deterministic", "latency"} and type(state["total"]) is int
    return state if has_usual_keys else None, lists


def _latencies_of(head: State) -> Sketch:
    """Raises what the makers' sketch raises, also for another accuracy than every stream has."""
    sketch = sketch_for_latencies()
    sketch.merge(makers.library().StreamLog.from_dict(sketch.to_dict() | head | {"total": head["latency"]["count"]}))
    return sketch


def _without_zeros(lists: bytes) -> tuple[State, State]:
    """Returns the uniques and the events, with most zeros left out of their lists."""
    parts = from_json(b'{"uniques":' + lists.replace(_RUN_OF_ZEROS, b","))
    return parts["uniques"], parts["events"]


def _sizes_of(uniques: State, events: State) -> tuple[int, int, int]:
    return uniques["precision"], events["width"], events["depth"]


@functools.cache
def _empty_sizes() -> tuple[int, int, int]:
    return _sizes_of(*_without_zeros(empty().partition(_START_OF_LISTS)[2]))


@functools.cache
def _empty_shape() -> bytes:
    return empty().partition(_START_OF_LISTS)[2].translate(None, _DIGITS)
