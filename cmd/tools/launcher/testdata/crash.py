"""Becomes sitecustomize.py. It ends the server, as SIGKILL would, once a method of Shard has returned.

The method is named in the file CRASH_FILE, which is then deleted, so that the next start gets past it.
"""

import inspect
import os
import sys
from collections.abc import Callable
from typing import Any


def crash_if_asked(name: str) -> None:
    path = os.environ["CRASH_FILE"]
    if os.path.exists(path) and open(path).read() == name:
        os.remove(path)
        os._exit(9)


def watched(method: Callable[..., Any]) -> Callable[..., Any]:
    def plain(*args: Any, **named: Any) -> None:
        method(*args, **named)
        crash_if_asked(method.__name__)

    async def waiting(*args: Any, **named: Any) -> Any:
        result = await method(*args, **named)
        crash_if_asked(method.__name__)
        return result

    wrapper = waiting if inspect.iscoroutinefunction(method) else plain
    wrapper.__name__ = method.__name__
    return wrapper


if sys.orig_argv[-1].endswith("launch.py"):
    sys.path.insert(0, os.path.dirname(sys.orig_argv[-1]))
    from shard import Shard

    for step in ("begin", "take_rows", "copy", "freeze", "await_upload", "decide", "_settle", "_tidy"):
        setattr(Shard, step, watched(getattr(Shard, step)))
