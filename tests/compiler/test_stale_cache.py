"""A kernel is compiled again when anything that it imports changes."""

import ast
import shutil
import subprocess
import sys

import pytest

from chunkserve.compiler import jit
from tests.support.programs import ROOT
from tests.support.server import environment

NOT_FOLLOWED = ("chunkserve.errors", "chunkserve.runtime")
DECORATORS = {"helper", "shared_helper", "routine", "kernel", "kernel_with_gil"}

# How a kernel's module imports a number, and how the kernel then reads it.
FORMS = {
    "name": ("from chunkserve.probe.number import NUMBER", "NUMBER"),
    "parentheses": ("from chunkserve.probe.number import (\n    NUMBER,\n)", "NUMBER"),
    "module": ("from chunkserve.probe import number", "number.NUMBER"),
    "modules": ("from chunkserve.probe import (\n    empty,\n    number,\n)", "number.NUMBER"),
    "alias": ("from chunkserve.probe import empty, number as other", "other.NUMBER"),
    "dotted": ("import chunkserve.probe.number as other", "other.NUMBER"),
    "indented": ("if True:\n    from chunkserve.probe.number import NUMBER", "NUMBER"),
    "helper": ("from chunkserve.probe.shared import read", "read()"),
    "storage": ("from chunkserve_storage.number import NUMBER", "NUMBER"),
}
KERNEL = """{}
from chunkserve.compiler.jit import kernel

@kernel
def get() -> int:
    return {}
"""
SHARED = """from chunkserve.compiler.jit import shared_helper
from chunkserve.probe.number import NUMBER

@shared_helper
def read():
    return NUMBER
"""
CALL_EACH = """
import importlib, sys
print(*(importlib.import_module(f"chunkserve.probe.by_{form}").get() for form in sys.argv[1:]))
"""


@pytest.mark.slow
def test_a_cached_kernel_sees_a_change_through_every_form_of_import(tmp_path):
    for package in ("app/chunkserve", "storage/chunkserve_storage"):
        shutil.copytree(ROOT / package, tmp_path / package.partition("/")[2])
    (probe := tmp_path / "chunkserve/probe").mkdir()
    kernels = {f"by_{form}": KERNEL.format(*parts) for form, parts in FORMS.items()}
    for name, text in {"__init__": "", "empty": "", "shared": SHARED, **kernels}.items():
        (probe / f"{name}.py").write_text(text)
    variables = environment(PYTHONPATH=str(tmp_path), CHUNKSERVE_CACHE_DIR=str(tmp_path / "cache"))

    # Of different lengths, or Python's own cache might miss a change within one second.
    for number in ("1", "22"):
        for folder in (probe, tmp_path / "chunkserve_storage"):
            (folder / "number.py").write_text(f"NUMBER = {number}")
        output = subprocess.check_output([sys.executable, "-c", CALL_EACH, *FORMS], env=variables, text=True)
        assert dict(zip(FORMS, output.split(), strict=True)) == dict.fromkeys(FORMS, number)
    assert len(list(tmp_path.rglob("*.nbc"))) == 2 * len(FORMS)


@pytest.fixture(scope="module")
def trees():
    """The syntax tree of each of our modules, by its name."""
    return {
        ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
            path.read_bytes()
        )
        for root in (ROOT / "app", ROOT / "storage")
        for path in root.rglob("*.py")
    }


def imports_in(tree):
    """Yields the full name of each thing that a module imports, and its name there."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((alias.name, alias.asname or alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "a relative import is not followed"
            yield from ((f"{node.module}.{alias.name}", alias.asname or alias.name) for alias in node.names)


def test_every_import_in_the_source_is_followed(trees):
    for module, tree in trees.items():
        imported = {name if name in trees else name.rpartition(".")[0] for name, _ in imports_in(tree)}
        ours = {name for name in imported & trees.keys() if not name.startswith(NOT_FOLLOWED)}
        assert ours <= set(jit.imports_of(module)), module


def test_no_compiled_function_uses_a_module_that_is_not_followed(trees):
    compiled = 0
    for module, tree in trees.items():
        unfollowed = {local for name, local in imports_in(tree) if name.startswith(NOT_FOLLOWED)}
        for function in tree.body:
            if DECORATORS.intersection(map(ast.unparse, getattr(function, "decorator_list", ()))):
                compiled += 1
                used = {node.id for node in ast.walk(function) if isinstance(node, ast.Name)}
                assert not used & unfollowed, f"{module}.{function.name}"
    assert compiled > 100
