"""Lets the auditor's thread wait for an upload."""

import threading
import time


class Rounds:
    """A round uploads whatever has changed. Times are those of time.monotonic."""

    def __init__(self) -> None:
        self._finishing = threading.Condition()
        self._asked = 0.0
        self._started = 0.0
        self._transaction = 0

    def await_next(self) -> int:
        """Returns a transaction in the bucket that has all that was committed before the call. It waits out an outage."""
        with self._finishing:
            self._asked = time.monotonic()
            self._finishing.wait_for(lambda: not self.is_awaited())
            return self._transaction

    def is_awaited(self) -> bool:
        return self._asked > self._started

    def finish(self, started: float, transaction: int) -> None:
        with self._finishing:
            self._started = started
            self._transaction = transaction
            self._finishing.notify_all()
