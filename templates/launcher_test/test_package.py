"""The rules by which the package is laid out."""

import ast
import json
import subprocess
import sys
import unittest
from pathlib import Path

import launcher
from launcher.programs import PROGRAMS

PACKAGE = Path(launcher.__file__).parent
SOURCES = {path.relative_to(PACKAGE).as_posix(): ast.parse(path.read_text()) for path in PACKAGE.rglob("*.py")}
PROGRAM_FOLDERS = {program.replace("-", "_") for program in PROGRAMS}

# All that a module may call to define a constant or a type.
DEFINING_CALLS = {
    "Access", "ContextVar", "TypeVar", "Struct", "compile", "crc32", "dataclass", "encode", "frozenset", "join", "len", "lru_cache", "placeholders",
    "Header", "Query",
}


def files_with(is_wanted):
    return {name for name, tree in SOURCES.items() if any(map(is_wanted, ast.walk(tree)))}


def imported_by(node):
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    if isinstance(node, ast.ImportFrom):
        return [f"{node.module}.{alias.name}" for alias in node.names]
    return []


def run_at_import(node):
    """Yields a module's nodes, without the bodies of its functions."""
    yield node
    is_function = isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    for child in [*node.decorator_list, node.args] if is_function else ast.iter_child_nodes(node):
        yield from run_at_import(child)


def loaded_with(modules):
    """Imports them in a new Python that has no variables, and returns every package that came along."""
    script = f"import json, sys, {', '.join(modules)}; print(json.dumps(list(sys.modules)))"
    output = subprocess.check_output([sys.executable, "-B", "-c", script], cwd=PACKAGE.parent, env={})
    return {module.partition(".")[0] for module in json.loads(output)}


class PackageTest(unittest.TestCase):
    def test_each_program_has_a_folder_with_a_main(self):
        self.assertEqual({path.parent.name for path in PACKAGE.glob("*/main.py")}, PROGRAM_FOLDERS)

    def test_no_folder_imports_from_the_folder_of_another_program(self):
        for folder in PROGRAM_FOLDERS:
            importers = files_with(lambda node, folder=folder: any(f"{name}.".startswith(f"launcher.{folder}.") for name in imported_by(node)))
            self.assertEqual([name for name in importers if not name.startswith(f"{folder}/")], [], folder)

    def test_only_a_main_looks_at_the_environment(self):
        def is_environment(node):
            name = getattr(node, "attr", None) or getattr(node, "name", None)
            return name in ("environ", "environb", "getenv", "putenv")

        def is_main_with_it(node):
            return isinstance(node, ast.FunctionDef) and node.name == "main" and any(map(is_environment, ast.walk(node)))

        mains = {f"{folder}/main.py" for folder in PROGRAM_FOLDERS}
        self.assertEqual(files_with(is_environment), mains)
        for name in mains:
            users = [node for node in SOURCES[name].body if any(map(is_environment, ast.walk(node)))]
            self.assertEqual(list(map(is_main_with_it, users)), [True], name)

    def test_only_the_settings_name_a_variable(self):
        def is_variable(node):
            return isinstance(node, ast.Constant) and str(node.value).startswith(("SKETCHLOG_", "UVICORN_", "AWS_"))

        self.assertEqual(files_with(is_variable), {"settings.py"})

    def test_an_import_runs_only_definitions(self):
        definitions = ast.Import | ast.ImportFrom | ast.Assign | ast.AnnAssign | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef
        for name, tree in SOURCES.items():
            for node in run_at_import(tree):
                is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
                if isinstance(node, ast.stmt) and not is_docstring:
                    self.assertIsInstance(node, definitions, f"{name}:{node.lineno}")
                if isinstance(node, ast.Call):
                    self.assertIn(ast.unparse(node.func).rpartition(".")[2], DEFINING_CALLS, f"{name}:{node.lineno}")

    def test_no_module_keeps_state(self):
        def is_empty_collection(node):
            return isinstance(node, ast.List | ast.Dict) and ast.unparse(node) in ("[]", "{}")

        self.assertEqual(files_with(lambda node: isinstance(node, ast.Global)), set())
        for name, tree in SOURCES.items():
            values = [node.value for node in run_at_import(tree) if isinstance(node, ast.Assign | ast.AnnAssign)]
            self.assertFalse(any(map(is_empty_collection, values)), name)

    def test_every_module_imports_with_no_variables_and_without_the_makers_package(self):
        modules = ["launcher." + name.removesuffix(".py").replace("/", ".") for name in SOURCES if "__init__" not in name]
        self.assertNotIn("sketchlog", loaded_with(modules))

    def test_the_store_and_its_sidecar_load_none_of_the_servers_libraries(self):
        loaded = loaded_with(["launcher.store.main", "launcher.backup.main"])
        self.assertEqual(loaded & {"asyncpg", "pydantic_core", "starlette", "uvicorn"}, set())
