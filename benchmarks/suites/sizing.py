"""The costs behind the sizing table of docs/performance.md, on PostgreSQL with fsync on. Linux only."""

import asyncio
import contextlib
import itertools
import json
import random
import subprocess
import tempfile
import time

import httpx
from websockets.asyncio.client import connect

from benchmarks.suites.edits import WRK_SCRIPT
from benchmarks.timing import cpu_seconds, fetch, requests_per_second
from tests.support.cluster import ADMIN, SECRET
from tests.support.editing import set_cell
from tests.support.nginx import running_nginx
from tests.support.postgres import execute, running_postgres
from tests.support.server import Server

PLAYERS = 100
# Each player crosses one chunk in this time, and edits one cell in EDIT_SECONDS.
STEP_SECONDS = 4
EDIT_SECONDS = 10
WALK_SECONDS = 10


def run(report):
    with running_postgres(fsync=True) as postgres:
        url = postgres.new_database()
        with _server(url) as server:
            asyncio.run(_players(report, server))
        with _server(url) as writer, _server(url) as follower:
            _edits(report, writer, follower, url)
            with running_nginx(writer.port, follower.port) as (proxy, _):
                regions = writer.get("/v1/lod/0/0/0").json()["regions"]
                path = sorted(regions, key=lambda region: region["triangles"])[len(regions) // 2]["url"]
                report.figure("a median region as GLB", fetch(writer.port, path)[1] / 1000, "kB")
                report.figure("that region from nginx's cache", requests_per_second(proxy + path, 2), "/s")


def _server(url):
    return Server(url, "--seed", 1, env={"CHUNKSERVE_SECRET": SECRET})


class Player:
    """Holds a default view over the stream, as .quads."""

    def __init__(self, socket, number):
        self.socket, self.received_bytes, self.has_view = socket, 0, asyncio.Event()
        # Spread evenly over the whole world, the dearest case: hardly any ground is shared.
        self.position = [410 * (number % 10), 8, 410 * (number // 10)]
        self.reading = asyncio.create_task(self.read())

    async def read(self):
        async for message in self.socket:
            self.received_bytes += len(message)
            if isinstance(message, bytes):
                continue
            update = json.loads(message)
            assert update["type"] == "update", update
            if not update["pending"]:
                self.has_view.set()

    async def move(self, cells=0):
        self.position[0] += cells
        await self.socket.send(json.dumps({"type": "move", "position": self.position}))

    async def walk(self):
        await asyncio.sleep(random.random() / 4)
        for _ in range(4 * WALK_SECONDS):
            await asyncio.gather(self.move(16 / STEP_SECONDS / 4), asyncio.sleep(0.25))

    async def edit(self, http):
        await asyncio.sleep(random.random() * EDIT_SECONDS)
        ops = [set_cell(map(int, self.position), "brick")]
        (await http.post("/v1/edits", json={"ops": ops}, headers=ADMIN)).raise_for_status()


async def _players(report, server):
    async with contextlib.AsyncExitStack() as stack:
        http = await stack.enter_async_context(httpx.AsyncClient(base_url=server.url, trust_env=False))
        address = f"ws://127.0.0.1:{server.port}/v1/stream"
        sockets = [
            await stack.enter_async_context(connect(address, proxy=None, max_size=None))
            for _ in range(PLAYERS)
        ]
        players = [Player(socket, number) for number, socket in enumerate(sockets)]

        async def cost(work):
            """The server's CPU seconds, and the bytes that it sent, for each player."""
            cpu_before, bytes_before = cpu_seconds(server), sum(each.received_bytes for each in players)
            await asyncio.wait_for(asyncio.gather(*work), 120)
            await asyncio.sleep(0.3)  # for the last updates
            sent_bytes = sum(each.received_bytes for each in players) - bytes_before
            return (cpu_seconds(server) - cpu_before) / PLAYERS, sent_bytes / PLAYERS

        cpu, sent = await cost(itertools.chain(*((each.move(), each.has_view.wait()) for each in players)))
        report.figure("a player joins on new ground: server CPU", 1000 * cpu, "ms")
        report.figure("a player joins: sent", sent / 1000, "kB")
        cpu, sent = await cost(itertools.chain(*((each.walk(), each.edit(http)) for each in players)))
        report.figure(f"{PLAYERS} players walk and edit: server CPU", PLAYERS * cpu / WALK_SECONDS, "cores")
        report.figure("a player walks and edits: sent", sent / WALK_SECONDS / 1000, "kB/s")
        report.figure(f"{PLAYERS} players: server's peak memory", server.resident_mib("VmHWM"), "MiB")


def _edits(report, writer, follower, url):
    """The follower has one player, far above the edits, which makes it read every change."""

    async def flood():
        async with connect(f"ws://127.0.0.1:{follower.port}/v1/stream?radius=0", proxy=None) as socket:
            await socket.send(json.dumps({"type": "move", "position": [0, 1000, 0]}))
            await socket.recv()
            before = cpu_seconds(follower), time.monotonic()
            with tempfile.NamedTemporaryFile("w") as script:
                script.write(WRK_SCRIPT.format(authorization=ADMIN["Authorization"], width=4095))
                script.flush()
                command = ["wrk", "-t1", "-c32", "-d4s", "-s", script.name, f"{writer.url}/v1/edits"]
                rate = float(subprocess.check_output(command, text=True).split()[-1])
            return rate, (cpu_seconds(follower) - before[0]) / (time.monotonic() - before[1])

    rate, follower_cores = asyncio.run(flood())
    report.figure("single-cell edits all over the world, 32 clients of one server", rate, "/s")
    report.figure("another worker keeps up with those: CPU", follower_cores, "cores")
    [(size,)] = execute(
        url, "SELECT pg_total_relation_size('chunkserve.chunks') / count(*) FROM chunkserve.chunks"
    )
    report.figure("database size for each edited chunk", size / 1000, "kB")
