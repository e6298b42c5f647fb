"""Lists streams with their percentiles, for the command streams."""

from typing import Any

from launcher import entries, listing
from launcher.ask import export
from launcher.storage.model import Span, namespace_and_id, span_of

_PAGE = 100


async def page(source: export.Source, namespace: str | None, prefix: str, after: str) -> dict[str, Any]:
    """Returns the answer to the operation streams. With no namespace, it goes through all."""
    span = Span() if namespace is None else span_of(namespace, prefix)
    found = await source.page(span.after(bytes.fromhex(after)), _PAGE)
    streams = []
    for listed, stored in zip(found, await export.fetch(source, [listed.name for listed in found]), strict=True):
        if stored is not None:  # or it has just been deleted
            streams.append({"namespace": namespace_and_id(listed.name)[0]} | listing.of_stream(listed) | _figures_of(stored.entries))
    return {"streams": streams, "next": found[-1].name.hex() if len(found) == _PAGE else ""}


def _figures_of(stored: list[bytes]) -> dict[str, Any]:
    try:
        sketch: Any = entries.replay(stored)
    except entries.Damaged as cause:
        return {"damage": str(cause)}
    return {"total_events": sketch.total_events, "p50": sketch.p50(), "p90": sketch.percentile(0.9), "p99": sketch.p99()}
