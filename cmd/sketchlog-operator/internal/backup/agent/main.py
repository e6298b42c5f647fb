"""Runs beside a server, for backup and restore: answers one JSON request a line, until stdin ends."""

import base64
import fcntl
import json
import os
import sys
import time
import uuid
from collections.abc import Callable
from contextlib import closing

from compare import UNKNOWN, in_memory, on_disk, row_of, state_of
from server import PATH, File, Json, address, ask_launcher, metrics, request

MARKER = "sketchlog-operator-backup-"  # starts the namespace of the stream that await_save makes
MIN_FREE_BYTES = 1 << 20


def check_volume(_: Json) -> Json:
    """The makers' server only logs a save that fails, so look for the usual causes."""
    volume = os.statvfs(os.path.dirname(PATH))
    if (free := volume.f_bavail * volume.f_frsize) < MIN_FREE_BYTES:
        return {"unsaved": f"its volume is full, with {free} bytes left"}
    if not os.access(PATH, os.W_OK) or not os.access(os.path.dirname(PATH), os.W_OK):
        return {"unsaved": "its volume is read-only"}
    return {}


def await_save(asked: Json) -> Json:
    """Waits until the makers' server has saved every event accepted so far, or says that it has not.

    Nothing forces a save, but one comes each minute, and takes the newest namespace last. So once an
    empty stream that we make now, in a new namespace, is saved, all the rest have had their turn.
    """
    if unsaved := check_volume(asked):
        return unsaved
    with closing(File()) as file:
        for (namespace,) in file.query("SELECT namespace FROM sketchlog_streams WHERE namespace GLOB ? AND last_updated < ?", MARKER + "*", time.time() - 3600):
            request("DELETE", address({"namespace": namespace, "id": "marker"}, ""))
        marker = {"namespace": MARKER + uuid.uuid4().hex, "id": "marker"}
        request("POST", address(marker, "/events"), {})
        try:
            (before,) = metrics("sketchlog_active_streams")
            deadline = time.monotonic() + 180 + int(os.environ["SKETCHLOG_MAX_STREAMS"]) / 5
            while file.payload(marker) is None:
                if unsaved := check_volume(asked):
                    return unsaved
                if time.monotonic() > deadline:
                    return {"unsaved": "it does not save its streams; see its log"}
                time.sleep(0.5)
            held, saved = min(before, *metrics("sketchlog_active_streams")), file.query("SELECT count(*) FROM sketchlog_streams")[0][0]
        finally:
            request("DELETE", address(marker, ""))
    return {"unsaved": f"it holds {held - 1} streams, and has saved only {saved - 1}; see its log"} if saved < held else check_volume(asked)


def rows(asked: Json) -> Json:
    after = asked["streams"][0]
    with closing(File()) as file:
        file.query("BEGIN")  # so that each row comes with its own origins
        if asked["durable"]:
            state = dict(file.query("SELECT name, value FROM operator_state"))
            if "untidy" in state or state["shards"] != asked["shards"]:  # a stream could be on two shards, or be missed on both
                raise ValueError("the number of shards is changing; try again once the cluster is Ready")
        page = file.query(
            "SELECT namespace, stream_id, CAST(payload AS BLOB) FROM sketchlog_streams"
            " WHERE (namespace, stream_id) > (?, ?) AND namespace NOT GLOB ? ORDER BY namespace, stream_id LIMIT 100",
            after["namespace"], after["id"], MARKER + "*",
        )
        streams = [{"namespace": row[0], "id": row[1], "parts": [base64.b64encode(row[2]).decode()]} for row in page]
        return {"streams": [stream | {"origins": sorted(file.origins(stream))} for stream in streams]}


def capacity(_: Json) -> Json:
    return {"active": metrics("sketchlog_active_streams")[0], "limit": int(os.environ["SKETCHLOG_MAX_STREAMS"])}


def compare(asked: Json) -> Json:
    if not asked["durable"] and not asked["spareMemory"]:
        return {"holds": [in_memory(stream) for stream in asked["streams"]]}
    with closing(File()) as file:
        if asked["durable"]:
            return {"holds": [on_disk(file, stream, asked) for stream in asked["streams"]]}
        return {"holds": ["same" if file.payload(stream) == row_of(stream) else in_memory(stream) for stream in asked["streams"]]}


def restore(asked: Json) -> Json:
    """Adds the streams whose events the server lacks, and says what it held before."""
    # A merge counts twice if repeated, so look again under a lock that other restores take too.
    with open("/tmp/sketchlog-restore.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if asked["durable"]:
            return restore_through_launcher(asked)
        return {"holds": [restore_through_server(stream, asked) for stream in asked["streams"]]}


def restore_through_launcher(asked: Json) -> Json:
    answer = compare(asked)
    ask_launcher("add_streams", streams=[
        {
            "namespace": stream["namespace"], "id": stream["id"], "payload": base64.b64encode(row_of(stream)).decode(),
            "origins": [asked["backup"], *stream.get("origins", [UNKNOWN])],
        }
        for stream, holds in zip(asked["streams"], answer["holds"], strict=True) if holds in ("nothing", "other")
    ])
    return answer


def restore_through_server(stream: Json, asked: Json) -> str:
    loads = ["sketchlog_active_streams", "sketchlog_stream_evictions_total"]
    loaded = metrics(*loads) if asked["spareMemory"] else None
    holds: str = compare(asked | {"streams": [stream]})["holds"][0]
    if holds == "nothing" and asked["spareMemory"]:
        with closing(File("rw")) as file:
            file.query("INSERT OR REPLACE INTO sketchlog_streams VALUES (?, ?, ?, 0)", stream["namespace"], stream["id"], row_of(stream))
        # The server serves such a row, unless a client has made the stream in this very moment.
        if metrics(*loads) == loaded or in_memory(stream) != "other":
            return holds
    if holds in ("nothing", "other"):
        request("POST", address(stream, "/merge"), {"state": state_of(stream)})
    return holds


OPERATIONS: dict[str, Callable[[Json], Json]] = {operation.__name__: operation for operation in (check_volume, await_save, rows, capacity, compare, restore)}

for line in sys.stdin:
    try:
        asked = json.loads(line)
        answer = OPERATIONS[asked["operation"]](asked)
    except Exception as error:  # the caller reports it, with the pod's name
        answer = {"error": str(error) or repr(error)}
    print(json.dumps(answer), flush=True)
