"""Every name of the makers' package that the launcher relies on. No other file imports that package."""

import functools
import importlib
from typing import Any

from launcher.faults import TESTED_IMAGES, stop

State = dict[str, Any]  # a sketch as the route merge takes it
Sketch = Any  # a StreamLog, or a ThreadSafeStreamLog around one

_SKETCH_METHODS = ["from_dict", "to_dict", "merge", "add_batch", "add_unique", "add_event"]
_NEEDED = {
    "sketchlog": [f"{kind}.{method}" for kind in ("StreamLog", "ThreadSafeStreamLog") for method in _SKETCH_METHODS],
    "sketchlog.server": [
        "app.router.lifespan_context",
        "app.user_middleware",
        "app.add_api_route",
        "logger",
        "EventBatch.model_fields",
        # For the shortcut.
        "app.routes",
        "ingest_events",
        "EventBatch.model_validate",
        "MAX_REQUEST_BYTES",
        # Replaced by ours.
        "registry.get",
        "registry.get_or_create",
        "registry.delete",
        "require_auth",
        "observe_requests",
        # Must be empty.
        "storage_backend",
        "PEERS",
        "ADVERTISED_ADDRESS",
        # Prometheus series.
        "REGISTRY",
        "HTTP_REQUESTS_TOTAL",
        "HTTP_REQUEST_DURATION",
        "EVENTS_INGESTED_TOTAL",
        "ACTIVE_STREAMS",
        "STREAM_EVICTIONS_TOTAL",
    ],
}


@functools.cache
def library() -> Any:
    """Returns the module with the sketches."""
    return _require("sketchlog")


@functools.cache
def server() -> Any:
    """Returns the module with the HTTP server, which reads its variables as it is imported."""
    return _require("sketchlog.server")


def _require(module_name: str) -> Any:
    try:
        module = importlib.import_module(module_name)
    except ImportError as error:
        stop("UnsupportedImage", f"this image cannot import {module_name}: {error}; {TESTED_IMAGES}")
    for name in _NEEDED[module_name]:
        try:
            functools.reduce(getattr, name.split("."), module)
        except AttributeError:
            stop("UnsupportedImage", f"this image has no {module_name}.{name}; {TESTED_IMAGES}")
    return module
