"""The startup probe of a mesh pod: passes once the server has loaded every saved stream.

The server loads a stream only when asked about it, and tells its peers only of loaded ones.
"""

import http.client
import os
import re
import sqlite3
import sys
from contextlib import closing
from urllib.parse import quote

TOKEN = os.environ.get("SKETCHLOG_AUTH_TOKEN", "")


def get(server: http.client.HTTPConnection, path: str) -> None:
    server.request("GET", path, headers={"X-SketchLog-Auth-Token": TOKEN})
    response = server.getresponse()
    response.read()
    if response.status not in (200, 404):  # a stream may have been deleted meanwhile
        sys.exit(f"cannot load the saved streams: GET {path}: {response.status} {response.reason}")


def main(port: int) -> None:
    # Python's own error would quote the token, and what a probe prints ends up in the status.
    if TOKEN != TOKEN.strip() or not re.fullmatch(r"[\t -~\xa0-\xff]*", TOKEN):
        sys.exit("the token of spec.auth.tokenSecretRef ends in a newline, or has another character that no client can send; make the Secret again without it")
    server = http.client.HTTPConnection("127.0.0.1", port)
    get(server, "/health")
    with closing(sqlite3.connect("file:/data/sketchlog.db?mode=ro", uri=True)) as database:
        # More than the server has room for would only evict each other.
        newest = "SELECT namespace, stream_id FROM sketchlog_streams ORDER BY last_updated DESC LIMIT ?"
        streams = database.execute(newest, [int(os.environ["SKETCHLOG_MAX_STREAMS"])]).fetchall()
    for namespace, stream in reversed(streams):
        get(server, f"/v1/streams/{quote(stream, safe='')}/events?name=preload&namespace={quote(namespace, safe='')}")


try:
    main(int(sys.argv[1]))
except (OSError, sqlite3.Error) as error:
    sys.exit(f"cannot load the saved streams: {error}")
