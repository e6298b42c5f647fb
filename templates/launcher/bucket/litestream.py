"""Runs Litestream, and puts its errors into words that give no credential away."""

import json
import re
import subprocess
from collections.abc import Mapping
from datetime import datetime
from http import HTTPStatus
from pathlib import Path

from launcher.bucket.listing import MERGED, SNAPSHOTS, UPLOADS, Listing, Piece
from launcher.settings import BucketSettings
from launcher.sqlite import file

# Whoever writes the copy or the receipt holds this, on the volume.
LOCK_NAME = "backup.lock"

# Litestream makes one, three more if it checkpoints the write-ahead log, and two more if it then has to truncate it.
TRANSACTIONS_PER_REQUEST = 6

# How long a bucket gets to show that it is there, and how long for work that grows with the copy.
_ANSWER_SECONDS = 30
LONG_SECONDS = 6 * 3600

_Settings = Mapping[str, object]


class Problem(Exception):
    """Why the copy cannot be read or written. The reason goes into the cluster's status."""

    def __init__(self, reason: str, message: str, status: int = HTTPStatus.BAD_GATEWAY) -> None:
        super().__init__(message)
        self.reason = reason
        self.status = status


class Damaged(Problem):
    def __init__(self, url: str, cause: str) -> None:
        super().__init__("BackupDamaged", f"the copy at {url} is damaged: {cause}", HTTPStatus.UNPROCESSABLE_ENTITY)


class Litestream:
    def __init__(self, settings: BucketSettings) -> None:
        self.folder = settings.litestream_folder
        self.database = settings.data_folder / file.NAME
        self.variables = settings.litestream_variables
        self._endpoint = settings.endpoint
        self._region = settings.region
        credentials = [value for name, value in self.variables.items() if _is_credential(name, value)]
        self._credentials = sorted(credentials, key=len, reverse=True)

    def listing(self, url: str) -> Listing:
        """Snapshots are few, so only their list has a short time limit. The rest go upwards, as changes do when they are merged."""
        pieces = self.level(url, SNAPSHOTS).pieces
        for level in (UPLOADS, MERGED):
            pieces += self.level(url, level, LONG_SECONDS).pieces
        return Listing(pieces)

    def level(self, url: str, level: int, patience: float = _ANSWER_SECONDS) -> Listing:
        listed = json.loads(self.run(url, ["ltx", "-json", "-level", str(level), str(self.database)], patience))
        return Listing([_piece_of(one) for one in listed])

    def run(self, url: str, arguments: list[str], patience: float = LONG_SECONDS, database_settings: _Settings | None = None) -> str:
        configuration = self.configuration(url, self.database, {}, database_settings or {})
        try:
            done = subprocess.run(
                self.command(arguments), input=configuration, env=self.variables, capture_output=True, text=True, errors="replace", timeout=patience
            )
        except subprocess.TimeoutExpired:
            raise Problem("BackupUnreachable", f"cannot reach {url}: no answer from {self._endpoint or 'S3'} in {patience} s") from None
        if done.returncode != 0:
            raise self.problem_with(url, done.stderr or f"s3: cannot finish: Litestream ended with status {done.returncode}")
        return done.stdout

    def command(self, arguments: list[str]) -> list[str]:
        """Returns a command line that takes its configuration from stdin."""
        verb, *rest = arguments
        return [str(self.folder / "litestream"), verb, "-no-expand-env", "-config", "/dev/stdin", *rest]

    def configuration(self, url: str, database: Path, settings: _Settings, database_settings: _Settings) -> str:
        bucket, _, path = url.removeprefix("s3://").partition("/")
        replica = {"type": "s3", "bucket": bucket, "path": path, "endpoint": self._endpoint, "region": self._region}
        replica["sync-interval"] = "8760h"  # we ask for each upload, so that we know when one has finished
        databases = [{"path": str(database), "replica": replica, **database_settings}]
        return json.dumps({"logging": {"level": "warn", "stderr": True}, "dbs": databases, **settings})

    def problem_with(self, url: str, error: str) -> Problem:
        error = re.sub(r"(RequestID|HostID): [^,]*, |^Error: ", "", self.redact(error).strip())[-600:]
        if "IMDS" in error:  # the last place in which Amazon's library looks
            advice = "the Secret of spec.backup.secretName needs the keys AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, spelt like that"
            return Problem("BackupUnreachable", f"there are no credentials for {url}; {advice}", HTTPStatus.UNAUTHORIZED)
        if re.search("StatusCode: 40[13]|Access ?Denied|get credentials|InvalidToken|ExpiredToken", error):
            return Problem("BackupUnreachable", f"the bucket refuses the credentials for {url}: {error}", HTTPStatus.FORBIDDEN)
        if re.search("no space left|disk is full|read-only file system", error):
            return Problem("CannotSave", f"the copy at {url} cannot be written to the disk: {error}")
        if re.search("operation error|s3: cannot", error):
            return Problem("BackupUnreachable", f"cannot use {url}: {error}")
        return Damaged(url, error)

    def redact(self, text: str) -> str:
        for credential in self._credentials:
            text = text.replace(credential, "[hidden]")
        return text


def _piece_of(listed: Mapping[str, str]) -> Piece:
    uploaded = datetime.fromisoformat(listed["timestamp"]).timestamp()
    return Piece(int(listed["level"]), int(listed["min_txid"], 16), int(listed["max_txid"], 16), uploaded)


def _is_credential(name: str, value: str) -> bool:
    return len(value) > 2 and re.search("KEY|SECRET|TOKEN$|PASSWORD", name) is not None
