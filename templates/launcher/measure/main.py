"""Leaves the measurement as the termination message, which the operator reads."""

import json
import os
import shutil

from launcher import settings
from launcher.earlier import claims
from launcher.faults import leave_message, stop
from launcher.sqlite import file


def main() -> None:
    folder = settings.data_folder(os.environ)
    try:
        measurement = {
            "fileBytes": sum(path.stat().st_size for path in claims.files_in(folder)),
            "freeBytes": shutil.disk_usage(folder).free,
            "hasStoreFile": file.exists(folder / file.NAME),
        }
    except OSError as error:
        stop("EarlierRelease", f"its pod cannot measure the claim: {error}")
    leave_message(json.dumps(measurement))
