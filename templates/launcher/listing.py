"""The JSON that lists namespaces and streams, for the routes and for the commands."""

from datetime import UTC, datetime
from typing import Any

from launcher.storage.model import Listed, Namespace, namespace_and_id


def of_namespace(namespace: Namespace) -> dict[str, Any]:
    name, _ = namespace_and_id(namespace.name)
    return {"name": name, "streams": namespace.streams, "bytes": namespace.size_bytes}


def of_stream(stream: Listed) -> dict[str, Any]:
    _, stream_id = namespace_and_id(stream.name)
    last_write = datetime.fromtimestamp(stream.last_write, UTC)
    return {"id": stream_id, "total_events": stream.events, "last_write": f"{last_write:%Y-%m-%dT%H:%M:%SZ}"}
