"""The start of launcher.pyz. It imports the package from the compressed sources beside it."""

import bz2
import importlib
import json
import sys
import zipimport
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import spec_from_loader


class Sources:
    def __init__(self, archive: str) -> None:
        # All at once, since the kubelet may replace the archive.
        self.texts: dict[str, str] = json.loads(bz2.decompress(zipimport.zipimporter(archive).get_data("sources.json.bz2")))

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        stem = name.replace(".", "/")
        for file in (f"{stem}.py", f"{stem}/__init__.py"):
            if file in self.texts:
                return spec_from_loader(name, Loader(name, file, self.texts[file]))
        return None


class Loader(SourceFileLoader):
    def __init__(self, name: str, file: str, text: str) -> None:
        super().__init__(name, file)
        self.text = text

    def get_data(self, path: str) -> bytes:
        return self.text.encode()

    def path_stats(self, path: str) -> dict[str, int]:
        raise OSError("there is no cache of bytecode")


sys.meta_path.insert(0, Sources(sys.path[0]))
importlib.import_module("launcher.programs").main()
