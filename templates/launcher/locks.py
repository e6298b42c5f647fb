"""Keeps two pods from using one volume's files at once, as they would while one replaces the other."""

import fcntl
import sys
from pathlib import Path
from typing import BinaryIO


def hold(path: Path) -> BinaryIO:
    """Waits for the lock, which lasts until the file is closed or the process ends, however it ends."""
    file = path.open("a+b", buffering=0)
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        print(f"waiting for another pod to let go of {path}", file=sys.stderr, flush=True)
        fcntl.flock(file, fcntl.LOCK_EX)
    return file
