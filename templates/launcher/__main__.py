"""Starts one of the programs: python launcher.pyz PROGRAM."""

import importlib
import os
import sys

from launcher.faults import TESTED_IMAGES, stop

PROGRAMS = {
    "server": "launcher.server.main",
    "store": "launcher.store.main",
    "restore": "launcher.bucket.restore",
    "backup": "launcher.bucket.replicate",
    "measure": "launcher.earlier.measure",
    "hand-over": "launcher.earlier.claims",
    "ask": "launcher.ask.main",
}

if len(sys.argv) != 2 or sys.argv[1] not in PROGRAMS:
    sys.exit("give one argument: " + ", ".join(PROGRAMS))
try:
    program = importlib.import_module(PROGRAMS[sys.argv[1]])
except ImportError as error:
    stop("UnsupportedImage", f"this image lacks a library that comes with the server: {error}; {TESTED_IMAGES}")
program.main(os.environ)
