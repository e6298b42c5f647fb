"""Says how a stored stream compares with a backup's, so that a restore counts nothing twice."""

import base64
import itertools
import operator
from collections.abc import Iterable
from enum import StrEnum
from typing import NotRequired, TypedDict

from pydantic_core import from_json

from launcher import entries
from launcher.makers import State
from launcher.states import Outline
from launcher.storage.heads import UNKNOWN_ORIGIN
from launcher.storage.model import Addition, Exported


class Saved(TypedDict):
    """A stream as a backup file has it."""

    namespace: str
    id: str
    parts: list[str]
    origins: NotRequired[list[str]]


class Holding(StrEnum):
    NOTHING = "nothing"
    SAME = "same"  # the backup's events
    MORE = "more"  # more in every count, and so probably the backup's events too
    OTHER = "other"  # events that, as far as we know, are not the backup's
    PART = "part"  # some of the backup's events, by its origins or because it has less in every count
    DAMAGED = "damaged"


def addition_of(saved: Saved) -> Addition:
    """One entry for all the parts, so that a stream is never half restored."""
    return entries.of_parts([base64.b64decode(part) for part in saved["parts"]])


def holding(stored: Exported | None, saved: Saved, backup_origin: str, own_until: int) -> Holding:
    """Origins say whether a stream has the backup's events, where counts could only suggest it.

    own_until is when the backup was taken, if it is of a cluster with this one's name, and otherwise 0.
    """
    if stored is None:
        return Holding.NOTHING
    try:
        state = entries.compressed_state(stored.entries)
        outline = entries.outline(state)
    except entries.Damaged:
        return Holding.DAMAGED
    ours = set(stored.origins)
    theirs = set(saved.get("origins", []))
    if backup_origin in ours:  # this very file has been restored into it
        return Holding.SAME

    if (ours & theirs) - {UNKNOWN_ORIGIN}:
        # They began as one stream, so they share some events even if ours has since been taken back to an earlier time.
        by_counts = _by_counts(state, outline, saved)
        return Holding.PART if by_counts is Holding.OTHER else by_counts

    # An earlier release's backup may have no origins, even if it is of this very stream.
    births = [int(origin.split(":")[1]) for origin in ours if origin.startswith("stream:")]
    may_be_own = not theirs and any(birth <= own_until for birth in births)
    return _by_counts(state, outline, saved) if UNKNOWN_ORIGIN in ours or may_be_own else Holding.OTHER


def _by_counts(compressed: bytes, ours: Outline, saved: Saved) -> Holding:
    """Compares every number that an event can only raise. compressed and ours are both the stored state."""
    if saved["parts"] == [base64.b64encode(compressed).decode()]:
        return Holding.SAME
    wanted = entries.outline(entries.compressed_state([addition_of(saved).entry]))
    have, want = _head_counters(ours.head, wanted.head)
    if ours.lists != wanted.lists:
        have += _list_counters(ours.lists)
        want += _list_counters(wanted.lists)
    if have == want:
        return Holding.SAME
    if all(map(operator.ge, have, want)):
        return Holding.MORE
    return Holding.PART if all(map(operator.le, have, want)) else Holding.OTHER


def _head_counters(one: State, other: State) -> tuple[list[int], list[int]]:
    counters = [one["total"], one["latency"]["zero_count"]]
    other_counters = [other["total"], other["latency"]["zero_count"]]
    for sign in ("positive", "negative"):
        bins, other_bins = one["latency"][sign], other["latency"][sign]
        for index in bins.keys() | other_bins.keys():
            counters.append(bins.get(index, 0))
            other_counters.append(other_bins.get(index, 0))
    return counters, other_counters


def _list_counters(lists: bytes) -> Iterable[int]:
    state = from_json(lists)
    return itertools.chain(state["uniques"]["registers"], *state["events"]["table"])
