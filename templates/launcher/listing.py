"""The JSON that lists namespaces and streams, for the routes and for the commands."""

from typing import Any

from launcher.storage.model import Listed, Namespace, namespace_and_id
from launcher.times import in_words


def of_namespace(namespace: Namespace) -> dict[str, Any]:
    name, _ = namespace_and_id(namespace.name)
    return {"name": name, "streams": namespace.streams, "bytes": namespace.size_bytes}


def of_stream(stream: Listed) -> dict[str, Any]:
    _, stream_id = namespace_and_id(stream.name)
    return {"id": stream_id, "total_events": stream.events, "last_write": in_words(stream.last_write)}
