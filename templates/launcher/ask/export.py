"""Reads streams in the form that a backup file has, from a cluster's storage or from a fetched copy."""

import base64
from typing import Any, Protocol

from launcher import entries
from launcher.ask.holdings import Saved
from launcher.storage.model import Exported, Listed, Span, namespace_and_id

_PAGE = 100
# Streams that are fetched at once. Each may have a quarter of a MiB of entries.
_CHUNK = 20


class Source(Protocol):
    async def page(self, span: Span, limit: int) -> list[Listed]: ...
    async def export(self, names: list[bytes]) -> list[Exported | None]: ...


async def page(source: Source, after: str) -> dict[str, Any]:
    """Returns the answer to the operation export."""
    found, following = await fetch_page(source, Span(), after)
    answer: dict[str, Any] = {"streams": [], "damaged": [], "next": following}
    for listed, stored in found:
        namespace, stream_id = namespace_and_id(listed.name)
        try:
            part = base64.b64encode(entries.compressed_state(stored.entries)).decode()
            answer["streams"].append(Saved(namespace=namespace, id=stream_id, parts=[part], origins=stored.origins))
        except entries.Damaged as cause:
            answer["damaged"].append({"namespace": namespace, "id": stream_id, "cause": str(cause)})
    return answer


async def fetch_page(source: Source, span: Span, after: str) -> tuple[list[tuple[Listed, Exported]], str]:
    """Returns the streams, but for any that has just been deleted, and the next page's after, or ""."""
    listed = await source.page(span.after(bytes.fromhex(after)), _PAGE)
    fetched = await fetch(source, [stream.name for stream in listed])
    found = [(stream, stored) for stream, stored in zip(listed, fetched, strict=True) if stored is not None]
    return found, listed[-1].name.hex() if len(listed) == _PAGE else ""


async def fetch(source: Source, names: list[bytes]) -> list[Exported | None]:
    found = []
    for start in range(0, len(names), _CHUNK):
        found += await source.export(names[start : start + _CHUNK])
    return found
