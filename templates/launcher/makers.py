"""Every name of the makers' server that the launcher relies on. No other file imports the server."""

import functools
import importlib
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from typing import Any

from faults import TESTED_IMAGES, stop
from layout import Key
from starlette.middleware import Middleware
from starlette.types import ASGIApp

State = dict[str, Any]  # what the route merge takes
Stream = Any  # a ThreadSafeStreamLog

NEEDED = {
    "sketchlog.server": [
        "app.router.lifespan_context",
        "app.user_middleware",
        "storage_backend",
        "registry.storage",
        "registry.max_streams",
        "registry.get",
        "registry.get_or_create",
        "registry.delete",
        "PEERS",
        "REGISTRY",
    ],
    "sketchlog.concurrent": ["ThreadSafeStreamLog.from_dict", "ThreadSafeStreamLog.to_dict", "ThreadSafeStreamLog.merge"],
}


def require(module_name: str) -> Any:
    """Imports a module of the server, and stops the pod unless it has all that is needed."""
    try:
        module = importlib.import_module(module_name)
    except ImportError as error:
        stop("UnsupportedImage", f"this image cannot import {module_name}: {error}; {TESTED_IMAGES}")
    for name in NEEDED[module_name]:
        try:
            functools.reduce(getattr, name.split("."), module)
        except AttributeError:
            stop("UnsupportedImage", f"this image's server has no {module_name}.{name}; {TESTED_IMAGES}")
    return module


class Server:
    def __init__(self) -> None:
        self._module = require("sketchlog.server")
        self._stream_type = require("sketchlog.concurrent").ThreadSafeStreamLog
        if self._module.PEERS or self._module.storage_backend:
            stop("UnsupportedImage", "a variable gives the server a mesh or other storage, which spec.storage.durable cannot be combined with")
        self._registry = self._module.registry
        self._lifespan = self._module.app.router.lifespan_context
        self.max_streams: int = self._registry.max_streams
        self.app: ASGIApp = self._module.app
        self.metrics: Any = self._module.REGISTRY

    def use_storage(self, storage: Any, admit: Callable[[Key], Awaitable[bool]]) -> None:
        """storage has the methods of the server's StorageBackend, and also will_change. admit is asked before a handler gets a stream."""
        self._module.storage_backend = self._registry.storage = storage
        get, get_or_create = self._registry.get, self._registry.get_or_create

        # A DELETE calls this too, and deletes the stream before anything else can run.
        async def reading(namespace: str, stream_id: str) -> Stream | None:
            return await get(namespace, stream_id) if await admit((namespace, stream_id)) else None

        # Only handlers that change a stream call this, and they change it before their next await.
        async def changing(namespace: str, stream_id: str) -> Stream:
            await admit((namespace, stream_id))
            stream = await get_or_create(namespace, stream_id)
            storage.will_change((namespace, stream_id), stream)
            return stream

        self._registry.get, self._registry.get_or_create = reading, changing

    def wrap_handlers(self, wrap: Callable[[ASGIApp], ASGIApp]) -> None:
        """Puts a middleware inside the server's own, so that those check the token first, and count our answers."""
        self._module.app.user_middleware.append(Middleware(lambda app: wrap(app)))

    def running(self) -> AbstractAsyncContextManager[None]:
        running: AbstractAsyncContextManager[None] = self._lifespan(self._module.app)
        return running

    def expose_with(self, lifespan: Callable[[Any], AbstractAsyncContextManager[None]]) -> str:
        """Replaces the app's lifespan, and returns the name by which uvicorn finds the app."""
        self._module.app.router.lifespan_context = lifespan
        return "sketchlog.server:app"

    async def forget(self, key: Key) -> None:
        """Takes a stream out of memory, so that its next use loads it from the disk."""
        await self._registry.delete(*key, delete_storage=False)

    def stream_from(self, state: State) -> Stream:
        return self._stream_type.from_dict(state)
