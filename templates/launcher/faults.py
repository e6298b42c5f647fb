"""What can go wrong: for one request, or so badly that the pod must stop."""

import contextlib
import os
import sys
from typing import NoReturn

TESTED_IMAGES = "spec.storage.durable is tested with SketchLog 1.2.4 and 1.2.5"


class Fault(Exception):
    """Ends a request with this status, and the message as its detail."""

    def __init__(self, message: str, status: int = 503) -> None:
        super().__init__(message)
        self.status = status


class Unwritable(Fault):
    """Nothing can be committed. The operator tells the two statuses apart in a failed readiness probe."""

    def __init__(self, cause: str, full: bool) -> None:
        super().__init__(f"cannot save to the volume: {cause}", 507 if full else 500)


class DamagedRow(Fault):
    def __init__(self, message: str) -> None:
        super().__init__(message, 500)


def stop(reason: str, message: str) -> NoReturn:
    """Ends the container. The operator puts the reason and the message in the cluster's status."""
    print(f"{reason}: {message}", file=sys.stderr, flush=True)
    with contextlib.suppress(OSError), open("/dev/termination-log", "r+") as log:  # only a container has it
        log.write(f"{reason}: {message}")
    os._exit(1)
