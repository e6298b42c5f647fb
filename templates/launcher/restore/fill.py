"""What has filled the claim. The operator puts it in the status and in an Event, so every later start repeats it."""

import json
import time
from contextlib import suppress
from typing import NamedTuple

from launcher.faults import leave_message
from launcher.settings import ClaimSettings
from launcher.times import in_words

_NAME = "last-fill.json"


class Fill(NamedTuple):
    """The fields of status.lastFill."""

    reason: str
    message: str
    # It is "" unless spec.restoreFrom was the source.
    source: str = ""


def empty(url: str) -> Fill:
    return _now("StartedEmpty", f"started with no streams, since there was no copy at {url}")


def taken_in() -> Fill:
    return _now("TookIn", "took in the streams of an earlier release")


def restored(url: str, last_write: int) -> Fill:
    extent = f"the events up to {in_words(last_write)}, and none that came later" if last_write else "no events"
    return _now("Restored", f"was restored from {url}, which had {extent}")


def save(fill: Fill, claim: ClaimSettings) -> None:
    (claim.folder / _NAME).write_text(json.dumps({"cluster_uid": claim.cluster_uid, "fill": fill._asdict()}))


def report(claim: ClaimSettings) -> None:
    """A claim can outlast its cluster. What filled it then is no news about this one."""
    with suppress(FileNotFoundError, ValueError):
        saved = json.loads((claim.folder / _NAME).read_text())
        if saved["cluster_uid"] == claim.cluster_uid:
            leave_message(json.dumps(saved["fill"]))


def _now(reason: str, what: str) -> Fill:
    return Fill(reason, f"at {in_words(time.time())} the store {what}")
