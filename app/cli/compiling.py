"""Compiles the kernels once, in other processes: on every core, and without holding a server's GIL."""

import hashlib
import importlib
import pkgutil
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

import app
from app import jit
from app.serving.builds import usable_cores
from storage.locks import FileLock

_MOST_PROCESSES = 4
_MODULE = "app.cli.compiling"


def is_compiled() -> bool:
    return _marker().exists()


def prepare_kernels(stopping: threading.Event) -> None:
    """Loads the kernels that have been imported. Setting `stopping` abandons a compilation."""
    if not is_compiled():
        with closing(FileLock(jit.cache_root() / "compiling.lock")) as lock, lock.held():
            if not is_compiled() and not _compile(stopping):
                return
    jit.load_kernels()


def _compile(stopping: threading.Event) -> bool:
    shares = min(usable_cores(), _MOST_PROCESSES)
    # -P and the folder keep a package named `app` in the user's own folder from being taken for ours.
    script = f"import sys; sys.path.insert(0, sys.argv.pop(1)); import {_MODULE} as m; m.compile_share()"
    command = [sys.executable, "-P", "-c", script, str(Path(app.__file__).parents[1])]
    processes = [subprocess.Popen([*command, str(share), str(shares)]) for share in range(shares)]
    while any(process.poll() is None for process in processes):
        if stopping.wait(0.05):
            for process in processes:
                process.kill()
                process.wait()
            return False
    if not any(process.returncode for process in processes):
        _marker().touch()
    return True


def _marker() -> Path:
    """Numba keeps a cache for each place of install and each CPU."""
    root = Path(app.__file__).parent
    packages = [path.parent for path in sorted(root.glob("*/*.py")) if "\n@kernel" in path.read_text("utf-8")]
    names = [str(root), jit.target_cpu(), *(jit.cache_folder(package).name for package in packages)]
    return jit.cache_root() / f"compiled-{hashlib.sha256(' '.join(names).encode()).hexdigest()[:16]}"


def compile_share() -> None:
    for module in pkgutil.walk_packages(app.__path__, "app."):
        if not module.name.startswith(("app.api", "app.cli")):
            importlib.import_module(module.name)
    share, shares = map(int, sys.argv[1:])
    jit.load_kernels(share, shares)


if __name__ == "__main__":
    prepare_kernels(threading.Event())
