"""Real servers on a small file system that really fills up, mounted in a namespace of the test's own."""

import itertools
import os
import shutil
import signal
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path

import pytest

from chunkserve_storage.chunk_files import decode
from chunkserve_storage.opening import open_store
from tests.support.daemons import eventually
from tests.support.editing import bearer, fill, number_in, numbered, read_cell
from tests.support.programs import require
from tests.support.server import COMMAND, Server, environment

PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")
CHUNKS = 6
# As if another program took the last room just after the check for it; and quick to try a flush again.
WITH_NO_RESERVE = (
    sys.executable,
    "-c",
    "from chunkserve_storage.files import store as files; from chunkserve.cli.main import main\n"
    "files.MIN_FREE_BYTES, files.FLUSH_SECONDS = 0, 0.005; main()",
)


class Disk:
    """Commands that start with `enter` see it at `inside`; this process sees it at `outside`."""

    def __init__(self, holder, inside):
        self.enter = (
            require("nsenter"),
            "--target",
            str(holder),
            "--user",
            "--mount",
            "--preserve-credentials",
        )
        self.inside, self.outside = inside, Path(f"/proc/{holder}/root{inside}")
        self._filler = self.outside / "filler"

    def fill(self, *, leave_bytes=0):
        status = os.statvfs(self.outside)
        with self._filler.open("ab") as filler:
            os.posix_fallocate(
                filler.fileno(), filler.tell(), status.f_bavail * status.f_frsize - leave_bytes
            )

    def free(self, size=None):
        os.truncate(self._filler, 0 if size is None else self._filler.stat().st_size - size)

    def serve(self, command):
        server = Server(self.inside / "world", "--generator", "classic", command=(*self.enter, *command))
        server.location = self.outside / "world"
        return server


@pytest.fixture
def disk(tmp_path):
    (tmp_path / "disk").mkdir()
    script = 'mount -t tmpfs -o size=260m,nr_inodes=200 tmpfs "$0" && echo mounted && read line'
    command = [require("unshare"), "--map-root-user", "--mount", "sh", "-c", script, tmp_path / "disk"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("this system allows no private mount namespace")
        yield Disk(holder.pid, tmp_path / "disk")


def write(server, number):
    op = fill((0, 160, 0), (16 * CHUNKS - 1, 160, 0), numbered(number))
    return server.http.post("/v1/edits", json={"ops": [op]}, headers=bearer(server))


def served(server):
    return {number_in(read_cell(server, (16 * x, 160, 0))) for x in range(CHUNKS)}


def in_files(disk):
    return [decode(path.read_bytes())[0] for path in disk.outside.glob("world/edited/*/*.lz4")]


def after_a_crash(server, scratch):
    """What is on the disk now, which the server's own answers might hide behind its caches."""
    server.process.send_signal(signal.SIGSTOP)
    try:
        os.waitpid(server.process.pid, os.WUNTRACED)
        shutil.rmtree(scratch, ignore_errors=True)
        shutil.copytree(server.location, scratch)
    finally:
        server.process.send_signal(signal.SIGCONT)
    with closing(open_store(str(scratch))) as store:
        return {store.get(x << 16 | 10 << 8)[0] for x in range(CHUNKS)}


@pytest.mark.slow
def test_edits_stop_at_the_reserve_and_resume_when_there_is_room(disk):
    with disk.serve(COMMAND) as server:
        assert write(server, 1).status_code == 200
        disk.fill(leave_bytes=255 << 20)
        response = write(server, 2)
        assert response.status_code == 507
        assert "edits need 256 MiB" in response.json()["detail"]
        assert served(server) == {1}
        server.get("/v1/lod/0/10/0.glb", radius=2)
        disk.free()
        assert write(server, 3).status_code == 200
        assert server.stop() == 0
    assert in_files(disk) == [3] * CHUNKS
    assert not any(disk.outside.glob("world/generated/*/*"))


@pytest.mark.slow
def test_disk_that_fills_at_any_page_of_a_commit_or_flush_loses_nothing(disk, tmp_path):
    with disk.serve(WITH_NO_RESERVE) as server:
        write(server, 1)
        eventually(lambda: in_files(disk) == [1] * CHUNKS)
        eventually(lambda: not (server.location / "journal.sqlite-journal").exists())
        disk.fill()
        acknowledged, statuses = 1, []
        for number in range(2, 200):
            statuses.append(write(server, number).status_code)
            acknowledged = number if statuses[-1] == 200 else acknowledged
            assert served(server) == after_a_crash(server, tmp_path / "copy") == {acknowledged}
            if statuses.count(200) > 4 * CHUNKS:
                break
            disk.free(PAGE_BYTES)
        assert set(statuses) == {507, 200}
        eventually(lambda: in_files(disk) == [acknowledged] * CHUNKS)


@pytest.mark.slow
def test_edits_that_cannot_reach_their_files_survive_a_restart_and_get_there_later(disk):
    with disk.serve(WITH_NO_RESERVE) as server:
        # One inode is enough for SQLite's rollback journal, and too few for the chunks' files.
        with suppress(OSError):
            for count in itertools.count():
                (disk.outside / f"inode-{count}").touch()
        assert write(server, 1).status_code == 507
        (disk.outside / "inode-0").unlink()
        assert write(server, 2).status_code == 200
        eventually(lambda: "edits stay in the journal" in server.log)
        (disk.outside / "inode-1").unlink()
        disk.fill()
        assert server.stop() == 0
        assert "journal only" in server.log and "Traceback" not in server.log
    with disk.serve(COMMAND) as server:
        assert (served(server), write(server, 3).status_code, in_files(disk)) == ({2}, 507, [])
        for path in disk.outside.glob("inode-*"):
            path.unlink()
        disk.free()
        eventually(lambda: in_files(disk) == [2] * CHUNKS)


@pytest.mark.slow
def test_world_that_cannot_be_created_for_lack_of_room_is_created_later(disk):
    disk.fill(leave_bytes=PAGE_BYTES)
    command = [*disk.enter, *COMMAND, "serve", "--world", disk.inside / "world", "--port", "0"]
    run = subprocess.run(command, env=environment(), capture_output=True, text=True, timeout=300)
    assert (run.returncode, run.stderr) == (1, "chunkserve: the world's disk is full\n")
    disk.free()
    with disk.serve(COMMAND) as server:
        assert write(server, 1).status_code == 200
