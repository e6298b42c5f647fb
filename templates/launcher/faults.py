"""What can go wrong: for one request, or so badly that the container must stop."""

import asyncio
import contextlib
import os
import signal
import sys
import traceback
from collections.abc import Coroutine
from http import HTTPStatus
from typing import Any, NoReturn

TESTED_IMAGES = "the operator is tested with SketchLog 1.2.4 and 1.2.5"

# The one status that leaves open whether a write has counted. After any other failure it has not.
PERHAPS_COUNTED = HTTPStatus.GATEWAY_TIMEOUT


class Fault(Exception):
    """Ends a request with this status, and the message as its detail.

    Of a failed readiness probe the operator sees only the status, so there each has one meaning. The operator's observe/diagnose.go lists them.
    """

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


def stop(reason: str, message: str) -> NoReturn:
    """Ends the container. The operator puts the reason and the message in the cluster's status."""
    leave_message(f"{reason}: {message}")
    os._exit(1)


def exit_on_sigterm(status: int) -> None:
    """Process 1 has no default for it, and a program may wait long for a lock or a bucket."""
    signal.signal(signal.SIGTERM, lambda *_: os._exit(status))


def leave_message(message: str) -> None:
    """Once the container has ended, it is in the pod's status."""
    print(message, file=sys.stderr, flush=True)
    with contextlib.suppress(OSError), open("/dev/termination-log", "r+") as log:  # only a container has it
        log.write(message)


def keep_running(work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
    """Starts a task that the program cannot do without. If it fails, the container restarts."""

    async def run() -> None:
        try:
            await work
        except Exception as error:
            traceback.print_exc()
            stop("InternalError", repr(error))

    return asyncio.create_task(run())
