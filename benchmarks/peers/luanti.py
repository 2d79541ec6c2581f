"""Luanti (Debian's `minetest-server`) generating and saving 16³ blocks."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

TIMEOUT_SECONDS = 120

SETTINGS = """\
bind_address = 127.0.0.1
ipv6_server = false
server_announce = false
port = {port}
fixed_map_seed = 1
num_emerge_threads = {threads}
mg_name = v7
mg_flags = {no}caves,nodungeons,nolight,{no}decorations,biomes,noores
mgv7_spflags = {no}mountains,{no}ridges,nofloatlands,nocaverns
"""
VIEW_BLOCKS = 33**3

# 35 × 15 × 35 blocks, aligned to the 5³ blocks that Luanti generates at once.
MOD = """\
minetest.after(0, function()
    local started, blocks = minetest.get_us_time(), 0
    local low, high = {x = -272, y = -112, z = -272}, {x = 287, y = 127, z = 287}
    minetest.emerge_area(low, high, function(_, action, remaining)
        -- A block that another thread is generating is reported as cancelled, and counts.
        if action ~= minetest.EMERGE_ERRORED then
            blocks = blocks + 1
        end
        if remaining == 0 then
            local result = string.format("%d %d", blocks, minetest.get_us_time() - started)
            minetest.safe_file_write(minetest.get_worldpath() .. "/result.txt", result)
            minetest.request_shutdown()
        end
    end)
end)
"""


class Run(NamedTuple):
    blocks: int
    generation_seconds: float
    whole_process_seconds: float


def program() -> str | None:
    """The server's path, or None if it is not installed. Debian puts it outside root's PATH."""
    path = os.pathsep.join([*os.get_exec_path(), "/usr/games"])
    return shutil.which("luantiserver", path=path) or shutil.which("minetestserver", path=path)


def generate(threads: int, *, rich: bool = False) -> Run:
    """Its lightest terrain, or if `rich` with caves, mountains, ridges and decorations."""
    server = program()
    if server is None:
        raise FileNotFoundError("Luanti is not installed: apt-get install minetest-server")
    with tempfile.TemporaryDirectory(prefix="luanti-") as home:
        world, settings = Path(home, "world"), Path(home, "minetest.conf")
        mod = world / "worldmods" / "emerge"
        mod.mkdir(parents=True)
        (mod / "mod.conf").write_text("name = emerge\n")
        (mod / "init.lua").write_text(MOD)
        (world / "world.mt").write_text("gameid = devtest\nbackend = sqlite3\n")
        settings.write_text(SETTINGS.format(port=_free_port(), threads=threads, no="" if rich else "no"))

        started = time.perf_counter()
        process = subprocess.run(
            [server, "--world", world, "--config", settings, "--logfile", ""],
            env={**os.environ, "HOME": home},
            capture_output=True,
            text=True,
            timeout=TIMEOUT_SECONDS,
        )
        seconds = time.perf_counter() - started

        if process.returncode != 0:
            raise RuntimeError(f"Luanti failed:\n{process.stderr}")
        blocks, microseconds = map(int, (world / "result.txt").read_text().split())
        return Run(blocks, microseconds / 1e6, seconds)


def view_seconds(runs: int = 3, *, rich: bool = False) -> float:
    """What two threads take for as many blocks as a default view has chunks."""
    timed = [generate(threads=2, rich=rich) for _ in range(runs)]
    return VIEW_BLOCKS * median(run.generation_seconds / run.blocks for run in timed)


def _free_port() -> int:
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])
