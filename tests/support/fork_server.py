"""Starts the `chunkserve` command as a fork of a process that has already imported it and loaded the kernels.

That saves about a second for each start. The command is still a process of its own, in its own session.
"""

import functools
import gc
import importlib
import json
import os
import pkgutil
import select
import signal
import socket
import struct
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

_NUMBER = struct.Struct("i")
_MAX_REQUEST_BYTES = 1 << 18


class ForkServer:
    """The process that forks. It starts on first use, and ends when this process does."""

    def __init__(self, variables):
        self.variables = variables
        self._lock = threading.Lock()

    @functools.cached_property
    def _requests(self):
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-m", __name__],
                cwd=Path(__file__).parents[2],
                env=self.variables,
                stdin=theirs,
                stdout=subprocess.DEVNULL,
                start_new_session=True,
            )
        return ours

    def start(self, arguments, *, env, stdout, stderr, cwd=None):
        """Starts the command with these arguments. `stdout` and `stderr` are open files."""
        request = json.dumps({"arguments": arguments, "env": env, "cwd": str(Path(cwd or ".").absolute())})
        reading, writing = os.pipe()
        with self._lock:
            socket.send_fds(self._requests, [request.encode()], [writing, stdout.fileno(), stderr.fileno()])
        os.close(writing)
        return ForkedProcess(arguments, reading)


class ForkedProcess:
    """What tests use of a `subprocess.Popen`. Its pipe brings the process's id, and later its exit status."""

    def __init__(self, arguments, pipe):
        self.args, self.returncode = arguments, None
        self._pipe, self._lock = pipe, threading.Lock()
        self.pid = self._read_number()

    def _read_number(self):
        data = os.read(self._pipe, _NUMBER.size)
        assert data, "the fork server has ended"
        return _NUMBER.unpack(data)[0]

    def poll(self):
        with self._lock:
            if self.returncode is None and self._has_news(0):
                self.returncode = self._read_number()
                os.close(self._pipe)
        return self.returncode

    def wait(self, timeout=None):
        if self.poll() is None:
            self._has_news(timeout)
            if self.poll() is None:
                raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def _has_news(self, seconds):
        (watched := select.poll()).register(self._pipe, select.POLLIN)
        return watched.poll(seconds and 1000 * seconds)

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _warm_up():
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.disable()
    from chunkserve.cli import verbs
    from chunkserve.compiler.jit import load_kernels
    from chunkserve.compiler.loading import is_compiled
    from chunkserve.http.api import shared_api

    for verb in pkgutil.iter_modules(verbs.__path__):
        importlib.import_module(f"{verbs.__name__}.{verb.name}")
    for name in ("chunkserve.library.world", "chunkserve_storage.postgres.store"):
        with suppress(ImportError):
            importlib.import_module(name)
    shared_api()
    if is_compiled():
        load_kernels("chunkserve")
    gc.freeze()
    gc.enable()


def _fork_for_each_request():
    """Returns only in a new process, which is ready to run the command."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    requests = socket.socket(fileno=0)
    while True:
        request, descriptors, *_ = socket.recv_fds(requests, _MAX_REQUEST_BYTES, 3)
        if not request:
            os._exit(0)
        if not os.fork():
            requests.detach()
            _become_command(*descriptors, **json.loads(request))
            return
        for descriptor in descriptors:
            os.close(descriptor)


def _become_command(pipe, stdout, stderr, *, arguments, env, cwd):
    # Only a parent can learn an exit status, so one more process stays behind to pass it on.
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    if child := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        with suppress(BrokenPipeError):
            os.write(pipe, _NUMBER.pack(status))
        os._exit(0)
    os.setsid()
    os.write(pipe, _NUMBER.pack(os.getpid()))
    os.close(pipe)
    for standard, descriptor in enumerate((os.open(os.devnull, os.O_RDONLY), stdout, stderr)):
        os.dup2(descriptor, standard)
        os.close(descriptor)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.argv[1:] = arguments


if __name__ == "__main__":
    from chunkserve.cli.main import main

    _warm_up()
    _fork_for_each_request()
    main()
