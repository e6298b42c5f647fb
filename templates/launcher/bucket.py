"""Reads copies from the bucket, by running Litestream."""

import json
import os
import re
import subprocess
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import Any

from layout import ORDINAL, PATH

# A stored format: each server's copy is under <url>/<namespace>/<cluster>/<ordinal>.
CLUSTER = os.environ["SKETCHLOG_BACKUP_URL"]
OWN = f"{CLUSTER}/{ORDINAL}"
FOLDER = Path(os.environ["SKETCHLOG_LITESTREAM_FOLDER"])
ENDPOINT = os.environ.get("SKETCHLOG_BACKUP_ENDPOINT", "")

# A Secret that was made with echo ends in a newline. With AWS_CA_BUNDLE set, Litestream cannot use S3 at all.
VARIABLES = {name: value.strip() for name, value in os.environ.items()}
if bundle := VARIABLES.pop("AWS_CA_BUNDLE", ""):
    VARIABLES.setdefault("SSL_CERT_FILE", bundle)
CREDENTIALS = [value for name, value in VARIABLES.items() if re.search("KEY|SECRET|TOKEN$|PASSWORD", name) and len(value) > 2]


class Problem(Exception):
    """Why the copy cannot be read or written. The reason goes into the cluster's status."""

    def __init__(self, reason: str, message: str, status: int = HTTPStatus.BAD_GATEWAY) -> None:
        super().__init__(redact(message))
        self.reason, self.status = reason, status


def redact(text: str) -> str:
    for credential in sorted(CREDENTIALS, key=len, reverse=True):
        text = text.replace(credential, "[hidden]")
    return text


def problem_with(url: str, error: str) -> Problem:
    """Puts an error of Litestream's into words."""
    error = re.sub(r"(RequestID|HostID): [^,]*, |^Error: ", "", error.strip())[-600:]
    if re.search("StatusCode: 40[13]|get credentials|InvalidToken|ExpiredToken", error):
        return Problem("BackupUnreachable", f"the bucket refuses the credentials for {url}: {error}", HTTPStatus.FORBIDDEN)
    if re.search("no space left|disk is full|read-only file system", error):
        return Problem("CannotSave", f"the copy at {url} cannot be written to the volume: {error}")
    if re.search("operation error|s3: cannot", error):
        return Problem("BackupUnreachable", f"cannot use {url}: {error}")
    return Problem("BackupDamaged", f"the copy at {url} is damaged: {error}")


def command(verb: str, url: str, settings: dict[str, Any] | None = None, database: dict[str, Any] | None = None) -> list[str]:
    """Writes Litestream's configuration for a copy, and returns the start of a command line that uses it."""
    bucket, _, path = url.removeprefix("s3://").partition("/")
    replica = {"type": "s3", "bucket": bucket, "path": path, "endpoint": ENDPOINT, "region": os.environ.get("SKETCHLOG_BACKUP_REGION", "")}
    # replicate.py asks for each upload, so Litestream should make none by itself.
    replica["sync-interval"] = "8760h"
    file = FOLDER / f"{verb}.json"
    databases = [{"path": PATH, "replica": replica} | (database or {})]
    file.write_text(json.dumps({"logging": {"level": "warn", "stderr": True}, "dbs": databases} | (settings or {})))
    return [str(FOLDER / "litestream"), verb, "-no-expand-env", "-config", str(file)]


def run(verb: str, url: str, *arguments: str, patience: float) -> str:
    try:
        done = subprocess.run([*command(verb, url), *arguments, PATH], env=VARIABLES, capture_output=True, text=True, errors="replace", timeout=patience)
    except subprocess.TimeoutExpired:
        raise Problem("BackupUnreachable", f"cannot reach {url}: no answer from {ENDPOINT or 'S3'} in {patience} s") from None
    if done.returncode != 0:
        raise problem_with(url, done.stderr or f"s3: cannot finish: Litestream ended with status {done.returncode}")
    return done.stdout


@dataclass
class Position:
    """The newest transaction in a copy, or 0 if there is no copy."""

    newest: int
    # The newest in level 0, which is where Litestream looks to see how to go on.
    newest_upload: int


def position(url: str, patience: float, level: str = "all") -> Position:
    files = json.loads(run("ltx", url, "-json", "-level", level, patience=patience))
    ends = [(file["level"], int(file["max_txid"], 16)) for file in files]
    return Position(max((end for _, end in ends), default=0), max((end for level, end in ends if level == 0), default=0))
