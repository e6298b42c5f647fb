"""The settings that the kubelet mounts. They are read at each use, so a mended Secret needs no restart."""

from pathlib import Path


class Mounted:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def uri(self) -> str:
        return self._text("uri")

    def ca_file(self) -> str:
        """Returns "" if spec.storage.database names none."""
        path = self._folder / "ca.crt"
        return str(path) if path.exists() else ""

    def cluster_uid(self) -> str:
        return self._text("cluster-uid")

    def expects_data(self) -> bool:
        """The operator says so once a server has been ready on a database, unless spec.keepData is false."""
        return bool(self._text("expects-data"))

    def _text(self, name: str) -> str:
        try:
            return (self._folder / name).read_text("utf-8-sig", "replace").strip()
        except FileNotFoundError:
            return ""
