"""Looks at a claim while an earlier release's pod still uses it. The operator reads the termination message."""

import json
import shutil
from collections.abc import Mapping
from pathlib import Path

from launcher.earlier import claims
from launcher.faults import leave_message, stop
from launcher.store import file


def main(variables: Mapping[str, str]) -> None:
    folder = Path(variables["SKETCHLOG_DATA_FOLDER"])
    try:
        measurement = {
            "fileBytes": sum(path.stat().st_size for path in claims.files_in(folder)),
            "freeBytes": shutil.disk_usage(folder).free,
            "hasStoreFile": file.exists(folder / file.NAME),
        }
    except OSError as error:
        stop("EarlierRelease", f"its pod cannot measure the claim: {error}")
    leave_message(json.dumps(measurement))
