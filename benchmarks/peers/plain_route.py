"""A plain FastAPI route with three int parameters that returns 4 kB, under uvicorn with one worker."""

import subprocess
import sys
from contextlib import contextmanager

from fastapi import FastAPI, Response

from tests.support.daemons import free_port, wait_for_port

app = FastAPI()
_BODY = bytes(4096)


@app.get("/{x}/{y}/{z}")
async def chunk(x: int, y: int, z: int):
    return Response(_BODY)


@contextmanager
def plain_route_url():
    port = free_port()
    command = [
        sys.executable,
        "-m",
        "uvicorn",
        f"{__name__}:app",
        "--port",
        str(port),
        "--log-level",
        "warning",
    ]
    with subprocess.Popen(
        [*command, "--no-access-log", "--no-proxy-headers", "--no-server-header"]
    ) as process:
        try:
            wait_for_port(port, process)
            yield f"http://127.0.0.1:{port}/1/2/3"
        finally:
            process.terminate()
