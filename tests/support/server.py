"""The real command, and real server processes on loopback."""

import os
import re
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import httpx

from tests.support.daemons import eventually
from tests.support.fork_server import ForkServer
from tests.support.programs import ROOT

COMMAND = (sys.executable, "-m", "chunkserve.cli")


def environment(**variables):
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("CHUNKSERVE_") or name == "CHUNKSERVE_CACHE_DIR"
    }
    return inherited | {"PYTHONPATH": f"{ROOT}/app:{ROOT}/storage", "COLUMNS": "200"} | variables


_FORK_SERVER = ForkServer(environment())
# A process reads these only after its imports, so a fork may have other values than the fork server.
_READ_LATE = re.compile(r"CHUNKSERVE_(?!CACHE_DIR).*|AWS_.*|PYTEST_.*|.*_PROXY", re.IGNORECASE)


def can_fork(variables, options):
    """Whether a fork would act as the real command does. Benchmarks time starts, so only tests fork."""
    changed = {name for name, _ in variables.items() ^ _FORK_SERVER.variables.items()}
    is_test = "PYTEST_CURRENT_TEST" in variables
    return is_test and options.keys() <= {"cwd"} and all(map(_READ_LATE.fullmatch, changed))


def chunkserve(*arguments, env=None, check=False, **options):
    """Runs one verb to its end, and returns a `CompletedProcess`."""
    arguments, variables = list(map(str, arguments)), environment(**env or {})
    if not can_fork(variables, options):
        options |= {"capture_output": True, "text": True, "timeout": 300}
        return subprocess.run([*COMMAND, *arguments], env=variables, check=check, **options)
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        process = _FORK_SERVER.start(arguments, env=variables, stdout=stdout, stderr=stderr, **options)
        try:
            process.wait(300)
        finally:
            process.kill()
        stdout.seek(0), stderr.seek(0)
        done = subprocess.CompletedProcess(arguments, process.returncode, stdout.read(), stderr.read())
    if check:
        done.check_returncode()
    return done


def compilers(cache):
    """The processes that compile into this cache folder."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if b"compile_jobs" in (process / "cmdline").read_bytes():
                found += [process] * (str(cache).encode() in (process / "environ").read_bytes())
    return found


class Server:
    """A server process. `location` is a store, or with `many` a folder of worlds.

    `http` asks for no compression. A test of the start itself gives `command` or `wait=False`, and then gets
    a new interpreter instead of a fork.
    """

    def __init__(self, location, *flags, env=None, wait=True, command=None, many=False, **options):
        self.location = str(location)
        flag = "--worlds" if many else "--store" if "://" in self.location else "--world"
        self.place = (flag, self.location)
        self._log = tempfile.NamedTemporaryFile(suffix=".log")  # noqa: SIM115
        arguments = [*self.verb(), *(() if "--port" in flags else ("--port", "0")), *map(str, flags)]
        variables, outputs = environment(**env or {}), {"stdout": self._log, "stderr": self._log}
        if command is None and wait and can_fork(variables, options):
            self.process = _FORK_SERVER.start(arguments, env=variables, **outputs, **options)
        else:
            self.process = subprocess.Popen(
                [*(command or COMMAND), *arguments],
                env=variables,
                start_new_session=True,
                **outputs,
                **options,
            )
        self.http = None
        try:
            self.url = self._await(lambda: re.search(r"Viewer: (http://[^/]+)/", self.log))[1]
            self.port = int(self.url.rpartition(":")[2])
            headers = {"Accept-Encoding": "identity"}
            self.http = httpx.Client(
                base_url=self.url, headers=headers, timeout=120, trust_env=False, verify=False
            )
            if wait:
                self._await(self.is_ready)
        except BaseException:
            self.kill()
            raise

    def verb(self):
        return "serve", *self.place

    def _await(self, condition):
        def holds():
            assert self.process.poll() is None, f"the server ended:\n{self.log}"
            return condition()

        return eventually(holds, 300)

    def is_ready(self):
        with suppress(httpx.TransportError):
            return self.http.get("/readyz", timeout=2).is_success

    @property
    def log(self):
        return Path(self._log.name).read_text()

    def get(self, path, **parameters):
        """The answer, which must be a 200."""
        response = self.http.get(path, params=parameters or None)
        assert response.status_code == 200, response.text
        return response

    def resident_mib(self, field="VmRSS"):
        return (
            int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[1])
            / 1024
        )

    def stop(self):
        """With SIGTERM; returns the exit status."""
        self.process.terminate()
        try:
            return self.process.wait(30)
        finally:
            self.kill()

    def kill(self):
        """With SIGKILL, its workers too."""
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        if self.http:
            self.http.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()


class PreviewServer(Server):
    """`location` is a terrain file."""

    def verb(self):
        return "preview", self.location
