"""Compiles kernels into the cache in other processes: on every core, and without holding a server's GIL."""

import gc
import importlib
import os
import queue
import subprocess
import sys
import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack
from multiprocessing.connection import wait
from typing import cast

from llvmlite.binding import ffi

from chunkserve import jit
from chunkserve.runtime.builds import usable_cores

POLL_SECONDS = 0.05

_MOST_PROCESSES = 4
_NICENESS = 5
# Numba makes objects by the million, and collecting as often as usual takes a tenth of its time.
_OBJECTS_BETWEEN_COLLECTIONS = 200_000


def compile_in_processes(urgent: Sequence[str], others: Sequence[str]) -> Iterator[set[str]]:
    """Each is a module or a kernel. Keeps yielding those that are done; closing it abandons the rest."""
    waiting_urgent, waiting_others = list(urgent), list(others)
    done: set[str] = set()
    # By process, the package of its job.
    packages: dict[int, str] = {}
    with ExitStack() as processes:
        inputs = dict(_start(processes) for _ in range(min(usable_cores(), _MOST_PROCESSES)))
        while inputs:
            for output in cast(list[int], wait(list(inputs), POLL_SECONDS)):
                # A process says each time what it has finished, and nothing once it has died.
                said = os.read(output, 1024)
                done.update(said.decode().split())
                packages.pop(output, None)
                if said and waiting_urgent:
                    os.write(inputs[output], f"{waiting_urgent.pop(0)} 0\n".encode())
                elif said and waiting_others:
                    waiting_others.remove(name := _next_job(waiting_others, packages.values()))
                    packages[output] = _package_of(name)
                    os.write(inputs[output], f"{name} {_NICENESS}\n".encode())
                else:
                    del inputs[output]
            yield done


def _next_job(waiting: Sequence[str], taken_packages: Collection[str]) -> str:
    """A package's kernels share many helpers, and each process that has one of them compiles those anew."""
    return next((name for name in waiting if _package_of(name) not in taken_packages), waiting[0])


def _package_of(module: str) -> str:
    return module.rpartition(".")[0]


def _start(processes: ExitStack) -> tuple[int, int]:
    """Gives the descriptors that the process speaks and listens on."""
    # With this process's own path, so that it compiles the same install.
    script = f"import sys; sys.path = {list(map(str, sys.path))!r}; import {__name__} as m; m.compile_jobs()"
    # In a session of its own, where Ctrl-C does not reach it. It ends when its input does.
    process = subprocess.Popen(
        [sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
    )
    processes.enter_context(process)
    assert process.stdin and process.stdout
    return process.stdout.fileno(), process.stdin.fileno()


def compile_jobs() -> None:
    jobs: queue.SimpleQueue[str] = queue.SimpleQueue()

    def listen() -> None:
        while job := os.read(sys.stdin.fileno(), 1024):
            jobs.put(job.decode())
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    # Numba times each call into LLVM, for statistics that nobody reads here. That is a twentieth of its time.
    ffi.lib._lock._cblist.clear()
    modules, name, niceness = jit.kernel_modules(), "", 0
    while True:
        try:
            os.write(sys.stdout.fileno(), f"{name}\n".encode())
        except BrokenPipeError:
            return
        name, wanted = jobs.get().split()
        os.nice(int(wanted) - niceness)
        niceness = int(wanted)
        importlib.import_module(name if name in modules else name.rpartition(".")[0])
        jit.load_kernels(name)
