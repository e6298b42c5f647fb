"""Opens the file, and serves until SIGTERM."""

import asyncio
import os
import secrets
import signal
from contextlib import closing, suppress
from pathlib import Path
from typing import BinaryIO

from launcher import locks, settings
from launcher.bucket.freshness import SharedFolder
from launcher.earlier import rollback
from launcher.faults import Fault, exit_on_sigterm, stop
from launcher.settings import ClaimSettings, StoreSettings
from launcher.sqlite import file
from launcher.storage import wire
from launcher.store.door import Door
from launcher.store.keeper import Keeper
from launcher.store.ports import Ports
from launcher.store.volume import Volume

_KEY_BYTES = 32
# Room for the index of the log, and for the first tables.
_OPENING_BYTES = 1 << 20


def main() -> None:
    exit_on_sigterm(0)
    given = settings.for_store(os.environ)
    claim = given.claim
    path = claim.folder / file.NAME
    backup = None
    if given.shared_folder is not None:
        backup = SharedFolder(given.shared_folder)
        backup.doubt_file()
    try:
        lock = locks.hold(claim.folder / file.LOCK_NAME)
        volume = Volume(claim.folder)
        if not file.exists(path):
            _refuse_to_start_empty(path, lock, given)
            _take_in_earlier_files(path, claim)
        with volume.spending_reserve(_OPENING_BYTES):
            opened = _open(path, backup, claim)
            key = _key_in(lock)
    except (OSError, Fault) as error:
        stop("CannotSave", f"cannot open {path}: {error}")
    keeper = Keeper(opened, volume, backup)
    ports = Ports(keeper, Door(claim.identity, key))
    asyncio.run(_serve(opened, keeper, ports, given))


def _refuse_to_start_empty(path: Path, lock: BinaryIO, given: StoreSettings) -> None:
    if given.shared_folder is not None:  # a new file would replace the copy
        stop("DatabaseDamaged", f"{path} is gone; delete the pod, which then restores it from the bucket")
    if os.fstat(lock.fileno()).st_size > 0:  # the key comes only after the file
        stop("DatabaseDamaged", f"{path} is gone, though this volume has had one")
    file.refuse_new_file(given.claim)


def _take_in_earlier_files(path: Path, claim: ClaimSettings) -> None:
    from launcher.earlier.files import EarlierFiles  # only a first start needs it, and it loads libraries

    earlier = EarlierFiles.gather(claim)
    if earlier.exist():
        with file.staging(path) as staged, closing(file.File(staged)) as built:
            earlier.add_to(built, None)


def _open(path: Path, backup: SharedFolder | None, claim: ClaimSettings) -> file.File:
    opened = file.File(path, backup.doubt_file) if backup else file.File(path)
    opened.check_pages()
    rollback.check_file(opened, claim.folder, claim.earlier.may_be_lost)
    if backup is not None:
        with suppress(file.Full):
            if opened.state().get("cluster_uid", "") != claim.cluster_uid:
                opened.set_state("cluster_uid", claim.cluster_uid)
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


async def _serve(opened: file.File, keeper: Keeper, ports: Ports, given: StoreSettings) -> None:
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, _end, opened)
    await keeper.tend()
    await asyncio.start_server(ports.serve_calls, given.listen_host, given.claim.port, limit=wire.BUFFER_BYTES)
    await asyncio.start_server(ports.serve_probe, given.listen_host, given.probe_port)
    while True:
        await asyncio.sleep(1)
        await keeper.tend()


def _end(opened: file.File) -> None:
    """Ends at once, since servers send again what has no answer. Closing would delete two files that a full volume has no room to make again."""
    with suppress(Fault):
        opened.empty_log()
    os._exit(0)
