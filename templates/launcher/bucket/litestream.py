"""Runs Litestream, and puts its errors into words that give no credential away."""

import json
import re
import subprocess
from collections.abc import Mapping
from http import HTTPStatus
from typing import NamedTuple

from launcher.settings import BucketSettings
from launcher.sqlite import file

# Whoever writes the copy or the receipt holds this, on the volume.
LOCK_NAME = "backup.lock"


def copy_of(cluster_url: str) -> str:
    """A stored format: a cluster's copy is under <url>/<namespace>/<name>/store."""
    return f"{cluster_url}/store"


class Problem(Exception):
    """Why the copy cannot be read or written. The reason goes into the cluster's status."""

    def __init__(self, reason: str, message: str, status: int = HTTPStatus.BAD_GATEWAY) -> None:
        super().__init__(message)
        self.reason = reason
        self.status = status


class Extent(NamedTuple):
    """The newest transaction in a copy, or 0 if there is no copy."""

    newest: int
    # The newest in level 0, which is where Litestream looks to see how to go on.
    newest_upload: int


class Litestream:
    def __init__(self, settings: BucketSettings) -> None:
        self.folder = settings.litestream_folder
        self.database = settings.data_folder / file.NAME
        self.variables = settings.litestream_variables
        self._endpoint = settings.endpoint
        self._region = settings.region
        credentials = [value for name, value in self.variables.items() if _is_credential(name, value)]
        self._credentials = sorted(credentials, key=len, reverse=True)

    def extent(self, url: str, patience: float, level: str = "all") -> Extent:
        files = json.loads(self.run("ltx", url, "-json", "-level", level, patience=patience))
        ends = [(one["level"], int(one["max_txid"], 16)) for one in files]
        return Extent(max((end for _, end in ends), default=0), max((end for level, end in ends if level == 0), default=0))

    def run(self, verb: str, url: str, *arguments: str, patience: float) -> str:
        command = [*self.command(verb, url, {}, {}), *arguments, str(self.database)]
        try:
            done = subprocess.run(command, env=self.variables, capture_output=True, text=True, errors="replace", timeout=patience)
        except subprocess.TimeoutExpired:
            raise Problem("BackupUnreachable", f"cannot reach {url}: no answer from {self._endpoint or 'S3'} in {patience} s") from None
        if done.returncode != 0:
            raise self.problem_with(url, done.stderr or f"s3: cannot finish: Litestream ended with status {done.returncode}")
        return done.stdout

    def command(self, verb: str, url: str, settings: Mapping[str, object], database_settings: Mapping[str, object]) -> list[str]:
        """Writes Litestream's configuration for a copy, and returns the start of a command line that uses it."""
        bucket, _, path = url.removeprefix("s3://").partition("/")
        replica = {"type": "s3", "bucket": bucket, "path": path, "endpoint": self._endpoint, "region": self._region}
        replica["sync-interval"] = "8760h"  # we ask for each upload, so that we know when one has finished
        database = {"path": str(self.database), "replica": replica, **database_settings}
        configuration = self.folder / f"{verb}.json"
        configuration.write_text(json.dumps({"logging": {"level": "warn", "stderr": True}, "dbs": [database], **settings}))
        return [str(self.folder / "litestream"), verb, "-no-expand-env", "-config", str(configuration)]

    def problem_with(self, url: str, error: str) -> Problem:
        error = re.sub(r"(RequestID|HostID): [^,]*, |^Error: ", "", self.redact(error).strip())[-600:]
        if re.search("StatusCode: 40[13]|get credentials|InvalidToken|ExpiredToken", error):
            return Problem("BackupUnreachable", f"the bucket refuses the credentials for {url}: {error}", HTTPStatus.FORBIDDEN)
        if re.search("no space left|disk is full|read-only file system", error):
            return Problem("CannotSave", f"the copy at {url} cannot be written to the volume: {error}")
        if re.search("operation error|s3: cannot", error):
            return Problem("BackupUnreachable", f"cannot use {url}: {error}")
        return Problem("BackupDamaged", f"the copy at {url} is damaged: {error}")

    def redact(self, text: str) -> str:
        for credential in self._credentials:
            text = text.replace(credential, "[hidden]")
        return text


def _is_credential(name: str, value: str) -> bool:
    return len(value) > 2 and re.search("KEY|SECRET|TOKEN$|PASSWORD", name) is not None
