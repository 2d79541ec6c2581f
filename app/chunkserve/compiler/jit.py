"""Compiles kernels with Numba, each for the one signature that its annotations spell.

With one signature a request can never set off a compilation: a wrong argument is a TypeError.
Annotate an array as `Annotated[NDArray[dtype], dimensions]`, with `WRITABLE` added if the kernel
changes it. Arrays are C-contiguous. A kernel is compiled again when any module that it imports changes,
so import with absolute names, and use nothing from `errors` or `runtime` in a kernel.
"""

import atexit
import contextlib
import functools
import hashlib
import importlib
import os
import platform
import re
import shutil
import sys
import tempfile
import threading
import typing
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any, TypeVar, cast

import llvmlite.binding as llvm
import numba
import numpy as np
from numba.core.caching import CompileResultCacheImpl, FunctionCache, UserProvidedCacheLocator
from numba.core.runtime import rtsys
from numba.extending import register_jitable
from platformdirs import user_cache_path

from chunkserve.errors import KernelError

Function = TypeVar("Function", bound=Callable[..., Any])

WRITABLE = "writable"

_PACKAGE_FOLDER = Path(__file__).parents[1]
# A module of ours, and the names that are taken from it. Parsing the sources would slow every start.
_IMPORT = re.compile(r"\n *(?:from|import) (chunkserve[\w.]*)(?: import (\([^)]*\)|.*))?")
# These only report or schedule, so they cannot change what a kernel computes.
_NOT_FOLLOWED = ("chunkserve.errors", "chunkserve.runtime")
_SCALARS = {int: numba.int64, float: numba.float64, bool: numba.boolean}
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}
_INTERNAL = {**_OPTIONS, "no_cpython_wrapper": True}
_loaders: dict[str, Callable[[], Any]] = {}
_configuring = threading.Lock()


def helper(function: Function) -> Function:
    """Marks a function that kernels inline. It may not allocate, so it counts no references to arrays."""
    return cast(Function, numba.njit(function, forceinline=True, _nrt=False, **_INTERNAL))


def shared_helper(function: Function) -> Function:
    """Marks a helper that Python may call too, with numbers or with whole arrays."""
    return cast(Function, register_jitable(forceinline=True, _nrt=False, **_INTERNAL)(function))


def routine(function: Function) -> Function:
    """Marks a function that only kernels call, and that is not inlined. It may allocate."""
    return cast(Function, numba.njit(function, **_INTERNAL))


def kernel(function: Function) -> Function:
    """Marks a function that Python calls. It releases the GIL, and is loaded on first use."""
    return _loaded_late(function, nogil=True)


def kernel_with_gil(function: Function) -> Function:
    """Marks a kernel that keeps the GIL. It must be short: no other thread runs Python meanwhile."""
    return _loaded_late(function, nogil=False)


def _loaded_late(function: Function, *, nogil: bool) -> Function:
    name = f"{function.__module__}.{function.__name__}"

    @functools.cache
    def load() -> Any:
        try:
            return _compiled(function, nogil=nogil)
        except Exception as error:
            raise KernelError(
                f"the kernel {name} cannot be compiled with Python {platform.python_version()}, "
                f"NumPy {np.__version__} and Numba {numba.__version__}: {type(error).__name__}: {error}"
            ) from error

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        return load()(*arguments)

    _loaders[name] = load
    return cast(Function, call)


def _compiled(function: Callable[..., Any], *, nogil: bool) -> Any:
    hints = typing.get_type_hints(function, include_extras=True)
    signature = tuple(_numba_type(hint) for name, hint in hints.items() if name != "return")
    dispatcher = numba.njit(function, nogil=nogil, **_OPTIONS)
    dispatcher._cache = _KernelCache(function)
    dispatcher.compile(signature)
    dispatcher.disable_compile()
    return dispatcher


class _CacheLocator(UserProvidedCacheLocator):  # type: ignore[misc]
    """Finds kernels by their sources alone, so that every install of one version shares them."""

    def __init__(self, function: Callable[..., Any], path: str) -> None:
        super().__init__(function, path)
        self._folder = cache_folder(function.__module__)

    def get_cache_path(self) -> str:
        return str(self._folder)

    @classmethod
    def from_function(cls, function: Callable[..., Any], path: str) -> "_CacheLocator":
        return cls(function, path)


class _KernelFiles(CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (_CacheLocator,)


class _KernelCache(FunctionCache):  # type: ignore[misc]
    _impl_class = _KernelFiles

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Loads a kernel without importing all of Numba's compiler, which takes a quarter of a second."""
        rtsys.initialize(context)
        try:
            return self._load_overload(signature, context)
        except Exception:
            # A power cut may leave a file short. With an empty index, the kernel is compiled again.
            self.flush()
            return None


def import_with_cache(package: str) -> ModuleType:
    """Imports a package that uses Numba itself, and keeps its compiled code in our cache folder.

    With a read-only install and no home folder, a plain import would fail.
    """
    with _configuring:
        theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(cache_root() / package)
        try:
            return importlib.import_module(package)
        finally:
            numba.config.CACHE_DIR = theirs  # the program around us may have kernels of its own


def load_kernels(*within: str) -> None:
    """Compiles, or loads from the cache, the imported kernels of these packages, modules or names."""
    for name, load in list(_loaders.items()):
        if f"{name}.".startswith(tuple(f"{part}." for part in within)):
            load()


def target_cpu() -> str:
    """The CPU that kernels are compiled for: this one, unless NUMBA_CPU_NAME names another."""
    return str(numba.config.CPU_NAME or llvm.get_host_cpu_name() + llvm.get_host_cpu_features().flatten())


def kernel_modules() -> list[str]:
    """The names of all modules that define a kernel."""
    paths = (path.relative_to(_PACKAGE_FOLDER.parent) for path in sorted(_PACKAGE_FOLDER.rglob("*.py")))
    modules = (".".join(path.with_suffix("").parts) for path in paths)
    return [module for module in modules if "\n@kernel" in _source(module)]


@functools.cache
def cache_folder(module: str) -> Path:
    """The folder for a module's compiled kernels.

    Its name has a hash of all that the module imports, as Numba's own cache misses changes in other files.
    """
    versions = f"{numba.__version__} {np.__version__} {sys.version} {numba.config.BOUNDSCHECK}"
    digest = hashlib.sha256(versions.encode())
    modules = [module]
    for found in modules:
        digest.update(_source(found).encode())
        modules += [name for name in imports_of(found) if name not in modules]
    return cache_root() / f"{module}-{digest.hexdigest()[:16]}"


@functools.cache
def imports_of(module: str) -> list[str]:
    """The modules of ours that a module imports directly, and that can change what its kernels compute."""
    found = set()
    for imported, names in _IMPORT.findall("\n" + _source(module)):
        found.add(imported)
        if _path_of(imported).name == "__init__.py":
            found.update(f"{imported}.{name}" for name in re.findall(r"\w+", names))
    return sorted(name for name in found if not name.startswith(_NOT_FOLLOWED) and _source(name))


@functools.cache
def _source(module: str) -> str:
    """The text of a module, or nothing if there is no such module."""
    path = _path_of(module)
    return path.read_text("utf-8") if path.exists() else ""


@functools.cache
def _path_of(module: str) -> Path:
    package, *parts = module.split(".")
    path = Path(str(importlib.import_module(package).__file__)).parent.joinpath(*parts)
    return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")


@functools.cache
def cache_root() -> Path:
    """A writable folder for compiled kernels, so that the install itself may be read-only."""
    root = Path(os.environ.get("CHUNKSERVE_CACHE_DIR") or user_cache_path("chunkserve"))
    try:
        root.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=root).close()
    except OSError:
        return _writable_copy(root)
    return root


def _writable_copy(root: Path) -> Path:
    """Copies the cache to a temporary folder, as Numba will not read a cache that it cannot write."""
    copy = tempfile.mkdtemp(prefix="chunkserve-")
    atexit.register(shutil.rmtree, copy, ignore_errors=True)
    with contextlib.suppress(OSError):
        for source in root.rglob("*"):
            target = copy / source.relative_to(root)
            target.mkdir() if source.is_dir() else shutil.copyfile(source, target)
    os.environ["CHUNKSERVE_CACHE_DIR"] = copy  # worker processes share it
    return Path(copy)


def _numba_type(hint: Any, *, in_tuple: bool = False) -> Any:
    if hint in _SCALARS:
        return _SCALARS[hint]
    if typing.get_origin(hint) is Annotated:
        array, dimensions, *flags = typing.get_args(hint)
        element = numba.from_dtype(np.dtype(_innermost(array)))
        # Numba lets a writable array stand for a read-only one, but not inside a named tuple.
        return numba.types.Array(element, dimensions, "C", readonly=not in_tuple and WRITABLE not in flags)
    if typing.get_origin(hint) is tuple:
        return numba.types.BaseTuple.from_types([_numba_type(item) for item in typing.get_args(hint)])
    fields = typing.get_type_hints(hint, include_extras=True).values()
    return numba.types.BaseTuple.from_types([_numba_type(field, in_tuple=True) for field in fields], hint)


def _innermost(hint: Any) -> Any:
    """The `T` of `NDArray[T]`, which NumPy before 2.5 expands to `ndarray[shape, dtype[T]]`."""
    arguments = typing.get_args(hint)
    return _innermost(arguments[-1]) if arguments else hint
