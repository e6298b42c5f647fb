"""A note on the volume of how far this claim has written its copy. It shows if the copy has moved on without it."""

import contextlib
import hashlib
import json
import math
import os
import time
from http import HTTPStatus
from pathlib import Path

from launcher.bucket.listing import Listing
from launcher.bucket.litestream import TRANSACTIONS_PER_REQUEST, Problem

# How far the bucket's clock may be ahead of ours.
_SKEW_SECONDS = 60


class Receipt:
    def __init__(self, folder: Path, url: str) -> None:
        # One for each url, so that a cluster can go back to an earlier one.
        self._path = folder / f"backup-receipt-{hashlib.sha256(url.encode()).hexdigest()[:16]}.json"
        self._url = url
        noted = {}
        with contextlib.suppress(FileNotFoundError, ValueError):
            noted = json.loads(self._path.read_text())
        # This claim has uploaded no transaction beyond this one. It is raised before each upload.
        self.transaction: int = noted.get("transaction", 0)
        # These are as in Freshness, and outlast its pod.
        self.through: float = noted.get("through", 0)
        self.proven: float = noted.get("proven", 0)
        self._written: float = noted.get("written", math.inf)

    def write(self, transaction: int) -> None:
        """Saves the times too. It overwrites the file in place, which also works on a full volume."""
        self.transaction = transaction
        self._written = time.time()
        noted = {"url": self._url, "transaction": transaction, "through": self.through, "proven": self.proven, "written": self._written}
        with open(os.open(self._path, os.O_WRONLY | os.O_CREAT, 0o664), "w") as file:
            file.write(json.dumps(noted).ljust(2048))
            file.flush()
            os.fsync(file.fileno())

    def check(self, copy: Listing) -> None:
        # A copy that was deleted and made anew counts from 1 again, so there only the time shows that it has moved on.
        is_later = any(piece.uploaded > self._written + _SKEW_SECONDS for piece in copy.pieces)
        began_anew = is_later and copy.newest() < self.transaction - 2 * TRANSACTIONS_PER_REQUEST
        if copy.newest() > self.transaction or began_anew:
            raise Problem(
                "BackupConflict",
                f"the copy at {self._url} has changes that did not come from this claim, and either of the two may be the newer. "
                "To keep the claim, change spec.backup.url. To give up its streams and take the copy, delete the claim and the pod",
                HTTPStatus.CONFLICT,
            )
