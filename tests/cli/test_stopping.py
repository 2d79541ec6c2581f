"""Signals at awkward moments, and clients that vanish."""

import os
import signal
import socket
import struct
import subprocess
import sys
import time
from contextlib import closing

import pytest

from chunkserve_storage.locks import FileLock
from tests.support.daemons import eventually
from tests.support.raw_streams import raw_frame, raw_stream
from tests.support.server import COMMAND, compilers, environment
from tests.support.stream_client import move

CLASSIC = ("--generator", "classic")


@pytest.mark.parametrize(("number", "workers"), [(signal.SIGTERM, 1), (signal.SIGINT, 1), (signal.SIGINT, 2)])
@pytest.mark.slow
def test_signal_during_the_first_compilation_ends_it_all_quietly(start_server, tmp_path, number, workers):
    cache = tmp_path / "cache"
    server = start_server(
        *CLASSIC, "--workers", workers, env={"CHUNKSERVE_CACHE_DIR": str(cache)}, wait=False
    )
    eventually(lambda: compilers(cache), 120)
    # A terminal sends Ctrl-C to the whole group.
    (os.killpg if number == signal.SIGINT else os.kill)(server.process.pid, number)
    assert (server.process.wait(30), "Traceback" in server.log) == (0, False), server.log
    eventually(lambda: not compilers(cache))
    assert list(cache.glob("compiled-*")) == []


def test_sigterm_ends_a_server_that_waits_for_another_to_compile(start_server, tmp_path):
    (cache := tmp_path / "cache").mkdir()
    with closing(FileLock(cache / "compiling.lock")) as lock, lock.held():
        server = start_server(*CLASSIC, env={"CHUNKSERVE_CACHE_DIR": str(cache)}, wait=False)
        assert server.http.get("/readyz").status_code == 503
        assert server.stop() == 0


def test_ctrl_c_while_workers_start_prints_no_traceback(start_server):
    server = start_server(*CLASSIC, "--workers", 2, wait=False)
    time.sleep(0.3)
    os.killpg(server.process.pid, signal.SIGINT)
    assert (server.process.wait(60), "Traceback" in server.log) == (0, False), server.log


def test_sigterm_while_the_world_is_made_is_a_clean_stop(tmp_path):
    variables = environment(CHUNKSERVE_CACHE_DIR=str(tmp_path / "cache"))
    command = [*COMMAND, "serve", "--world", tmp_path / "world", "--port", "0"]
    with subprocess.Popen(
        command, env=variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as process:
        assert b"compiling" in process.stdout.readline()
        process.terminate()
        assert (process.wait(30), b"Traceback" in process.stdout.read()) == (0, False)


def test_ctrl_c_inside_a_callback_from_c_still_ends_a_verb():
    script = (
        "import ctypes, signal, sys, chunkserve.cli.main as cli, chunkserve.cli.verbs.verify as verb\n"
        "signal.signal(2, signal.default_int_handler)\n"  # a shell's background jobs ignore it
        "verb.run = lambda: ctypes.CFUNCTYPE(None)(lambda: signal.raise_signal(2))()\n"
        "sys.argv[1:] = ['verify']\n"
        "cli.main()"
    )
    done = subprocess.run([sys.executable, "-c", script], env=environment(), capture_output=True)
    assert (done.returncode, done.stderr) == (130, b"")


@pytest.mark.slow
def test_streams_that_break_off_in_any_way_leave_no_traceback(start_server):
    server = start_server(*CLASSIC)
    endings = [b"", raw_frame(b"\x03\xe8", opcode=8), raw_frame(b"\xff", opcode=11), raw_frame(b"{")]
    lingering = []
    for lap in range(24):
        stream = raw_stream(server, {"format": ("glb", "quads")[lap % 2], "radius": 8})
        stream.sendall(raw_frame(move((lap * 300, 0, 0)).encode()))
        stream.recv(1) if lap % 3 == 0 else time.sleep(0.1 * (lap % 3 - 1))
        stream.sendall(endings[lap // 2 % 4])
        if lap < 12:
            stream.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            stream.close()
        lingering.append(stream)
    server.get("/v1/lod/0/0/0", radius=8)
    assert (server.stop(), "Traceback" in server.log) == (0, False), server.log
    for stream in lingering:
        stream.close()
