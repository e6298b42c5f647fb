"""Runs before the server. It fills an empty claim from the bucket, and refuses a claim that is older than its copy."""

import contextlib
import os
import shutil
import sqlite3
from datetime import UTC, datetime
from typing import Any

import bucket
import layout
from bucket import OWN, Problem
from database import CLUSTER_UID, Database
from faults import Unwritable, stop
from freshness import Freshness, vouch_for_file
from layout import ORDINAL, PATH
from receipt import Receipt

STAGING = os.path.join(os.path.dirname(PATH), "restoring")
STAGED = os.path.join(STAGING, "sketchlog.db")
PATIENCE = 30

# From spec.restoreFrom.
SOURCE, TIME = os.environ.get("SKETCHLOG_RESTORE_URL", ""), os.environ.get("SKETCHLOG_RESTORE_TIME", "")
SOURCE_NAME = f"{SOURCE} {TIME}".strip()


def main() -> None:
    layout.check_ordinal()
    vouch_for_file(False)
    if os.path.exists(PATH) and os.path.getsize(PATH) > 0:
        refuse_old_claim()
    else:
        fill_claim()
    Freshness(through=Receipt.read().through).write()


def refuse_old_claim() -> None:
    """Whatever this lets pass, replicate.py checks again before it writes to the bucket."""
    if not (receipt := Receipt.read()).transaction:  # the backup is new, and a running cluster must not stop for it
        return
    try:
        newest = bucket.position(OWN, patience=3, level="0").newest
    except Problem:  # a server that has its data must start without the bucket too
        return
    receipt.check(newest)


def fill_claim() -> None:
    receipt = Receipt(transaction=bucket.position(OWN, PATIENCE).newest)
    started, state = datetime.now(UTC).timestamp(), download(OWN) if receipt.transaction else None
    notes = {"cluster_uid": CLUSTER_UID}
    if state is not None and prefers_own_copy(state) and not is_abandoned(state):
        layout.check_owner(state, f"the copy at {OWN}")
        receipt.through = started
    elif is_being_added():  # it gets its streams from the other shards
        empty_staging()
    elif SOURCE:
        download_source()
        notes["restored_from"] = SOURCE_NAME
    else:
        refuse_other_number(bucket.CLUSTER)
        empty_staging()
        print(f"there is no copy at {OWN}, so this server starts with no streams")

    database = Database(STAGED)
    with database.transaction():
        database.set_state(**notes)
    database.close()
    receipt.write()
    for suffix in ("-wal", "-shm", "-journal"):  # those of an earlier file would damage this one
        with contextlib.suppress(FileNotFoundError):
            os.remove(PATH + suffix)
    os.rename(STAGED, PATH)
    shutil.rmtree(STAGING)


def prefers_own_copy(own_copy: dict[str, Any]) -> bool:
    """restoreFrom is for a new cluster, and counts once. After that, the cluster's own copy is the newer one."""
    return not SOURCE or own_copy.get("cluster_uid") == CLUSTER_UID or own_copy.get("restored_from") == SOURCE_NAME


def is_abandoned(own_copy: dict[str, Any]) -> bool:
    """A shard that is being added may find a copy from an earlier time with more shards. Shard 0's copy says whether it still counts."""
    if layout.SHARD < min(layout.NUMBERS) or "move" in own_copy or layout.SHARD >= own_copy["shards"]:
        return False
    first = download(f"{bucket.CLUSTER}/0")
    if first is not None and layout.SHARD >= layout.number_in(first):
        return True
    download(OWN)  # again, since shard 0's has taken its place
    return False


def is_being_added() -> bool:
    if layout.SHARD < min(layout.NUMBERS):
        return False
    if not SOURCE:
        return True
    # The number may have been raised to that of the source, which then has streams for this shard.
    if (first := download(f"{bucket.CLUSTER}/0")) is None or not prefers_own_copy(first):
        first = download(f"{SOURCE}/0", TIME)
    return first is not None and layout.SHARD >= layout.number_in(first)


def download_source() -> None:
    url = f"{SOURCE}/{ORDINAL}"
    if TIME and datetime.fromisoformat(TIME) > datetime.now(UTC):
        raise Problem("BackupMissing", f"spec.restoreFrom.time is {TIME}, which has not come yet")
    if (state := download(url, TIME)) is None:
        refuse_other_number(SOURCE, TIME)
        raise Problem("BackupMissing", f"spec.restoreFrom names {url}, where there is no copy" + (f" from before {TIME}" if TIME else ""))
    layout.check_owner(state, f"the copy at {url}")


def refuse_other_number(cluster: str, time: str = "") -> None:
    """A shard with no copy may be one too many. Shard 0's copy says how many there were."""
    if ORDINAL > 0 and (state := download(f"{cluster}/0", time)) is not None:
        layout.check_number(state, f"the copy at {cluster}/0")


def download(url: str, time: str = "") -> dict[str, Any] | None:
    """Puts a copy at STAGED, and returns its operator_state. Returns None if there is no copy, or none that old."""
    if not (newest := bucket.position(url, PATIENCE).newest):
        return None
    empty_staging()
    # Naming the transaction makes a gap in the copy an error, where Litestream might stop short of it.
    until = ["-timestamp", time, "-if-replica-exists"] if time else ["-txid", f"{newest:016x}"]
    bucket.run("restore", url, "-integrity-check", "quick", "-o", STAGED, *until, patience=6 * 3600)
    if not os.path.exists(STAGED):
        return None
    print(f"fetched {url}, as it was at {time or 'its last upload'}")
    try:
        with contextlib.closing(sqlite3.connect(STAGED)) as copy:
            return dict(copy.execute("SELECT name, value FROM operator_state"))
    except sqlite3.DatabaseError as error:
        raise bucket.problem_with(url, str(error)) from error


def empty_staging() -> None:
    shutil.rmtree(STAGING, ignore_errors=True)
    os.mkdir(STAGING)


try:
    main()
except Problem as problem:
    stop(problem.reason, str(problem))
except (OSError, Unwritable) as error:
    stop("CannotSave", f"cannot write to the volume: {error}")
