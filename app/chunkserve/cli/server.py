"""Runs the application under uvicorn, in this process or in several workers."""

import functools
import gc
import logging.config
import multiprocessing
import os
import signal
import socket
import sys
import tempfile
import threading
from collections.abc import Callable

import uvicorn
from starlette.types import ASGIApp
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors import Multiprocess

from chunkserve.cli.logs import log_config
from chunkserve.compiler.loading import KERNELS
from chunkserve.errors import Problem
from chunkserve.http.access.tokens import Access
from chunkserve.http.application import Application
from chunkserve.http.protocols.connections import CONNECTIONS
from chunkserve.http.protocols.stream_protocol import StreamProtocol
from chunkserve.http.protocols.timeouts import HttpProtocol
from chunkserve.http.worlds import Worlds
from chunkserve.runtime import descriptors, metrics
from chunkserve.runtime.builds import BUILDS, usable_cores
from chunkserve.runtime.cache import MIB
from chunkserve.runtime.gauges import sample_gauges
from chunkserve.runtime.heap import tune_heap
from chunkserve.settings import Settings
from chunkserve.world.world import OpenWorld
from chunkserve_storage.background import Background
from chunkserve_storage.store import StoreError

_DRAIN_SECONDS = 5
# The event loop waits this long for a build thread after each system call. Python's default is 5 ms.
_GIL_TURN_SECONDS = 0.001
# More than a view makes and drops again. Python's default is 700 or 2,000.
_OBJECTS_BETWEEN_COLLECTIONS = 10_000
# A scrape reaches one worker, so the others must have left their gauges up to date.
_SAMPLE_SECONDS = 1

_log = logging.getLogger("chunkserve.server")


class _Supervisor(Multiprocess):
    def run(self) -> None:
        super().run()
        if any(process.exitcode == STARTUP_FAILURE for process in self.processes):
            raise Problem("a worker cannot start; the log above has the cause")

    def init_processes(self) -> None:
        """Workers inherit the ignoring, so that Ctrl-C during their imports prints no traceback."""
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        super().init_processes()
        signal.signal(signal.SIGINT, handler)

    def keep_subprocess_alive(self) -> None:
        for process in self.processes:
            # With the worker's end of the pipe open here too, a health check would not notice a death.
            process.child_conn.close()
        before = {process.pid for process in self.processes}
        super().keep_subprocess_alive()
        for pid in filter(None, before - {process.pid for process in self.processes}):
            _log.warning("worker %d died, and a new one takes its place", pid)
            metrics.forget_worker(pid)


def prepare_process(settings: Settings) -> None:
    # Until it serves there is nothing to finish, and an exception raised inside Numba may be swallowed.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: os._exit(0))
    logging.config.dictConfig(log_config(settings.log_format))
    logging.captureWarnings(True)


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise Problem(
            f"cannot listen on {host} port {port}: {cause}; choose another --host or --port"
        ) from None
    listener.set_inheritable(True)
    return listener


def url_of(settings: Settings, listener: socket.socket) -> str:
    port = listener.getsockname()[1]
    host = {"0.0.0.0": "127.0.0.1", "": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def serve(
    settings: Settings,
    world: OpenWorld | None,
    listener: socket.socket,
    greet: Callable[[], None],
    *,
    on_open: Callable[[Application], None] = lambda _: None,
) -> None:
    """Returns after SIGTERM or Ctrl-C, with `world` closed. There is none with `--worlds`.

    If the kernels fail, it stops and raises.
    `on_open` is handed the application of a server with one world and one worker.
    """
    # Here, so that a bad secret is one message and no loop of restarting workers.
    if secret := settings.secret.get_secret_value() if settings.secret else world and world.secret():
        Access(secret)
    descriptors.raise_limit()
    greet()
    if settings.workers == 1:
        server = uvicorn.Server(_config(settings, lambda: _application(settings, world, on_open)))
        # For the time before uvicorn listens for them, and after, when it raises the signal again.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, server.handle_exit)
        KERNELS.on_failure(lambda: setattr(server, "should_exit", True))
        server.run([listener])
        if KERNELS.failure:
            raise KERNELS.failure
    else:
        if world:
            world.close()
        with tempfile.TemporaryDirectory(prefix="chunkserve-metrics-") as folder:
            os.environ[metrics.FOLDER_VARIABLE] = folder
            _Supervisor(_config(settings, functools.partial(_worker_application, settings)), [listener]).run()


def _config(settings: Settings, factory: Callable[[], ASGIApp]) -> uvicorn.Config:
    return uvicorn.Config(
        factory,
        factory=True,
        workers=settings.workers,
        http=HttpProtocol,
        ws=StreamProtocol,
        lifespan="on",
        log_config=log_config(settings.log_format),
        # Below this level uvicorn logs the query strings of streams.
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=_DRAIN_SECONDS,
        timeout_worker_healthcheck=30,
        ws_max_size=MIB,
    )


def _application(
    settings: Settings, world: OpenWorld | None, on_open: Callable[[Application], None] = lambda _: None
) -> ASGIApp:
    """Also tunes the process, which is the server's own here."""
    tune_heap()
    sys.setswitchinterval(_GIL_TURN_SECONDS)
    BUILDS.threads = settings.threads or max(usable_cores() // settings.workers, 1)
    # Full collections would otherwise walk all of Numba's objects in the middle of requests.
    KERNELS.ready.add_done_callback(lambda _: gc.freeze())
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    shares = descriptors.shares(has_many_worlds=settings.worlds is not None)
    CONNECTIONS.limit = shares.connections
    if settings.worlds:
        return Worlds(settings, settings.worlds, shares.open_worlds)
    application = Application(settings)
    application.open(world)
    on_open(application)
    return application


def _sample() -> float:
    sample_gauges()
    return _SAMPLE_SECONDS


def _worker_application(settings: Settings) -> ASGIApp:
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    # With this status the supervisor stops too, as a new worker would fail in the same way.
    KERNELS.on_failure(lambda: os._exit(STARTUP_FAILURE))
    Background("gauges", _sample).wake()
    try:
        return _application(settings, None)
    except (Problem, StoreError) as error:
        _log.error("this worker cannot start, and another will try: %s", error)
        sys.exit(1)


def _stop_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
