"""What the server and the backup container tell each other, through a folder that they share."""

import contextlib
import json
import os
import socket
from dataclasses import asdict, dataclass
from http import HTTPStatus
from pathlib import Path

ENABLED = "SKETCHLOG_BACKUP_FOLDER" in os.environ
FOLDER = Path(os.environ.get("SKETCHLOG_BACKUP_FOLDER", ""))
# It exists once the server has found its file sound and its own. No other file may replace the copy.
FILE_CHECKED = FOLDER / "file-checked"
# A message to this socket has the backup container copy at once.
HURRY = FOLDER / "hurry"


@dataclass
class Freshness:
    # The bucket has every commit from before this time. It is 0 if the bucket never had a copy of this file.
    through: float = 0
    problem: str = ""
    # The server fails its readiness probe with this, which is all that the operator gets to see.
    status: int = HTTPStatus.BAD_GATEWAY

    @staticmethod
    def read() -> "Freshness":
        try:
            return Freshness(**json.loads((FOLDER / "freshness").read_text()))
        except FileNotFoundError:
            return Freshness()

    def write(self) -> None:
        partial = FOLDER / "freshness.partial"
        partial.write_text(json.dumps(asdict(self)))
        partial.replace(FOLDER / "freshness")


def hurry() -> None:
    with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
        sender.sendto(b"", socket.MSG_DONTWAIT, str(HURRY))


def vouch_for_file(sound: bool) -> None:
    if ENABLED and sound:
        FILE_CHECKED.touch()
    elif ENABLED:
        FILE_CHECKED.unlink(missing_ok=True)
