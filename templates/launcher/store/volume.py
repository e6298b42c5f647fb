"""The room on the volume. Deleting a stream takes room before it makes any, so a file holds some in reserve."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_MOST_RESERVE_BYTES = 8 << 20
# With less than this left, the volume counts as full.
_LEAST_FREE_BYTES = 1 << 20


class Volume:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._reserve = os.open(folder / "reserve", os.O_RDWR | os.O_CREAT, 0o664)
        self._reserve_bytes = min(_MOST_RESERVE_BYTES, self.size_bytes() // 8)
        self._has_reserve = False

    def size_bytes(self) -> int:
        space = os.statvfs(self._folder)
        return space.f_blocks * space.f_frsize

    def free_bytes(self) -> int:
        space = os.statvfs(self._folder)
        return space.f_bavail * space.f_frsize

    def is_read_only(self) -> bool:
        return bool(os.statvfs(self._folder).f_flag & os.ST_RDONLY)

    def has_room(self, promised_bytes: int) -> bool:
        spare = self.free_bytes() - promised_bytes - _LEAST_FREE_BYTES
        if not self._has_reserve and spare >= 0:
            spare -= self._fill_reserve()
        return self._has_reserve and spare >= 0

    @contextmanager
    def spending_reserve(self, most_bytes: int = _MOST_RESERVE_BYTES) -> Iterator[None]:
        """Afterwards it takes back as much as it can, so that whatever has filled the volume does not get that too."""
        with suppress(OSError):  # then the work fails, and says why
            os.ftruncate(self._reserve, max(0, os.fstat(self._reserve).st_size - most_bytes))
        try:
            yield
        finally:
            self._fill_reserve()

    def _fill_reserve(self) -> int:
        """Returns how many bytes that took."""
        before = os.fstat(self._reserve).st_size
        wanted = min(self._reserve_bytes, before + self.free_bytes())
        with suppress(OSError):  # a volume that fails is not full, and the next commit will say so
            if wanted > before:
                os.posix_fallocate(self._reserve, before, wanted - before)
        self._has_reserve = wanted == self._reserve_bytes
        return wanted - before
