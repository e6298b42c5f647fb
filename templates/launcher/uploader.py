"""A running `litestream replicate`, which uploads only when it is asked to."""

import http.client
import json
import os
import select
import shutil
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

import bucket
from bucket import FOLDER, OWN, Problem
from layout import PATH

SOCKET, SCRATCH = FOLDER / "litestream.sock", FOLDER / "scratch"
RETENTION = int(os.environ["SKETCHLOG_BACKUP_RETENTION_SECONDS"])
SNAPSHOT_SECONDS = max(min(RETENTION // 4, 24 * 3600), 1)
SETTINGS = {
    "socket": {"enabled": True, "path": str(SOCKET)},
    # A restore starts from a snapshot, so keep the one from before the retention began, too.
    "snapshot": {"interval": f"{SNAPSHOT_SECONDS}s", "retention": f"{RETENTION + SNAPSHOT_SECONDS}s"},
    # Uploads are merged into a file a minute, which is what is kept. Longer files make a restore quick.
    "levels": [{"interval": f"{min(seconds, SNAPSHOT_SECONDS)}s"} for seconds in (60, 3600)],
    "l0-retention": "5m",
    "l0-retention-check-interval": f"{min(300, SNAPSHOT_SECONDS)}s",
}
LONGEST_UPLOAD = 3600


@dataclass
class Transactions:
    """The newest that Litestream has made, and the newest that it has uploaded."""

    local: int
    uploaded: int


class Uploader:
    """Each one starts afresh, and first uploads the whole file. So it never builds on what an earlier one left half done."""

    def __init__(self) -> None:
        shutil.rmtree(SCRATCH, ignore_errors=True)
        SOCKET.unlink(missing_ok=True)
        # Its scratch files can be as large as the database, so they stay off the volume.
        command = bucket.command("replicate", OWN, SETTINGS, {"meta-path": str(SCRATCH), "monitor-interval": "0s", "busy-timeout": "10s"})
        self._process = subprocess.Popen(command, env=bucket.VARIABLES, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace")
        threading.Thread(target=self._copy_log, daemon=True).start()
        while not SOCKET.exists() and self._process.poll() is None:
            time.sleep(0.02)

    def upload(self, meanwhile: Callable[[int], None]) -> Transactions:
        """Returns once all that was committed before the call is in the bucket. If that is slow, it reports the newest local transaction now and then."""
        deadline = time.monotonic() + LONGEST_UPLOAD
        with closing(self._ask(wait=True)) as uploading:
            # Only Litestream can empty the write-ahead log. It must go on doing so, or the volume would fill up.
            while not select.select([uploading.sock], [], [], 5)[0]:
                if time.monotonic() > deadline:
                    raise Problem("BackupUnreachable", f"an upload to {OWN} has not ended in {LONGEST_UPLOAD} s")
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
        connection.sock.connect(str(SOCKET))
        connection.request("POST", "/sync", json.dumps({"path": PATH, "wait": wait, "timeout": LONGEST_UPLOAD}))
        return connection

    def _answer(self, connection: http.client.HTTPConnection) -> Transactions:
        answer = json.load(connection.getresponse())
        if "error" in answer:
            problem = bucket.problem_with(OWN, answer["error"])
            raise problem if problem.reason == "BackupUnreachable" else Problem("BackupStale", f"cannot upload to {OWN}: {answer['error']}")
        return Transactions(answer["txid"], answer["replicated_txid"])

    def _copy_log(self) -> None:
        for line in self._process.stdout or ():
            print(bucket.redact(line), end="", file=sys.stderr)
