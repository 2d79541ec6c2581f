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
from tests.support.programs import ROOT

COMMAND = (sys.executable, "-m", "chunkserve.cli")


def environment(**variables):
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("CHUNKSERVE_") or name == "CHUNKSERVE_CACHE_DIR"
    }
    return inherited | {"PYTHONPATH": f"{ROOT}/app:{ROOT}/storage", "COLUMNS": "200"} | variables


def chunkserve(*arguments, env=None, **options):
    """Runs one verb to its end."""
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(
        command, env=environment(**env or {}), capture_output=True, text=True, timeout=300, **options
    )


def compilers(cache):
    """The processes that compile into this cache folder."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if b"compile_jobs" in (process / "cmdline").read_bytes():
                found += [process] * (str(cache).encode() in (process / "environ").read_bytes())
    return found


class Server:
    """`location` is a store, or with `many` a folder of worlds. `http` asks for no compression."""

    def __init__(self, location, *flags, env=None, wait=True, command=COMMAND, many=False, **options):
        self.location = str(location)
        flag = "--worlds" if many else "--store" if "://" in self.location else "--world"
        self.place = (flag, self.location)
        self._log = tempfile.NamedTemporaryFile(suffix=".log")  # noqa: SIM115
        self.process = subprocess.Popen(
            [*command, *self.verb(), *(() if "--port" in flags else ("--port", "0")), *map(str, flags)],
            env=environment(**env or {}),
            stdout=self._log,
            stderr=subprocess.STDOUT,
            start_new_session=True,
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
