"""A running `litestream replicate`, which uploads only when it is asked to."""

import http.client
import json
import select
import shutil
import socket
import sqlite3
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

from launcher.bucket.litestream import TRANSACTIONS_PER_REQUEST, Litestream, Problem
from launcher.faults import Fault

# All that can go wrong with an upload or a proof, and be tried again.
FAILURES = (Problem, Fault, OSError, sqlite3.Error, http.client.HTTPException)

_LONGEST_UPLOAD_SECONDS = 3600
# Scratch files may take this much more than twice the size of the file.
_SCRATCH_BYTES = 512 << 20


class Transactions(NamedTuple):
    """The newest that Litestream has made, and the newest that it has uploaded."""

    local: int
    uploaded: int


class Uploader:
    """Each one starts afresh, and first uploads the whole file. So it never builds on what an earlier one left half done."""

    def __init__(self, litestream: Litestream, url: str, database: Path, scratch: Path, settings: Mapping[str, object], newest: int) -> None:
        """newest is the copy's newest transaction."""
        self._litestream = litestream
        self._url = url
        self._database = database
        self._scratch = scratch
        self._socket = scratch / "socket"
        self._local = newest
        self._complaint = ""

        all_settings = {"socket": {"enabled": True, "path": str(self._socket)}, **settings}
        configuration = litestream.configuration(url, database, all_settings, _starting_afresh(scratch))
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        self._process = subprocess.Popen(litestream.command(["replicate"]), env=litestream.variables, text=True, errors="replace", **pipes)
        assert self._process.stdin is not None
        with self._process.stdin as stdin:
            stdin.write(configuration)
        threading.Thread(target=self._copy_log, daemon=True).start()
        while not self._is_listening() and self.is_running():
            time.sleep(0.02)

    def upload(self, announce: Callable[[int], None] = lambda _: None) -> Transactions:
        """Returns once all that was committed before the call is in the bucket. No transaction gets there that is beyond the last one announced."""
        deadline = time.monotonic() + _LONGEST_UPLOAD_SECONDS
        announce(self._local + TRANSACTIONS_PER_REQUEST)
        with closing(self._ask(wait=True)) as uploading:
            # Only Litestream can empty the write-ahead log. It must go on doing so, or the volume would fill up.
            while not select.select([uploading.sock], [], [], 5)[0]:
                if time.monotonic() > deadline:
                    raise Problem("BackupUnreachable", f"an upload to {self._url} has not ended in {_LONGEST_UPLOAD_SECONDS} s")
                if self.has_too_much_scratch():
                    raise Problem("BackupStale", f"uploads to {self._url} do not keep up with the changes")
                announce(self._local + 2 * TRANSACTIONS_PER_REQUEST)
                with closing(self._ask(wait=False)) as reading:
                    self._answer(reading)
            return self._answer(uploading)

    def take_complaint(self) -> str:
        """Returns the last error that it has logged since the last call, or "". It reports failed deletions, merges and snapshots in no other way."""
        complaint = self._complaint
        self._complaint = ""
        return complaint

    def is_running(self) -> bool:
        return self._process.poll() is None

    def has_too_much_scratch(self) -> bool:
        total = 0
        for path in self._scratch.rglob("*"):
            with suppress(FileNotFoundError):  # it has just been deleted
                total += path.stat().st_size
        return total > _SCRATCH_BYTES + 2 * self._database.stat().st_size

    def close(self) -> None:
        """Kills it, because on SIGTERM it would upload once more."""
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self._scratch, ignore_errors=True)

    def _is_listening(self) -> bool:
        """The socket's file is there a moment earlier."""
        with socket.socket(socket.AF_UNIX) as trial:
            return trial.connect_ex(str(self._socket)) == 0

    def _ask(self, wait: bool) -> http.client.HTTPConnection:
        connection = http.client.HTTPConnection("litestream")
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.settimeout(120)
        connection.sock.connect(str(self._socket))
        connection.request("POST", "/sync", json.dumps({"path": str(self._database), "wait": wait, "timeout": _LONGEST_UPLOAD_SECONDS}))
        return connection

    def _answer(self, connection: http.client.HTTPConnection) -> Transactions:
        answer = json.load(connection.getresponse())
        if "error" in answer:
            raise failed_upload(self._litestream, self._url, answer["error"])
        self._local = max(self._local, answer["txid"])
        return Transactions(self._local, answer["replicated_txid"])

    def _copy_log(self) -> None:
        for line in self._process.stdout or ():
            print(self._litestream.redact(line), end="", file=sys.stderr)
            if "level=ERROR" in line:
                self._complaint = line


def upload_snapshot(litestream: Litestream, url: str, scratch: Path) -> None:
    """Uploads the store's file as a snapshot, from which a restore then starts. So nothing older in the copy matters."""
    litestream.run(url, ["replicate", "-once", "-force-snapshot"], database_settings=_starting_afresh(scratch))


def failed_upload(litestream: Litestream, url: str, error: str) -> Problem:
    problem = litestream.problem_with(url, error)
    if problem.reason == "BackupUnreachable":
        return problem
    return Problem("BackupStale", f"cannot upload to {url}: {litestream.redact(error).strip()}")


def _starting_afresh(scratch: Path) -> dict[str, object]:
    """Empties the folder, and returns the settings of a database that uses it."""
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir()
    # With a limit on the log's bytes, one upload could be any number of transactions.
    return {"meta-path": str(scratch), "monitor-interval": "0s", "busy-timeout": "10s", "max-sync-wal-bytes": 0}
