"""A running `litestream replicate`, which uploads only when it is asked to."""

import http.client
import json
import select
import shutil
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import closing
from typing import NamedTuple

from launcher.bucket.litestream import Litestream, Problem

_LONGEST_UPLOAD_SECONDS = 3600


class Transactions(NamedTuple):
    """The newest that Litestream has made, and the newest that it has uploaded."""

    local: int
    uploaded: int


class Uploader:
    """Each one starts afresh, and first uploads the whole file. So it never builds on what an earlier one left half done."""

    def __init__(self, litestream: Litestream, url: str, retention_seconds: int) -> None:
        self._litestream = litestream
        self._url = url
        self._socket = litestream.folder / "litestream.sock"
        self._socket.unlink(missing_ok=True)
        # Its scratch files can be as large as the database, so they stay off the volume.
        scratch = litestream.folder / "scratch"
        shutil.rmtree(scratch, ignore_errors=True)

        settings = {"socket": {"enabled": True, "path": str(self._socket)}, **_retention_settings(retention_seconds)}
        command = litestream.command("replicate", url, settings, {"meta-path": str(scratch), "monitor-interval": "0s", "busy-timeout": "10s"})
        self._process = subprocess.Popen(command, env=litestream.variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace")
        threading.Thread(target=self._copy_log, daemon=True).start()
        while not self._socket.exists() and self._process.poll() is None:
            time.sleep(0.02)

    def upload(self, meanwhile: Callable[[int], None]) -> Transactions:
        """Returns once all that was committed before the call is in the bucket. If that is slow, it reports the newest local transaction now and then."""
        deadline = time.monotonic() + _LONGEST_UPLOAD_SECONDS
        with closing(self._ask(wait=True)) as uploading:
            # Only Litestream can empty the write-ahead log. It must go on doing so, or the volume would fill up.
            while not select.select([uploading.sock], [], [], 5)[0]:
                if time.monotonic() > deadline:
                    raise Problem("BackupUnreachable", f"an upload to {self._url} has not ended in {_LONGEST_UPLOAD_SECONDS} s")
                with closing(self._ask(wait=False)) as reading:
                    meanwhile(self._answer(reading).local)
            return self._answer(uploading)

    def close(self) -> None:
        """Kills it, because on SIGTERM it would upload once more."""
        self._process.kill()
        self._process.wait()

    def _ask(self, wait: bool) -> http.client.HTTPConnection:
        connection = http.client.HTTPConnection("litestream")
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.settimeout(120)
        connection.sock.connect(str(self._socket))
        connection.request("POST", "/sync", json.dumps({"path": str(self._litestream.database), "wait": wait, "timeout": _LONGEST_UPLOAD_SECONDS}))
        return connection

    def _answer(self, connection: http.client.HTTPConnection) -> Transactions:
        answer = json.load(connection.getresponse())
        if "error" not in answer:
            return Transactions(answer["txid"], answer["replicated_txid"])
        problem = self._litestream.problem_with(self._url, answer["error"])
        if problem.reason == "BackupUnreachable":
            raise problem
        raise Problem("BackupStale", f"cannot upload to {self._url}: {self._litestream.redact(answer['error'])}")

    def _copy_log(self) -> None:
        for line in self._process.stdout or ():
            print(self._litestream.redact(line), end="", file=sys.stderr)


def _retention_settings(retention: int) -> dict[str, object]:
    """Times are in seconds."""
    snapshot = max(min(retention // 4, 24 * 3600), 1)
    return {
        # A restore starts from a snapshot, so keep the one from before the retention began, too.
        "snapshot": {"interval": f"{snapshot}s", "retention": f"{retention + snapshot}s"},
        # Uploads are merged into a file a minute, which is what is kept. Longer files make a restore quick.
        "levels": [{"interval": f"{min(level, snapshot)}s"} for level in (60, 3600)],
        "l0-retention": "5m",
        "l0-retention-check-interval": f"{min(300, snapshot)}s",
    }
