"""Makes the store's first file from those of an earlier release, which had one for each pod. Only copies of them are opened."""

import asyncio
import itertools
import shutil
import sqlite3
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, NoReturn

from launcher import entries
from launcher.earlier import claims, rollback
from launcher.faults import stop
from launcher.settings import ClaimSettings
from launcher.sqlite.file import File
from launcher.storage.commit import Terms
from launcher.storage.heads import UNKNOWN_ORIGIN
from launcher.storage.model import Change, Outcome, name_of
from launcher.storage.tables import Tables

# Puts the copy that a bucket has for an ordinal at a path, or returns False.
Download = Callable[[int, Path], bool]

_PAGE = 200
# The earlier backup command made a stream in such a namespace, to see when a server had saved.
_STREAMS = """SELECT namespace, stream_id, CAST(payload AS BLOB), {} FROM sketchlog_streams s
    WHERE namespace NOT GLOB 'sketchlog-operator-backup-*'"""
_ORIGINS = "(SELECT group_concat(origin, ' ') FROM operator_origins o WHERE o.namespace = s.namespace AND o.stream_id = s.stream_id)"


class EarlierFiles:
    def __init__(self, claim: ClaimSettings, folder: Path) -> None:
        """The folder has each claim's files, under its ordinal."""
        self._labelled_shards = claim.earlier.shards
        self._replicas = claim.earlier.replicas
        self._claims = claim.earlier.claims
        self._volume = claim.folder
        self._folder = folder
        self._is_from_bucket = False

    @classmethod
    def gather(cls, claim: ClaimSettings) -> "EarlierFiles":
        """Returns once every claim has handed over its file."""
        folder = Path(tempfile.gettempdir()) / "earlier"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        asyncio.run(claims.gather(claim, folder))
        return cls(claim, folder)

    def exist(self) -> bool:
        """Blank claims count too, since their pods wait to hear that they were read."""
        return bool(self._ordinals() or self._claims)

    def folders(self) -> list[Path]:
        """Each is named by its claim's ordinal, and has that claim's receipts."""
        return [self._path(ordinal).parent for ordinal in self._ordinals()]

    def fetch_first(self, download: Download) -> bool:
        self._is_from_bucket = self._fetch(0, download)
        return self._is_from_bucket

    def first_state(self) -> dict[str, Any]:
        return self._state(0)

    def add_to(self, staged: File, download: Download | None) -> None:
        shards = self._complete(download)
        asyncio.run(self._add_all(Tables(staged, Terms(can_expire=False)), shards))
        staged.set_state(claims.TAKEN_IN, " ".join(map(str, self._claims)))
        rollback.note_taking_in(staged, self._volume)
        if "restored_from" in self.first_state():
            staged.set_state("restored_from", self.first_state()["restored_from"])
        shutil.rmtree(self._folder, ignore_errors=True)

    def _complete(self, download: Download | None) -> int:
        """Returns the number of shards. Only shard 0's file says how a move has ended."""
        self._need(0, download)
        states = [self._state(ordinal) for ordinal in self._ordinals()]
        state = next((state for state in states if "shards" in state), {"shards": self._labelled_shards})
        shards = int(state["moving_to"] if "decided" in state else state["shards"])
        for ordinal in range(1, shards):
            self._need(ordinal, download)
        if shards == 1 and download:
            self._fetch_plain_replicas(download)
        return shards

    def _fetch_plain_replicas(self, download: Download) -> None:
        """No file has their number. Beside claims, a copy beyond the spec's replicas is of a pod that was taken away."""
        for ordinal in itertools.count(1):
            if ordinal >= self._replicas and not self._is_from_bucket:
                return
            is_there = ordinal in self._ordinals() or self._fetch(ordinal, download)
            if ordinal >= self._replicas and not is_there:
                return

    def _need(self, ordinal: int, download: Download | None) -> None:
        if ordinal in self._ordinals() or download and self._fetch(ordinal, download):
            return
        # A blank claim is how a user gives up a shard. With a bucket, the operator makes the first claim unasked.
        if ordinal in self._claims or ordinal == 0 and download is None:
            return
        cure = "take out spec.backup until the cluster is Ready" if ordinal == 0 else "create an empty claim of that name"
        stop(
            "EarlierRelease",
            f"the claim that ends in sketchlog-{ordinal} is missing, and no bucket has a copy of its shard. "
            f"Create it from a snapshot or for its retained volume, or to go on without its streams, {cure}",
        )

    async def _add_all(self, tables: Tables, shards: int) -> None:
        batches = itertools.count()
        for page in (page for ordinal in self._ordinals() for page in self._pages(ordinal, shards)):
            while page:
                outcomes = (await tables.commit("earlier", next(batches), page, has_room=True)).outcomes
                if Outcome.TOO_MANY_BINS in outcomes or Outcome.TOO_MANY_EVENTS in outcomes:
                    stop("EarlierRelease", "the claims' shares of a stream are more than one stream can hold")
                # Shares add up, even if one backup went into both.
                page = [change._replace(origins=[UNKNOWN_ORIGIN]) for change, outcome in zip(page, outcomes, strict=True) if outcome is Outcome.HAS_ORIGIN]
        print(f"took in {await tables.count()} streams from an earlier release's files {self._ordinals()}", flush=True)

    def _pages(self, ordinal: int, shards: int) -> Iterator[list[Change]]:
        """A shard's file may have rows that a move has left. Any other has its pod's share of each stream."""
        state = self._state(ordinal)
        is_plain_replica = ordinal > 0 and (state.get("shard"), state.get("shards")) == (0, 1)
        is_shard = "shard" in state and not is_plain_replica
        if is_shard and state["shard"] != ordinal:
            stop("EarlierRelease", f"the claim that ends in sketchlog-{ordinal} has the file of shard {state['shard']}; give each claim its own")
        tables = self._tables(ordinal)
        if "sketchlog_streams" not in tables:
            return
        for rows in self._query(ordinal, _STREAMS.format(_ORIGINS if "operator_origins" in tables else "NULL")):
            page = [
                Change(name_of(namespace, stream_id), entries.of_saved(saved), (origins or UNKNOWN_ORIGIN).split())
                for namespace, stream_id, saved, origins in rows
                if not is_shard or zlib.crc32(stream_id.partition("/")[0].encode()) % shards == ordinal
            ]
            if page:
                yield page

    def _fetch(self, ordinal: int, download: Download) -> bool:
        self._path(ordinal).parent.mkdir(exist_ok=True)
        return download(ordinal, self._path(ordinal))

    def _path(self, ordinal: int) -> Path:
        return self._folder / str(ordinal) / claims.FILE

    def _ordinals(self) -> list[int]:
        return sorted(int(path.parent.name) for path in self._folder.glob(f"*/{claims.FILE}") if path.stat().st_size)

    def _tables(self, ordinal: int) -> set[str]:
        return {name for rows in self._query(ordinal, "SELECT name FROM sqlite_master") for (name,) in rows}

    def _state(self, ordinal: int) -> dict[str, Any]:
        if ordinal not in self._ordinals() or "operator_state" not in self._tables(ordinal):
            return {}
        return {name: value for rows in self._query(ordinal, "SELECT name, value FROM operator_state") for name, value in rows}

    def _query(self, ordinal: int, sql: str) -> Iterator[list[Any]]:
        try:
            with closing(sqlite3.connect(self._path(ordinal))) as connection:
                cursor = connection.execute(sql)
                yield from iter(lambda: cursor.fetchmany(_PAGE), [])
        except sqlite3.DatabaseError as error:
            _stop_as_damaged(ordinal, error)


def _stop_as_damaged(ordinal: int, cause: Exception) -> NoReturn:
    stop("EarlierRelease", f"the file on the claim that ends in sketchlog-{ordinal} is damaged ({cause}); replace that claim, or delete it if it has a copy")
