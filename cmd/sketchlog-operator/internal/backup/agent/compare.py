"""Says how a server's copy of a stream compares with a backup's. agent.go lists the answers."""

import base64
import json
import zlib
from collections.abc import Iterator

from server import File, Json, address, request

UNKNOWN = "unknown"  # the origin of events that came while the makers' server had the file


def state_of(stream: Json) -> Json:
    states: list[Json] = [json.loads(zlib.decompress(base64.b64decode(part))) for part in stream["parts"]]
    if len(states) == 1:
        return states[0]
    from sketchlog import StreamLog

    # One write for all the parts, so that a stream is never half restored.
    whole = StreamLog.from_dict(states[0])
    for state in states[1:]:
        whole.merge(StreamLog.from_dict(state))
    merged: Json = json.loads(json.dumps(whole.to_dict()))
    return merged


def row_of(stream: Json) -> bytes:
    """The stream as a row. A mesh marks its states as deterministic, which would make any other server slow."""
    payload = base64.b64decode(stream["parts"][0])
    if len(stream["parts"]) == 1 and b"true" not in zlib.decompress(payload):  # that is a state's only boolean
        return payload
    return zlib.compress(json.dumps(state_of(stream) | {"deterministic": False}).encode())


def counters(state: Json, buckets_of: Json) -> Iterator[int]:
    """Every number in a state that an event can only raise. A WebSocket sends them as strings."""
    yield int(state["total"])
    yield int(state["latency"]["zero_count"])
    for sign in ("positive", "negative"):
        yield from (int(state["latency"][sign].get(bucket, 0)) for bucket in buckets_of["latency"][sign])
    yield from state["uniques"]["registers"]
    for row in state["events"]["table"]:
        yield from map(int, row)


def by_counts(live: Json, stream: Json) -> str:
    saved = state_of(stream)
    pairs = list(zip(counters(live, saved), counters(saved, saved), strict=True))
    if any(have < want for have, want in pairs):
        return "other"
    return "same" if all(have == want for have, want in pairs) else "more"


def in_memory(stream: Json) -> str:
    """For the makers' server, whose file lags behind it."""
    # This route sees only the server's own share, and not its copies of a mesh peer's.
    if request("GET", address(stream, "/events") + "&name=any") is None:
        return "nothing"
    return by_counts(json.loads(request("WEBSOCKET", address(stream, "/ws")) or ""), stream)


def on_disk(file: File, stream: Json, asked: Json) -> str:
    """For a durable server. Its origins say whether a stream has the backup's events, where counts could only suggest it."""
    payload, known = file.payload(stream), file.origins(stream)
    if payload is None:
        return "nothing"
    try:
        live = json.loads(zlib.decompress(payload))
    except (zlib.error, ValueError):
        return "damaged"
    if asked["backup"] in known:  # this very file has been restored into it
        return "same"

    theirs = set(stream.get("origins", []))
    if not known.isdisjoint(theirs - {UNKNOWN}):
        # They began as one stream. If ours was filled from another backup, each may since have had events of its own.
        may_have_parted = any(origin.startswith("backup:") for origin in known - theirs)
        return {"other": "part", "same": "same", "more": "more" if may_have_parted else "same"}[by_counts(live, stream)]

    # An older release's backup has no origins, even if it is of this very stream.
    born = [int(origin.split(":")[1]) for origin in known if origin.startswith("stream:")]
    may_be_own = not theirs and any(time <= asked["ownUntil"] for time in born)
    return by_counts(live, stream) if not known or UNKNOWN in known or may_be_own else "other"
