"""Compiles the kernels once, in other processes: on every core, and without holding a server's GIL."""

import asyncio
import atexit
import hashlib
import importlib
import os
import subprocess
import sys
import threading
from concurrent.futures import Future
from contextlib import closing
from pathlib import Path

from chunkserve import jit
from chunkserve.runtime.builds import usable_cores
from chunkserve_storage.locks import FileLock

_MOST_PROCESSES = 4
_POLL_SECONDS = 0.05
_MODULE = "chunkserve.runtime.compiling"


class Kernels:
    """Gets the process's kernels ready on a thread of its own."""

    def __init__(self) -> None:
        self.ready: Future[None] = Future()
        self.ready.set_running_or_notify_cancel()  # so that no waiter can cancel it for the others
        self._begun = threading.Lock()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._prepare, name="kernels", daemon=True)

    def prepare(self) -> None:
        if self._begun.acquire(blocking=False):
            self._thread.start()
            atexit.register(self._abandon)

    async def wait(self) -> None:
        if not self.ready.done():
            await asyncio.wrap_future(self.ready)

    def _prepare(self) -> None:
        try:
            prepare_kernels(self._stopping)
        finally:
            self.ready.set_result(None)

    def _abandon(self) -> None:
        """A thread that is inside LLVM as the process exits would crash it."""
        self._stopping.set()
        self._thread.join()


KERNELS = Kernels()


def is_compiled() -> bool:
    return _marker().exists()


def prepare_kernels(stopping: threading.Event) -> None:
    """Loads the kernels that have been imported, unless `stopping` is set first."""
    if not is_compiled():
        with closing(FileLock(jit.cache_root() / "compiling.lock")) as lock:
            while not lock.try_keep():
                if stopping.wait(_POLL_SECONDS):
                    return
            if not is_compiled():
                _compile(stopping)
    if not stopping.is_set():
        jit.load_kernels()


def _compile(stopping: threading.Event) -> None:
    shares = min(usable_cores(), _MOST_PROCESSES)
    # With this process's own path, so that it compiles the same install.
    script = f"import sys; sys.path = {sys.path!r}; import {_MODULE} as m; m.compile_share()"
    # In sessions of their own, where Ctrl-C does not reach them. They end when their input does.
    processes = [
        subprocess.Popen(
            [sys.executable, "-c", script, str(share), str(shares)],
            stdin=subprocess.PIPE,
            start_new_session=True,
        )
        for share in range(shares)
    ]
    while any(process.poll() is None for process in processes) and not stopping.wait(_POLL_SECONDS):
        pass
    for process in processes:
        process.kill()
        process.communicate()
    if not any(process.returncode for process in processes):
        _marker().touch()


def _marker() -> Path:
    """Numba keeps a cache for each CPU."""
    names = [jit.target_cpu(), *(jit.cache_folder(module).name for module in jit.kernel_modules())]
    return jit.cache_root() / f"compiled-{hashlib.sha256(' '.join(names).encode()).hexdigest()[:16]}"


def _end_with_input() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def compile_share() -> None:
    threading.Thread(target=_end_with_input, daemon=True).start()
    for module in jit.kernel_modules():
        importlib.import_module(module)
    share, shares = map(int, sys.argv[1:])
    jit.load_kernels(share, shares)


if __name__ == "__main__":
    prepare_kernels(threading.Event())
