"""launcher.pyz has the package's code, with each statement on its line."""

import ast
import bz2
import json
import unittest
import zipfile
from pathlib import Path

TEMPLATES = Path(__file__).parent.parent


def code_of(source):
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value.value = ""
    return ast.dump(tree), [node.lineno for node in ast.walk(tree) if isinstance(node, ast.stmt)]


class PackedTest(unittest.TestCase):
    def test_it_lacks_only_comments(self):
        with zipfile.ZipFile(TEMPLATES / "launcher.pyz") as archive:
            packed = json.loads(bz2.decompress(archive.read("sources.json.bz2")))
        on_disk = {path.relative_to(TEMPLATES).as_posix(): path.read_text() for path in TEMPLATES.glob("launcher/**/*.py")}
        self.assertEqual(packed.keys(), on_disk.keys())
        for name, source in on_disk.items():
            self.assertTrue(code_of(packed[name]) == code_of(source), name)
