"""Compiles kernels with Numba, each for the one signature that its annotations spell.

With one signature a request can never set off a compilation: a wrong argument is a TypeError.
Annotate an array as `Annotated[NDArray[dtype], dimensions]`, with `WRITABLE` added if the kernel
changes it. Arrays are C-contiguous. Import helpers and constants by name, with
`from chunkserve.package.module import name`: those lines tell when a kernel must be compiled again.
"""

import atexit
import contextlib
import functools
import hashlib
import os
import platform
import re
import shutil
import sys
import tempfile
import threading
import typing
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any, TypeVar, cast

import llvmlite.binding as llvm
import numba
import numpy as np
from numba.core.caching import CompileResultCacheImpl, FunctionCache, UserProvidedCacheLocator
from numba.core.runtime import rtsys
from numba.extending import register_jitable
from platformdirs import user_cache_path

from chunkserve.compiler.linking import KernelCompiler
from chunkserve.errors import KernelError

Function = TypeVar("Function", bound=Callable[..., Any])

WRITABLE = "writable"

_SOURCE_ROOT = Path(__file__).parents[2]
# Modules that only report or schedule cannot change what a kernel computes.
_IMPORT = re.compile(rb"^from (chunkserve\.(?!errors|runtime)[\w.]+) import", re.MULTILINE)
_SCALARS = {int: numba.int64, float: numba.float64, bool: numba.boolean}
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}
_INTERNAL = {**_OPTIONS, "no_cpython_wrapper": True}
_loaders: dict[str, Callable[[], Any]] = {}
_configuring = threading.Lock()


def helper(function: Function) -> Function:
    """A function that only kernels call. It may not allocate, so it counts no references to arrays."""
    return cast(Function, numba.njit(function, forceinline=True, _nrt=False, **_INTERNAL))


def shared_helper(function: Function) -> Function:
    """A helper that Python may call too, with numbers or with whole arrays."""
    return cast(Function, register_jitable(forceinline=True, _nrt=False, **_INTERNAL)(function))


def routine(function: Function) -> Function:
    """A function that only kernels call, compiled once instead of inlined. It may allocate."""
    return cast(Function, numba.njit(function, **_INTERNAL))


def kernel(function: Function) -> Function:
    """A function that Python calls. It releases the GIL, and is loaded on first use or by `load_kernels`."""
    return _loaded_late(function, nogil=True)


def kernel_with_gil(function: Function) -> Function:
    """A kernel of some microseconds: getting the GIL back from another thread would take far longer."""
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
    dispatcher = numba.njit(function, nogil=nogil, pipeline_class=KernelCompiler, **_OPTIONS)
    dispatcher._cache = _KernelCache(function)
    dispatcher.compile(signature)
    dispatcher.disable_compile()
    return dispatcher


class _CacheLocator(UserProvidedCacheLocator):  # type: ignore[misc]
    """Goes by the sources alone, so that every install of one version shares its compiled kernels."""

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
        """Numba would first import all that it compiles with, which takes a quarter of a second."""
        rtsys.initialize(context)
        try:
            return self._load_overload(signature, context)
        except Exception:
            # A power cut may leave a file short. With an empty index, the kernel is compiled again.
            self.flush()
            return None


@contextlib.contextmanager
def numba_setting(name: str, value: str) -> Iterator[None]:
    """For a setting that Numba reads as it decorates. The program around us may have kernels of its own."""
    with _configuring:
        theirs = getattr(numba.config, name)
        setattr(numba.config, name, value)
        try:
            yield
        finally:
            setattr(numba.config, name, theirs)


def load_kernels(*within: str) -> None:
    """Compile, or load from the cache, the imported kernels of these packages, modules or names."""
    for name, load in list(_loaders.items()):
        if f"{name}.".startswith(tuple(f"{part}." for part in within)):
            load()


def target_cpu() -> str:
    """What the kernels are compiled for: this very CPU, unless NUMBA_CPU_NAME says otherwise."""
    return str(numba.config.CPU_NAME or llvm.get_host_cpu_name() + llvm.get_host_cpu_features().flatten())


def kernel_modules() -> list[str]:
    paths = (path.relative_to(_SOURCE_ROOT) for path in sorted((_SOURCE_ROOT / "chunkserve").rglob("*.py")))
    modules = (".".join(path.with_suffix("").parts) for path in paths)
    return [module for module in modules if b"\n@kernel" in _source(module)]


@functools.cache
def cache_folder(module: str) -> Path:
    """Named by a hash of all that it imports, as Numba's own cache misses a change to a callee elsewhere."""
    versions = f"{numba.__version__} {np.__version__} {sys.version} {numba.config.BOUNDSCHECK}"
    digest = hashlib.sha256(versions.encode())
    modules = [module]
    for found in modules:
        digest.update(_source(found))
        modules += [
            name for name in map(bytes.decode, _IMPORT.findall(_source(found))) if name not in modules
        ]
    return cache_root() / f"{module}-{digest.hexdigest()[:16]}"


@functools.cache
def _source(module: str) -> bytes:
    path = _SOURCE_ROOT / module.replace(".", "/")
    return (path / "__init__.py" if path.is_dir() else path.with_suffix(".py")).read_bytes()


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
    """Numba will not even read a cache that it cannot write."""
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
