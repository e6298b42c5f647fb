"""Uploads until SIGTERM, and then once more."""

import os
import signal
import threading
import traceback

from launcher import settings
from launcher.backup.replicator import Replicator
from launcher.faults import stop


def main() -> None:
    replicator = Replicator(settings.for_backup(os.environ))
    signal.signal(signal.SIGTERM, replicator.stop)
    threading.excepthook = _restart
    threading.Thread(target=replicator.auditor.run, daemon=True).start()
    replicator.run()


def _restart(failure: threading.ExceptHookArgs) -> None:
    """Without its auditor, the sidecar would vouch for the copy for ever."""
    traceback.print_exception(failure.exc_value)
    stop("InternalError", repr(failure.exc_value))
