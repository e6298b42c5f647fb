"""Uploads until SIGTERM, and then once more."""

import os
import signal

from launcher import settings
from launcher.backup.replicator import Replicator


def main() -> None:
    replicator = Replicator(settings.for_backup(os.environ))
    signal.signal(signal.SIGTERM, replicator.stop)
    replicator.run()
