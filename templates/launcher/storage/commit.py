"""Makes the changes of one batch, in a transaction that has their locks."""

import random
import time
from typing import NamedTuple

from launcher.storage import crowding, heads, keys
from launcher.storage.clock import Clock
from launcher.storage.heads import Head
from launcher.storage.model import Addition, Change, Committed, Key, Outcome, namespace_of
from launcher.storage.namespaces import Tally
from launcher.storage.schema import Database

# A stream is due for folding at this much work, or at fold_bytes.
FOLD_WORK = 128
MOST_FOLD_BYTES = 256 << 10

ADD_ENTRY = "INSERT INTO slc_entries VALUES (?, ?, ?, ?)"


class Terms(NamedTuple):
    """What the owner of the tables decides."""

    fold_bytes: int = MOST_FOLD_BYTES
    # The namespaces that get no new stream, since they are filling the disk.
    crowding: frozenset[bytes] = frozenset()
    # Then those get no write at all.
    is_nearly_full: bool = False
    # A state can be larger than the entries that it replaces, so folds could take the room that refusals have saved.
    lets_folds_grow: bool = True
    # Whether new streams do. Those of an earlier release were stored with the promise that they would stay.
    can_expire: bool = True

    def refuses_writes(self) -> bool:
        """Says whether some namespace gets none."""
        return self.is_nearly_full and bool(self.crowding)


class Commit:
    def __init__(self, database: Database, terms: Terms, clock: Clock, has_room: bool) -> None:
        self._database = database
        self._terms = terms
        self._clock = clock
        self._has_room = has_room
        self._now = int(time.time())
        self._tally = Tally(database)
        self._heads: dict[bytes, Head] = {}
        self._requests_by_key: dict[bytes, bytes] = {}
        self._new_keys: list[Key] = []
        self._new_entries: dict[bytes, list[tuple[bytes, int, int, bytes]]] = {}
        self._deleted: list[tuple[bytes]] = []
        self._due: list[bytes] = []

    async def make(self, writer: str, changes: list[Change]) -> Committed:
        database = self._database
        self._heads = await heads.load(database, {change.name for change in changes})
        self._requests_by_key = await keys.load(database, [change.key for change in changes if change.key], self._clock.uptime)
        outcomes = [await self._make_once(change) for change in changes]
        await database.execute_many("DELETE FROM slc_entries WHERE name = ?", self._deleted)
        await database.execute_many("DELETE FROM slc_streams WHERE name = ?", self._deleted)
        await heads.save(database, [self._heads[name] for name in self._new_entries])
        await database.execute_many(ADD_ENTRY, [row for run in self._new_entries.values() for row in run])
        await keys.save(database, self._new_keys, self._clock.uptime)
        await self._tally.save(writer)
        if self._new_entries and any(change.origins for change in changes):  # a team is not blamed for what is restored
            await crowding.start_afresh(database)
        return Committed(outcomes, self._due)

    async def _make_once(self, change: Change) -> Outcome:
        key = change.key
        if key and key.id in self._requests_by_key:
            return Outcome.REPEATED if self._requests_by_key[key.id] == key.request else Outcome.KEY_REUSED
        outcome = await self._add(change, change.addition) if change.addition else self._delete(change)
        if key and outcome is Outcome.DONE:
            self._requests_by_key[key.id] = key.request
            self._new_keys.append(key)
        return outcome

    async def _add(self, change: Change, addition: Addition) -> Outcome:
        if not self._has_room:
            return Outcome.NO_ROOM
        name = change.name
        stored = self._heads.get(name)
        refusal = await self._refusal_of(change, is_new=stored is None)
        if refusal:
            return refusal
        before = stored or heads.new(name, change.origins, self._now, self._terms.can_expire)
        after = heads.grown(before, addition, change.origins, self._now, self._clock.writable_time)
        if isinstance(after, Outcome):
            return after
        self._heads[name] = after
        self._new_entries.setdefault(name, []).append((name, after.version, random.getrandbits(63), addition.entry))
        self._tally.note(name, stored, after)
        if self._has_become_due(before, after):
            self._due.append(name)
        return Outcome.DONE

    async def _refusal_of(self, change: Change, is_new: bool) -> Outcome | None:
        namespace = namespace_of(change.name)
        is_restored = bool(change.origins)
        is_crowding = namespace in self._terms.crowding and not is_restored
        if is_crowding and self._terms.is_nearly_full:
            return Outcome.CROWDING_THE_LAST
        if is_new and change.most_streams and await self._tally.count_streams(namespace) >= change.most_streams:
            return Outcome.TOO_MANY_STREAMS
        return Outcome.CROWDING if is_new and is_crowding else None

    def _has_become_due(self, before: Head, after: Head) -> bool:
        """Only the write that crosses a line is told, so that one server folds. If that one fails, there is a next line."""
        by_work = before.unfolded_work // FOLD_WORK != after.unfolded_work // FOLD_WORK
        by_size = before.unfolded_bytes // self._terms.fold_bytes != after.unfolded_bytes // self._terms.fold_bytes
        return by_work or by_size

    def _delete(self, change: Change) -> Outcome:
        name = change.name
        head = self._heads.get(name)
        if head is None:
            return Outcome.NO_SUCH_STREAM
        if change.least_idle_seconds and self._clock.idle_seconds(head) < change.least_idle_seconds:
            return Outcome.IN_USE
        self._deleted.append((name,))
        del self._heads[name]
        self._new_entries.pop(name, None)
        self._tally.note(name, head, None)
        return Outcome.DONE
