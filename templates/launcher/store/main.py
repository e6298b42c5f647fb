"""Opens the file, and serves until SIGTERM."""

import asyncio
import os
import secrets
import signal
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from launcher import locks
from launcher.bucket.freshness import SharedFolder
from launcher.faults import Fault, stop
from launcher.storage import wire
from launcher.store import file
from launcher.store.door import Door
from launcher.store.keeper import Keeper
from launcher.store.ports import Ports
from launcher.store.volume import Volume


def main(variables: Mapping[str, str]) -> None:
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))  # process 1 has no default, and this may wait long for the lock
    folder = Path(variables["SKETCHLOG_DATA_FOLDER"])
    backup = SharedFolder(Path(variables["SKETCHLOG_BACKUP_FOLDER"])) if "SKETCHLOG_BACKUP_FOLDER" in variables else None
    if backup is not None:
        backup.doubt_file()
    file.refuse_earlier_release(folder)
    try:
        lock = locks.hold(folder / file.LOCK_NAME)
        door = Door(variables["SKETCHLOG_CLUSTER"], variables.get("SKETCHLOG_TOKEN_FILE", ""), _key_in(lock))
        volume = Volume(folder)
        with volume.spending_reserve():
            opened = _open(folder / file.NAME, backup, variables.get("SKETCHLOG_CLUSTER_UID", ""))
    except (OSError, Fault) as error:
        stop("CannotSave", f"cannot open {folder / file.NAME}: {error}")
    keeper = Keeper(opened, volume, backup)
    asyncio.run(_serve(opened, keeper, Ports(keeper, door), int(variables["SKETCHLOG_LISTEN_PORT"]), int(variables["SKETCHLOG_PROBE_PORT"])))


def _key_in(lock: BinaryIO) -> bytes:
    """The key of the door's tickets outlasts a restart, and stays out of the bucket."""
    lock.seek(0)
    key = lock.read()
    if len(key) < 32:
        key = secrets.token_bytes(32)
        lock.truncate(0)
        with suppress(OSError):  # a full volume must not keep the store from starting
            lock.write(key)
    return key


def _open(path: Path, backup: SharedFolder | None, cluster_uid: str) -> file.File:
    if backup is None:
        return file.File(path)
    if not path.exists() or path.stat().st_size == 0:  # a new file would replace the copy
        stop("DatabaseDamaged", f"{path} is gone; delete the pod, which then restores it from the bucket")
    opened = file.File(path, on_damage=backup.doubt_file)
    with suppress(file.Full):
        if opened.state().get("cluster_uid", "") != cluster_uid:
            opened.set_state("cluster_uid", cluster_uid)
    backup.vouch_for_file()
    return opened


async def _serve(opened: file.File, keeper: Keeper, ports: Ports, call_port: int, probe_port: int) -> None:
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, _end, opened)
    await keeper.tend()
    await asyncio.start_server(ports.serve_calls, None, call_port, limit=wire.BUFFER_BYTES)
    await asyncio.start_server(ports.serve_probe, None, probe_port)
    while True:
        await asyncio.sleep(1)
        await keeper.tend()


def _end(opened: file.File) -> None:
    """Ends at once, since servers send again what has no answer. Closing would delete two files that a full volume has no room to make again."""
    with suppress(Fault):
        opened.empty_log()
    os._exit(0)
