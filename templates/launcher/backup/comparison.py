"""Checks a restored file against the store, which goes on taking writes meanwhile."""

import sqlite3
from pathlib import Path

from launcher.storage.model import namespace_and_id

# A stream that is deleted and written again has other origins. One that the store no longer has proves nothing.
_BEHIND = """SELECT name FROM before
    JOIN live.slc_streams USING (name, origins)
    LEFT JOIN copy.slc_streams copied USING (name, origins)
    WHERE copied.version IS NULL OR copied.version < before.version OR copied.version = before.version AND copied.events != before.events
    LIMIT 1"""

# Each entry of the store's that is no newer than the copy must be in it. Only a fold since the upload excuses other data.
# There was none if the copy had nothing to fold, or if the entry is no state, or is not the first of its stream.
_DIFFERENT = """SELECT copied.name FROM copy.slc_streams copied
    CROSS JOIN live.slc_streams USING (name, origins)
    CROSS JOIN live.slc_entries ours ON ours.name = copied.name AND ours.version <= copied.version
    LEFT JOIN copy.slc_entries theirs ON theirs.name = ours.name AND theirs.version = ours.version
    WHERE theirs.stamp IS NOT ours.stamp OR theirs.data != ours.data AND (
        copied.unfolded_bytes = 0 OR substr(ours.data, 1, 1) != CAST('S' AS BLOB)
        OR EXISTS (SELECT 1 FROM live.slc_entries WHERE name = ours.name AND version < ours.version))
    LIMIT 1"""


class Comparison:
    """Notes how far each stream has come. A file that is uploaded afterwards must have at least that."""

    def __init__(self, store: Path) -> None:
        self._connection = sqlite3.connect("", uri=True, isolation_level=None)  # a temporary file
        self._attach(store, "live")
        self._connection.execute("CREATE TABLE before AS SELECT name, version, events, origins FROM live.slc_streams")

    def first_difference(self, restored: Path) -> str:
        """Returns "" if there is none."""
        self._attach(restored, "copy")
        for query, words in ((_BEHIND, "lacks events of"), (_DIFFERENT, "has other events than the store in")):
            for (name,) in self._connection.execute(query).fetchall():
                namespace, stream_id = namespace_and_id(name)
                return f"it {words} the stream {stream_id!r} in namespace {namespace!r}"
        return ""

    def close(self) -> None:
        self._connection.close()

    def _attach(self, path: Path, name: str) -> None:
        self._connection.execute(f"ATTACH ? AS {name}", (f"file:{path}?mode=ro",))
