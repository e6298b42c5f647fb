"""Prepares the claim, tells the store how fresh its copy is, and the operator what has filled the claim."""

import os

from launcher import settings
from launcher.bucket.freshness import Freshness, SharedFolder
from launcher.bucket.litestream import Problem
from launcher.faults import Fault, exit_on_sigterm, stop
from launcher.restore import fill
from launcher.restore.restorer import Restorer


def main() -> None:
    exit_on_sigterm(1)
    given = settings.for_restore(os.environ)
    shared = SharedFolder(given.bucket.shared_folder)
    try:
        shared.doubt_file()
        receipt = Restorer(given).prepare_claim()
        shared.set_freshness(Freshness(receipt.through, receipt.proven))
        fill.report(given.claim)
    except Problem as problem:
        stop(problem.reason, str(problem))
    except (OSError, Fault) as error:
        stop("CannotSave", f"cannot write to the volume: {error}")
