"""Compiles kernels into the cache in other processes: on every core, and without holding a server's GIL."""

import gc
import importlib
import logging
import os
import queue
import subprocess
import sys
import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, suppress
from multiprocessing.connection import wait
from typing import cast

from chunkserve.compiler import jit
from chunkserve.errors import KernelError
from chunkserve.runtime.builds import usable_cores
from chunkserve.runtime.metrics import FOLDER_VARIABLE

POLL_SECONDS = 0.05

_MAX_PROCESSES = 4
_NICENESS = 5
# Numba makes objects by the million, and collecting as often as usual takes a tenth of its time.
_OBJECTS_BETWEEN_COLLECTIONS = 200_000

_log = logging.getLogger(__name__)


def compile_in_processes(urgent: Sequence[str], others: Sequence[str]) -> Iterator[set[str]]:
    """Compiles jobs, each a module or a kernel, and keeps yielding those that are done.

    Closing the iterator abandons the rest.

    What a process leaves undone is compiled in this one, so a kernel that cannot be compiled raises here.
    """
    waiting_urgent, waiting_others = list(urgent), list(others)
    done: set[str] = set()
    # These two are by the descriptor that a process speaks on.
    inputs: dict[int, int] = {}
    jobs: dict[int, str] = {}
    with ExitStack() as processes:
        try:
            inputs.update(_start(processes) for _ in range(min(usable_cores(), _MAX_PROCESSES)))
        except OSError as error:
            _log.warning("a compiler process cannot start: %s", error)
        while inputs:
            for output in cast(list[int], wait(list(inputs), POLL_SECONDS)):
                # A process writes a line whenever it is free, and nothing once it has died.
                is_alive = bool(os.read(output, 1024))
                if not is_alive:
                    _log.warning("a compiler process ended early, so this process takes over its work")
                if job := jobs.pop(output, None):
                    if not is_alive:
                        _compile(job)
                    done.add(job)
                if is_alive and waiting_urgent:
                    jobs[output] = waiting_urgent.pop(0)
                    _send(inputs[output], jobs[output], niceness=0)
                elif is_alive and waiting_others:
                    jobs[output] = _next_job(waiting_others, [job for job in jobs.values() if job in others])
                    waiting_others.remove(jobs[output])
                    _send(inputs[output], jobs[output], niceness=_NICENESS)
                else:
                    del inputs[output]
            yield done
    for job in waiting_urgent + waiting_others:
        _compile(job)
        done.add(job)
        yield done


def _send(descriptor: int, job: str, *, niceness: int) -> None:
    with suppress(BrokenPipeError):  # the next read tells that the process has died
        os.write(descriptor, f"{job} {niceness}\n".encode())


def _next_job(waiting: Sequence[str], taken: Collection[str]) -> str:
    """Picks a job from a package that no process is busy with, as each would compile its helpers anew."""
    taken_packages = set(map(_package_of, taken))
    return next((name for name in waiting if _package_of(name) not in taken_packages), waiting[0])


def _package_of(module: str) -> str:
    return module.rpartition(".")[0]


def _start(processes: ExitStack) -> tuple[int, int]:
    """Starts a compiler process, and returns the descriptors of its output and its input."""
    # With this process's own path, so that it compiles the same install.
    script = f"import sys; sys.path = {list(map(str, sys.path))!r}; import {__name__} as m; m.compile_jobs()"
    # In a session of its own, where Ctrl-C does not reach it. It ends when its input does.
    process = subprocess.Popen(
        [sys.executable, "-c", script],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,
        # It has no metrics to share, and may outlive the server's folder for them.
        env={name: value for name, value in os.environ.items() if name != FOLDER_VARIABLE},
    )
    processes.enter_context(process)
    assert process.stdin and process.stdout
    return process.stdout.fileno(), process.stdin.fileno()


def compile_jobs() -> None:
    """Runs a compiler process: it reads a job from each line of its input, until that ends."""
    jobs: queue.SimpleQueue[str] = queue.SimpleQueue()

    def listen() -> None:
        while job := os.read(sys.stdin.fileno(), 1024):
            jobs.put(job.decode())
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    niceness = 0
    while True:
        try:
            os.write(sys.stdout.fileno(), b"\n")
        except BrokenPipeError:
            return
        name, wanted = jobs.get().split()
        os.nice(int(wanted) - niceness)
        niceness = int(wanted)
        try:
            _compile(name)
        except KernelError:
            return  # the parent then tries the job itself, and reports the error


def _compile(job: str) -> None:
    importlib.import_module(job if job in jit.kernel_modules() else job.rpartition(".")[0])
    jit.load_kernels(job)
