"""The operations on the cluster as it once was. They read the bucket, and never the store."""

import shutil
from contextlib import ExitStack, closing
from typing import Any

from launcher import locks
from launcher.ask import export
from launcher.ask.operations import UNKNOWN_REQUEST, Failure
from launcher.bucket import copies
from launcher.bucket.litestream import Litestream
from launcher.settings import BucketSettings
from launcher.sqlite import file
from launcher.storage.tables import Tables


class Past:
    def __init__(self, settings: BucketSettings) -> None:
        self._litestream = Litestream(settings)
        self._url = copies.copy_of(settings.url)
        self._tables: Tables | None = None
        self._cleanup = ExitStack()

    async def perform(self, request: dict[str, Any]) -> dict[str, Any]:
        match request:
            case {"operation": "fetch", "at": until} if self._tables is None:
                return {"lastWrite": self._fetch(until)}
            case {"operation": "export"} if self._tables is not None:
                return await export.page(self._tables, request.get("after", ""))
        raise Failure(UNKNOWN_REQUEST)

    def close(self) -> None:
        self._cleanup.close()

    def _fetch(self, until: str) -> int:
        """One at a time, and always in one place, so that scratch space never holds more than one."""
        self._cleanup.enter_context(locks.hold(self._litestream.folder / "past.lock"))
        folder = self._litestream.folder / "past"
        folder.mkdir(exist_ok=True)
        self._cleanup.callback(shutil.rmtree, folder)
        path = folder / file.NAME
        if not copies.download(self._litestream, self._url, path, until):
            raise Failure(f"there is no copy at {self._url}" + (f" from before {until}" if until else ""))
        self._tables = Tables(self._cleanup.enter_context(closing(file.File(path))))
        return copies.last_write_in(path)
