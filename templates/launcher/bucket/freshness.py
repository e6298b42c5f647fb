"""What the store and the backup container tell each other, through a folder that only their pod has."""

import json
from http import HTTPStatus
from pathlib import Path
from typing import NamedTuple


class Freshness(NamedTuple):
    # The bucket has every commit from before this time. It is 0 if the bucket never had a copy of this file.
    through: float = 0
    # When the copy was last restored and found to match the store, or 0.
    proven: float = 0
    # That has happened since the sidecar started, and nothing since has spoken against the copy.
    is_trusted: bool = False
    problem: str = ""
    # The store fails its readiness probe with this, which is all that the operator gets to see.
    status: int = HTTPStatus.TOO_EARLY


class SharedFolder:
    def __init__(self, path: Path) -> None:
        self._freshness = path / "freshness"
        self._vouched = path / "file-checked"

    def freshness(self) -> Freshness:
        try:
            return Freshness(*json.loads(self._freshness.read_text()))
        except FileNotFoundError:
            return Freshness()

    def set_freshness(self, freshness: Freshness) -> None:
        partial = self._freshness.with_suffix(".partial")
        partial.write_text(json.dumps(freshness))
        partial.replace(self._freshness)

    def vouch_for_file(self) -> None:
        """Says that this pod's store has the file, and has found no damage. No other file may replace the copy."""
        self._vouched.touch()

    def doubt_file(self) -> None:
        self._vouched.unlink(missing_ok=True)

    def is_file_sound(self) -> bool:
        return self._vouched.exists()
