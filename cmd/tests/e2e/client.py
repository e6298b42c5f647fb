"""Runs in the tests' client pod: makes the request on each line of stdin, and prints the answer.

The argument is how many connections it keeps, and uses in turn. With 0, each request has its own. It never sends a request twice.
"""

import json
import select
import sys
import time
from collections import deque
from http.client import HTTPConnection, HTTPException, HTTPResponse
from typing import Any
from urllib.parse import urlsplit

UPGRADE = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13", "Sec-WebSocket-Key": "A" * 22 + "=="}
KEEP = int(sys.argv[1])
kept: deque[HTTPConnection] = deque()


def connect(host: str) -> HTTPConnection:
    if kept and len(kept) == KEEP:
        connection = kept.popleft()
        # As any pool does, drop a connection that the server has closed.
        if not select.select([connection.sock], [], [], 0)[0]:
            return connection
        connection.close()
    return HTTPConnection(host, timeout=75)


def first_frame(response: HTTPResponse) -> bytes:
    length = response.fp.read(2)[1]
    if length >= 126:
        length = int.from_bytes(response.fp.read(2 if length == 126 else 8))
    return response.fp.read(length)


def send(method: str, url: str, body: str, headers: dict[str, str]) -> dict[str, Any]:
    host = urlsplit(url).netloc
    if method == "WEBSOCKET":
        method, headers = "GET", headers | UPGRADE
    connection = connect(host)
    started = time.perf_counter()
    try:
        connection.request(method, url.partition(host)[2], body.encode() or None, headers)
        response = connection.getresponse()
        data = first_frame(response) if response.status == 101 else response.read()
    except (OSError, HTTPException) as error:
        connection.close()
        return {"Body": repr(error), "Seconds": time.perf_counter() - started}
    if KEEP and not response.will_close:
        kept.append(connection)
    else:
        connection.close()
    return {"Status": response.status, "Body": data.decode(), "Seconds": time.perf_counter() - started}


for line in sys.stdin:
    print(json.dumps(send(*json.loads(line))), flush=True)
