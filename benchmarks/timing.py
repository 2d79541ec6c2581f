"""Clocks, clients and servers that the suites share."""

import random
import re
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from http.client import HTTPResponse
from pathlib import Path

from tests.support.server import Server

_SINK = bytearray(1 << 20)


def seconds(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def best_seconds(action, repeats=30):
    return min(seconds(action) for _ in range(repeats))


def cpu_seconds(server):
    """Linux numbers a process's clock like this, and it is far finer than the ticks in /proc."""
    return time.clock_gettime(~server.process.pid << 3 | 2)


def fetch(port, path, headers=""):
    """Seconds from connecting to the last byte of a 200, and the body's length."""
    start, length = time.perf_counter(), 0
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.sendall(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n".encode())
        with HTTPResponse(connection) as response:
            response.begin()
            assert response.status == 200, (path, response.read())
            while count := response.readinto(_SINK):
                length += count
    return time.perf_counter() - start, length


def requests_per_second(url, duration_seconds=3):
    output = subprocess.run(
        ["wrk", "-t1", "-c32", f"-d{duration_seconds}s", url], capture_output=True, text=True, check=True
    ).stdout
    assert "Non-2xx" not in output, output
    return float(re.search(r"Requests/sec:\s+([\d.]+)", output)[1])


def distant_chunks():
    """49 player chunks over the whole world, in random order, whose default views share no ground."""
    chunks = [(36 * i, 0, 36 * k) for i in range(7) for k in range(7)]
    random.shuffle(chunks)
    return chunks


@contextmanager
def new_server(*flags):
    """On a new world with a random seed, unless the flags give one."""
    seed = () if "--seed" in flags else ("--seed", random.randrange(10**6))
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder) / "world", *seed, *flags) as server:
        yield server
