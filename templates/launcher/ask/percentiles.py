"""Lists streams with their percentiles, for the command streams."""

from typing import Any

from launcher import entries, listing
from launcher.ask import export
from launcher.storage.model import Span, namespace_and_id, span_of


async def page(source: export.Source, namespace: str | None, prefix: str, after: str) -> dict[str, Any]:
    """Returns the answer to the operation streams. With no namespace, it goes through all."""
    span = Span() if namespace is None else span_of(namespace, prefix)
    found, following = await export.fetch_page(source, span, after)
    streams = [{"namespace": namespace_and_id(listed.name)[0]} | listing.of_stream(listed) | _figures_of(stored.entries) for listed, stored in found]
    return {"streams": streams, "next": following}


def _figures_of(stored: list[bytes]) -> dict[str, Any]:
    """The count is the listing's, so under writes it is a moment older than these."""
    try:
        sketch = entries.latency_sketch(stored)
    except entries.Damaged as cause:
        return {"damage": str(cause)}
    return {"p50": sketch.p50(), "p90": sketch.percentile(0.9), "p99": sketch.p99()}
