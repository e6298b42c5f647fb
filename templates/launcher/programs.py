"""Starts one of the programs: python launcher.pyz PROGRAM. Each has the folder of its name."""

import importlib
import sys

from launcher.faults import TESTED_IMAGES, stop

PROGRAMS = ("server", "store", "restore", "backup", "measure", "hand-over", "ask")


def main() -> None:
    if len(sys.argv) != 2 or sys.argv[1] not in PROGRAMS:
        sys.exit("give one argument: " + ", ".join(PROGRAMS))
    folder = sys.argv[1].replace("-", "_")
    try:
        program = importlib.import_module(f"launcher.{folder}.main")
    except ImportError as error:
        stop("UnsupportedImage", f"this image lacks a library that comes with the server: {error}; {TESTED_IMAGES}")
    program.main()
