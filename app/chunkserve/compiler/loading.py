"""Gets a server's kernels ready. The first time, those of a first view are compiled before the others."""

import asyncio
import atexit
import hashlib
import logging
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import closing
from pathlib import Path

from chunkserve.compiler import jit
from chunkserve.compiler.processes import POLL_SECONDS, compile_in_processes
from chunkserve.errors import Busy, KernelError
from chunkserve_storage.locks import FileLock

# What a default view of a new world calls, the slowest first.
FIRST_VIEW = (
    "chunkserve.meshing.mesher",
    "chunkserve.terrain.landscape.survey",
    "chunkserve.formats.welding",
    "chunkserve.meshing.land_shading",
    "chunkserve.terrain.columns",
    "chunkserve.lod.view",
    "chunkserve.lod.boxes",
    "chunkserve.formats.primitives",
    "chunkserve.meshing.solids.is_all_opaque_solid",
)
# What the viewer and a first edit add. The event loop calls some of these.
FIRST_EDIT = tuple(
    f"chunkserve.{name}"
    for name in ("stream.", "lod.", "meshing.coarse", "meshing.hollows", "world.", "voxels.")
)

_log = logging.getLogger(__name__)


class Kernels:
    """The state of this process's kernels. If they fail, `ready` ends with a `KernelError`.

    Between `usable` and `ready`, a request compiles what it needs and does not find.
    """

    def __init__(self) -> None:
        self.usable, self.ready = _milestone(), _milestone()
        self._begun = threading.Lock()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._prepare, name="kernels", daemon=True)

    @property
    def failure(self) -> BaseException | None:
        return self.ready.exception() if self.ready.done() else None

    @property
    def is_ready(self) -> bool:
        return self.ready.done() and not self.failure

    def on_failure(self, callback: Callable[[], object]) -> None:
        self.ready.add_done_callback(lambda ready: ready.exception() and callback())

    def prepare(self) -> None:
        """Starts to compile and load the kernels on a thread, unless that has begun already."""
        if self._begun.acquire(blocking=False):
            self._thread.start()
            atexit.register(self._abandon)

    async def wait(self) -> None:
        """Waits until the kernels of a first view are loaded."""
        if not self.usable.done():
            await asyncio.wrap_future(self.usable)
        self.refuse_if_failed()

    def refuse_if_failed(self) -> None:
        if self.failure:
            raise Busy("the kernels cannot be loaded; the server's log has the cause")

    def _prepare(self) -> None:
        try:
            for has_first_view in _compiling():
                if self._stopping.is_set():
                    return
                if has_first_view and not self.usable.done():
                    jit.load_kernels(*FIRST_VIEW)
                    self.usable.set_result(None)
            jit.load_kernels("chunkserve")
        except Exception as error:
            _log.exception("the kernels cannot be loaded, so no terrain can be served")
            self.ready.set_exception(KernelError(error))
        else:
            self.ready.set_result(None)
        finally:
            if not self.usable.done():
                self.usable.set_result(None)

    def _abandon(self) -> None:
        """Stops the thread and waits for it. If it were inside LLVM, the process would crash as it exits."""
        self._stopping.set()
        self._thread.join()


def is_compiled() -> bool:
    """Whether the cache has all kernels."""
    return _marker().exists()


def _milestone() -> Future[None]:
    milestone: Future[None] = Future()
    milestone.set_running_or_notify_cancel()  # so that no waiter can cancel it for the others
    return milestone


def _compiling() -> Iterator[bool]:
    """Fills the cache, or waits for the process that does.

    Keeps yielding whether a first view's kernels are there.
    """
    if (marker := _marker()).exists():
        return
    first_marker = marker.with_name(f"first-view-{marker.name}")
    with closing(FileLock(jit.cache_root() / "compiling.lock")) as lock:
        while not lock.try_keep():
            yield first_marker.exists()
            time.sleep(POLL_SECONDS)
        if marker.exists():
            return
        others = [module for module in jit.kernel_modules() if module not in FIRST_VIEW]
        others.sort(key=lambda module: not module.startswith(FIRST_EDIT))
        for done in compile_in_processes(FIRST_VIEW, others):
            if has_first_view := done.issuperset(FIRST_VIEW):
                first_marker.touch()
                if done.issuperset(others):
                    marker.touch()
            yield has_first_view


def _marker() -> Path:
    """The file that exists once all kernels are compiled for these sources and this CPU."""
    names = [jit.target_cpu(), *(jit.cache_folder(module).name for module in jit.kernel_modules())]
    return jit.cache_root() / f"compiled-{hashlib.sha256(' '.join(names).encode()).hexdigest()[:16]}"


KERNELS = Kernels()

if __name__ == "__main__":
    for _ in _compiling():
        pass
