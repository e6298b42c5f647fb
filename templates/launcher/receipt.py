"""A note on the volume of how far this claim has written its copy. It shows if the copy has moved on without it."""

import contextlib
import hashlib
import json
import os
from dataclasses import asdict, dataclass
from http import HTTPStatus

from bucket import OWN, Problem
from layout import PATH

# One for each url, so that a cluster can go back to an earlier one.
FILE = os.path.join(os.path.dirname(PATH), f"backup-receipt-{hashlib.sha256(OWN.encode()).hexdigest()[:16]}.json")


@dataclass
class Receipt:
    url: str = OWN
    # This claim has uploaded no transaction beyond this one. It is raised before each upload.
    transaction: int = 0
    through: float = 0  # as in Freshness

    @staticmethod
    def read() -> "Receipt":
        with contextlib.suppress(FileNotFoundError, ValueError), open(FILE) as file:
            return Receipt(**json.load(file))
        return Receipt()

    def write(self) -> None:
        """Overwrites the file in place, which also works on a full volume."""
        with open(os.open(FILE, os.O_WRONLY | os.O_CREAT, 0o664), "w") as file:
            file.write(json.dumps(asdict(self)).ljust(2048))
            file.flush()
            os.fsync(file.fileno())

    def check(self, newest_in_bucket: int) -> None:
        if newest_in_bucket > self.transaction:
            raise Problem(
                "BackupConflict",
                f"the copy at {OWN} has changes that did not come from this claim, and either of the two may be the newer. "
                "To keep the claim, change spec.backup.url. To give up its streams and take the copy, delete the claim and the pod",
                HTTPStatus.CONFLICT,
            )
