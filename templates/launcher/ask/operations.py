"""The operations that the commands ask for. Each request is a line of JSON, and so is its answer, or {"error"}.

usage    The number of streams, the room on the volume, the largest namespaces, and the age of the copy.
streams  With namespace, prefix and after: a page of streams with their percentiles, and the next page's after.
export   With after: a page of streams as a backup file has them, those that are damaged, and the next page's after.
fetch    With at, which is empty for the latest: lastWrite. Only in the sidecar, where export then reads the fetched copy.
compare  With backup, ownUntil and streams: holds, which is how the cluster's stream compares with each.
restore  The same, but it also adds each stream that has none of the backup's events.
"""

import asyncio
import heapq
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from launcher import entries, listing
from launcher.ask import export, percentiles
from launcher.ask.holdings import Holding, Saved, addition_of, holding
from launcher.storage.connection import Connection, Route
from launcher.storage.heads import UNKNOWN_ORIGIN
from launcher.storage.model import Change, Outcome, name_of

_Json = dict[str, Any]
_Result = TypeVar("_Result")

UNKNOWN_REQUEST = "the cluster's launcher does not know this request; use the sketchlog-operator of the operator's version"
_LARGEST_NAMESPACES = 5
_REFUSALS = {
    Outcome.TOO_MANY_BINS: "its latencies would occupy too many bins",
    Outcome.TOO_MANY_EVENTS: "it would have too many events",
    Outcome.NO_ROOM: "the disk is full",
}


class Failure(Exception):
    """Its text is the answer."""


class Operations:
    def __init__(self, route: Route) -> None:
        self._route = route
        self._storage = Connection(route)

    async def perform(self, request: _Json) -> _Json:
        match request:
            case {"operation": "usage"}:
                return {"usage": await self._usage()}
            case {"operation": "export"}:
                return await self._within(60, export.page(self._storage, request.get("after", "")))
            case {"operation": "streams"}:
                return await self._within(60, percentiles.page(self._storage, request.get("namespace"), request.get("prefix", ""), request.get("after", "")))
            case {"operation": "compare" | "restore" as operation, "backup": backup_origin}:
                saved = request.get("streams") or []
                holdings = await self._compare(saved, backup_origin, request.get("ownUntil", 0))
                if operation == "restore":
                    await self._add(saved, backup_origin, holdings)
                return {"holds": holdings}
        raise Failure(UNKNOWN_REQUEST)

    def close(self) -> None:
        self._storage.close()

    async def _usage(self) -> _Json:
        usage = await self._within(5, self._storage.usage())
        namespaces = await self._within(5, self._storage.namespaces())
        largest = heapq.nlargest(_LARGEST_NAMESPACES, namespaces, key=lambda namespace: namespace.size_bytes)
        fields: _Json = {"streams": usage.streams, "sizeBytes": usage.size_bytes, "freeBytes": usage.free_bytes}
        fields["largestNamespaces"] = list(map(listing.of_namespace, largest))
        if usage.backup_through is not None and usage.backup_lag_seconds is not None:
            fields |= {"backupThrough": int(usage.backup_through), "backupLagSeconds": int(usage.backup_lag_seconds)}
        if usage.backup_proven:
            fields["backupProven"] = int(usage.backup_proven)
        return fields

    async def _compare(self, streams: list[Saved], backup_origin: str, own_until: int) -> list[Holding]:
        names = [name_of(saved["namespace"], saved["id"]) for saved in streams]
        found = await self._within(60, export.fetch(self._storage, names))
        holdings = []
        for saved, stored in zip(streams, found, strict=True):
            with _naming(saved):
                holdings.append(holding(stored, saved, backup_origin, own_until))
        return holdings

    async def _add(self, streams: list[Saved], backup_origin: str, holdings: list[Holding]) -> None:
        """Storage looks at the origins again, so two restores at once add a stream once. That corrects the holdings."""
        places = [i for i, held in enumerate(holdings) if held in (Holding.NOTHING, Holding.OTHER)]
        if not places:
            return
        changes = [_change_for(streams[i], backup_origin) for i in places]
        committed = await self._within(60, self._storage.commit(changes))
        for i, outcome in zip(places, committed.outcomes, strict=True):
            if outcome in _REFUSALS:
                raise Failure(f"{_describe(streams[i])} cannot take the backup's events: {_REFUSALS[outcome]}")
            if outcome is Outcome.HAS_ORIGIN:
                holdings[i] = Holding.SAME

    async def _within(self, seconds: int, call: Awaitable[_Result]) -> _Result:
        try:
            return await asyncio.wait_for(call, seconds)
        except TimeoutError:
            raise Failure(f"gave up after {seconds} s: {self._route.why_no_answer()}") from None


def _change_for(saved: Saved, backup_origin: str) -> Change:
    origins = [backup_origin, *(saved.get("origins") or [UNKNOWN_ORIGIN])]
    with _naming(saved):
        return Change(name_of(saved["namespace"], saved["id"]), addition_of(saved), origins)


@contextmanager
def _naming(saved: Saved) -> Iterator[None]:
    try:
        yield
    except (entries.Damaged, ValueError, OverflowError, RuntimeError) as error:
        raise Failure(f"the backup's {_describe(saved)} cannot be loaded: {error}") from error


def _describe(saved: Saved) -> str:
    return f"stream {saved['id']!r} in namespace {saved['namespace']!r}"
