"""Luanti (Debian's `minetest-server`) generating and saving 16³ blocks, and finding paths."""

import json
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
mg_name = {generator}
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

# Builds the columns of input.json from y = 0 up, and times each group of trips with each algorithm.
PATH_MOD = """\
minetest.after(0, function()
    local folder = minetest.get_worldpath()
    local input = minetest.parse_json(io.open(folder .. "/input.json"):read("*a"))
    local low, high = {x = 0, y = 0, z = 0}, {x = #input.heights - 1, y = 63, z = #input.heights - 1}
    minetest.emerge_area(low, high, function(_, _, remaining)
        if remaining > 0 then return end
        local map, stone = minetest.get_voxel_manip(), minetest.get_content_id("basenodes:stone")
        local first, last = map:read_from_map(low, high)
        local area, nodes = VoxelArea:new({MinEdge = first, MaxEdge = last}), map:get_data()
        for x, row in ipairs(input.heights) do
            for z, height in ipairs(row) do
                for y = 0, height - 1 do nodes[area:index(x - 1, y, z - 1)] = stone end
            end
        end
        map:set_data(nodes)
        map:write_to_map()
        local lines = {}
        for _, trips in ipairs(input.groups) do
            for _, algorithm in ipairs({"A*", "A*_noprefetch"}) do
                local started, found = minetest.get_us_time(), 0
                for _, t in ipairs(trips) do
                    local from, to = vector.new(t[1], t[2], t[3]), vector.new(t[4], t[5], t[6])
                    if minetest.find_path(from, to, 16, 1, 3, algorithm) then found = found + 1 end
                end
                table.insert(lines, string.format("%d %d", minetest.get_us_time() - started, found))
            end
        end
        minetest.safe_file_write(folder .. "/result.txt", table.concat(lines, " "))
        minetest.request_shutdown()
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
    (blocks, microseconds), seconds = _run(MOD, "v7", threads, rich=rich)
    return Run(blocks, microseconds / 1e6, seconds)


def find_paths(heights: list, groups: list) -> list[tuple[float, int]]:
    """For each group of trips, the faster algorithm's seconds and how many paths it found.

    `heights` [x][z] are those of columns of stone, and a trip is the two cells above the ground at its ends.
    """
    numbers, _ = _run(PATH_MOD, "singlenode", 1, given={"heights": heights, "groups": groups})
    timed = [(time / 1e6, found) for time, found in zip(numbers[::2], numbers[1::2], strict=True)]
    return list(map(min, timed[::2], timed[1::2]))


def _run(
    lua: str, generator: str, threads: int, *, rich: bool = False, given: object = None
) -> tuple[list[int], float]:
    """Runs a mod in a new world. Returns the numbers that it wrote, and the whole process's seconds."""
    server = program()
    if server is None:
        raise FileNotFoundError("Luanti is not installed: apt-get install minetest-server")
    with tempfile.TemporaryDirectory(prefix="luanti-") as home:
        world, settings = Path(home, "world"), Path(home, "minetest.conf")
        mod = world / "worldmods" / "emerge"
        mod.mkdir(parents=True)
        (mod / "mod.conf").write_text("name = emerge\n")
        (mod / "init.lua").write_text(lua)
        (world / "input.json").write_text(json.dumps(given))
        (world / "world.mt").write_text("gameid = devtest\nbackend = sqlite3\n")
        settings.write_text(
            SETTINGS.format(port=_free_port(), generator=generator, threads=threads, no="" if rich else "no")
        )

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
        return list(map(int, (world / "result.txt").read_text().split())), seconds


def view_seconds(runs: int = 3, *, rich: bool = False) -> float:
    """What two threads take for as many blocks as a default view has chunks."""
    timed = [generate(threads=2, rich=rich) for _ in range(runs)]
    return VIEW_BLOCKS * median(run.generation_seconds / run.blocks for run in timed)


def _free_port() -> int:
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])
