"""A note on the volume of how far this claim has written its copy. It shows if the copy has moved on without it."""

import contextlib
import json
import os
from dataclasses import asdict, dataclass
from http import HTTPStatus

from bucket import OWN, Problem
from layout import PATH

FILE = os.path.join(os.path.dirname(PATH), "backup-receipt.json")


@dataclass
class Receipt:
    url: str = OWN
    # This claim has uploaded no transaction beyond this one. It is raised before each upload.
    transaction: int = 0
    through: float = 0  # as in Freshness

    @staticmethod
    def read() -> "Receipt":
        with contextlib.suppress(FileNotFoundError, ValueError), open(FILE) as file:
            if (receipt := Receipt(**json.load(file))).url == OWN:
                return receipt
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
                f"the copy at {OWN} has changes that this claim lacks: the claim is an old one, or another cluster writes there too. "
                "To take the copy, delete the claim and the pod. To keep the claim, change spec.backup.url",
                HTTPStatus.CONFLICT,
            )
