"""The ways to reach a server from inside its container: its API, its launcher and its file."""

import http.client
import json
import os
import re
import socket
import sqlite3
import sys
from contextlib import closing
from typing import Any
from urllib.parse import quote

Json = dict[str, Any]

PORT = int(sys.argv[1])
PATH = os.environ.get("SKETCHLOG_DB_URI", "").removeprefix("sqlite+aiosqlite:///")
RAW_TOKEN = os.environ.get("SKETCHLOG_AUTH_TOKEN", "")
TOKEN = RAW_TOKEN.strip("\ufeff \t\r\n")  # as templates/launcher/auth.py reads it
UPGRADE = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13", "Sec-WebSocket-Key": "A" * 22 + "=="}
IS_STREAM = "namespace = ? AND stream_id = ?"


def address(stream: Json, route: str) -> str:
    return f"/v1/streams/{quote(stream['id'], safe='')}{route}?namespace={quote(stream['namespace'], safe='')}"


def headers_for(path: str) -> dict[str, str]:
    if not path.startswith("/v1/"):
        return {}
    # The makers' server takes the token as it is, and Python's own error would quote it.
    if TOKEN != RAW_TOKEN or not re.fullmatch(r"[\t -~\xa0-\xff]*", TOKEN):
        raise ValueError(
            "the token of spec.auth.tokenSecretRef ends in a newline, or has another character that no client can send; "
            "make the Secret again without it, and restart the servers"
        )
    return {"Content-Type": "application/json", "X-SketchLog-Auth-Token": TOKEN}


def request(method: str, path: str, body: Json | None = None) -> bytes | None:
    """Returns the answer, the first message of a WebSocket, or None for a 404."""
    with closing(http.client.HTTPConnection("127.0.0.1", PORT, timeout=120)) as server:
        websocket = method == "WEBSOCKET"
        payload = None if body is None else json.dumps(body, separators=(",", ":"))
        server.request("GET" if websocket else method, path, payload, headers_for(path) | (UPGRADE if websocket else {}))
        response = server.getresponse()
        if response.status == 101:
            length = response.fp.read(2)[1]
            if length >= 126:
                length = int.from_bytes(response.fp.read(2 if length == 126 else 8))
            return response.fp.read(length)
        answer = response.read()
        if response.status >= 300 and (response.status != 404 or method == "POST"):
            raise ValueError(f"{method} {path}: {response.status} {answer[:300].decode(errors='replace')}")
        return None if response.status == 404 else answer


def metrics(*names: str) -> list[int]:
    values = dict(line.rpartition(" ")[::2] for line in (request("GET", "/metrics") or b"").decode().splitlines())
    return [int(float(values[name])) for name in names]


def ask_launcher(operation: str, **arguments: object) -> None:
    """templates/launcher/peers.py describes the messages."""
    port = int(os.environ.get("SKETCHLOG_CONTROL_PORT", "7655"))
    with socket.create_connection(("127.0.0.1", port), timeout=120) as launcher, launcher.makefile("rb") as answers:
        for message in ({"token": TOKEN}, {"operation": operation, "arguments": arguments}):
            data = json.dumps(message).encode()
            launcher.sendall(len(data).to_bytes(4) + data)
            answer = json.loads(answers.read(int.from_bytes(answers.read(4))) or '{"error": "the server has stopped"}')
            if "error" in answer:
                raise ValueError(answer["error"])


class File:
    """Each statement is a short transaction of its own, since a reader can block the server's saves."""

    def __init__(self, mode: str = "ro") -> None:
        self._connection = sqlite3.connect(f"file:{PATH}?mode={mode}", uri=True, timeout=60, isolation_level=None)
        self._has_origins = bool(self.query("SELECT 1 FROM sqlite_master WHERE name = 'operator_origins'"))

    def query(self, sql: str, *values: object) -> list[Any]:
        return self._connection.execute(sql, values).fetchall()

    def payload(self, stream: Json) -> bytes | None:
        rows = self.query(f"SELECT CAST(payload AS BLOB) FROM sketchlog_streams WHERE {IS_STREAM}", stream["namespace"], stream["id"])
        return rows[0][0] if rows else None

    def origins(self, stream: Json) -> set[str]:
        """Where a stream's events came from. Only the launcher records that."""
        if not self._has_origins:
            return set()
        return {origin for (origin,) in self.query(f"SELECT origin FROM operator_origins WHERE {IS_STREAM}", stream["namespace"], stream["id"])}

    def close(self) -> None:
        self._connection.close()
