"""Opens the file, and serves until SIGTERM."""

import asyncio
import os
import secrets
import signal
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import BinaryIO

from launcher import locks
from launcher.bucket.freshness import SharedFolder
from launcher.earlier import rollback
from launcher.faults import Fault, stop
from launcher.storage import wire
from launcher.store import file
from launcher.store.door import Door
from launcher.store.keeper import Keeper
from launcher.store.ports import Ports
from launcher.store.volume import Volume

_KEY_BYTES = 32
# Room for the index of the log, and for the first tables.
_OPENING_BYTES = 1 << 20


def main(variables: Mapping[str, str]) -> None:
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))  # process 1 has no default, and this may wait long for the lock
    folder = Path(variables["SKETCHLOG_DATA_FOLDER"])
    backup = SharedFolder(Path(variables["SKETCHLOG_BACKUP_FOLDER"])) if "SKETCHLOG_BACKUP_FOLDER" in variables else None
    if backup is not None:
        backup.doubt_file()
    try:
        lock = locks.hold(folder / file.LOCK_NAME)
        volume = Volume(folder)
        if not file.exists(folder / file.NAME):
            _refuse_to_start_empty(folder / file.NAME, lock, variables)
            _take_in_earlier_files(folder / file.NAME, variables)
        with volume.spending_reserve(_OPENING_BYTES):
            opened = _open(folder / file.NAME, backup, variables)
            key = _key_in(lock)
    except (OSError, Fault) as error:
        stop("CannotSave", f"cannot open {folder / file.NAME}: {error}")
    keeper = Keeper(opened, volume, backup)
    ports = Ports(keeper, Door(variables["SKETCHLOG_CLUSTER"], variables.get("SKETCHLOG_TOKEN_FILE", ""), key))
    asyncio.run(_serve(opened, keeper, ports, int(variables["SKETCHLOG_LISTEN_PORT"]), int(variables["SKETCHLOG_PROBE_PORT"])))


def _refuse_to_start_empty(path: Path, lock: BinaryIO, variables: Mapping[str, str]) -> None:
    if "SKETCHLOG_BACKUP_FOLDER" in variables:  # a new file would replace the copy
        stop("DatabaseDamaged", f"{path} is gone; delete the pod, which then restores it from the bucket")
    if os.fstat(lock.fileno()).st_size > 0:  # the key comes only after the file
        stop("DatabaseDamaged", f"{path} is gone, though this volume has had one")
    file.refuse_new_file(variables)


def _take_in_earlier_files(path: Path, variables: Mapping[str, str]) -> None:
    from launcher.earlier.files import EarlierFiles  # only a first start needs it, and it loads libraries

    earlier = EarlierFiles(variables)
    if earlier.exist():
        with file.staging(path) as staged, closing(file.File(staged)) as built:
            earlier.add_to(built, None)


def _open(path: Path, backup: SharedFolder | None, variables: Mapping[str, str]) -> file.File:
    opened = file.File(path, backup.doubt_file) if backup else file.File(path)
    opened.check_pages()
    rollback.check_file(opened, path.parent, variables)
    if backup is not None:
        cluster_uid = variables.get("SKETCHLOG_CLUSTER_UID", "")
        with suppress(file.Full):
            if opened.state().get("cluster_uid", "") != cluster_uid:
                opened.set_state("cluster_uid", cluster_uid)
        backup.vouch_for_file()
    return opened


def _key_in(lock: BinaryIO) -> bytes:
    """The key of the door's tickets outlasts a restart, and stays out of the bucket."""
    lock.seek(0)
    key = lock.read()
    if len(key) < _KEY_BYTES:
        key = secrets.token_bytes(_KEY_BYTES)
        lock.truncate(0)
        lock.write(key)
    return key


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
