"""`python -m benchmarks.soak [MINUTES]`: walkers, edits, falling sand, views and stalled clients at once.

It prints the server's memory, open files and disk each minute. All three should level off.
"""

import asyncio
import json
import random
import socket
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import httpx
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed

from benchmarks.timing import new_server
from tests.support.server import chunkserve

WALKERS = 20
SITES = [(64 * i, 64 * k) for i in range(-3, 3) for k in range(-3, 3)]

counts = Counter()


async def walk(server):
    """Half the walkers start among the building sites. Each reconnects every minute."""
    spread = random.choice([100, 10**6])
    x, z, heading = random.uniform(-spread, spread), random.uniform(-spread, spread), random.choice([-1, 1])
    async with connect(
        f"ws://127.0.0.1:{server.port}/v1/stream?ao=true", max_size=None, proxy=None
    ) as stream:

        async def listen():
            with suppress(ConnectionClosed):  # the next move then fails
                async for _ in stream:
                    counts["stream messages"] += 1

        listening = asyncio.create_task(listen())
        for step in range(240):
            await stream.send(json.dumps({"type": "move", "position": [x + 2.5 * heading * step, 30, z]}))
            await asyncio.sleep(0.25)
        listening.cancel()


async def post(http, path, body):
    counts[f"{path} {(await http.post(path, json=body)).status_code}"] += 1


async def build(http):
    x, z = random.choice(SITES)
    at = [x + random.randrange(32), random.randrange(90), z + random.randrange(32)]
    await post(http, "/v1/edits", {"ops": [{"op": "set", "at": at, "cell": random.choice(["air", "brick"])}]})
    await asyncio.sleep(0.05)


async def pour(http):
    x, z = random.choice(SITES)
    clear = {"op": "fill", "min": [x, 20, z], "max": [x + 31, 120, z + 31], "cell": "air"}
    cell = random.choice(["sand", "water", "smoke"])
    await post(
        http,
        "/v1/edits",
        {"ops": [clear, {"op": "sphere", "center": [x + 16, 100, z + 16], "radius": 5, "cell": cell}]},
    )
    await asyncio.sleep(3)


async def shoot(http):
    origin = [random.uniform(-2048, 2048), 150, random.uniform(-2048, 2048)]
    rays = [
        {"kind": "ray", "origin": origin, "direction": [random.gauss(), -1, random.gauss()]}
        for _ in range(32)
    ]
    await post(http, "/v1/queries", {"queries": rays})
    await asyncio.sleep(0.5)


async def look(http):
    suffix = random.choice([".quads", ".glb", "", ".quads?radius=60&ao=true"])
    async with http.stream(
        "GET", f"/v1/lod/{random.randrange(256)}/0/{random.randrange(256)}{suffix}"
    ) as answer:
        async for _ in answer.aiter_raw():
            pass
    counts[f"/v1/lod {answer.status_code}"] += 1
    await asyncio.sleep(1)


async def stall(server):
    """Asks for much over HTTP and over a stream, and reads nothing for longer than the server waits."""
    stream = await connect(
        f"ws://127.0.0.1:{server.port}/v1/stream?format=glb", max_size=None, proxy=None, ping_interval=None
    )
    await stream.send(json.dumps({"type": "move", "position": [random.randrange(4096), 0, 0]}))
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        connection.sendall(
            b"GET /v1/lod/%d/0/0.glb HTTP/1.1\r\nHost: localhost\r\n\r\n" % random.randrange(256)
        )
        await asyncio.sleep(45)
    stream.transport.abort()
    counts["stalls"] += 1


def disk_mib(folder):
    total = 0
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError):
            total += path.stat().st_blocks / 2048
    return total


async def soak(server, minutes):
    async def repeat(action, argument):
        while True:
            await action(argument)

    token = chunkserve("token", *server.place).stdout.strip()
    headers = {"Authorization": f"Bearer {token}", "Accept-Encoding": "identity"}
    async with (
        httpx.AsyncClient(base_url=server.url, headers=headers, timeout=60, trust_env=False) as http,
        asyncio.TaskGroup() as group,
    ):
        roles = (
            [(walk, server)] * WALKERS
            + [(stall, server)] * 4
            + [(each, http) for each in (build, pour, shoot, look)]
        )
        tasks = [group.create_task(repeat(*role)) for role in roles]
        start, world = time.monotonic(), Path(server.location)
        print("minute  resident MiB  open files  generated MiB  other disk MiB")
        for minute in range(1, minutes + 1):
            await asyncio.sleep(start + 60 * minute - time.monotonic())
            files, generated = (
                len(list(Path(f"/proc/{server.process.pid}/fd").iterdir())),
                disk_mib(world / "generated"),
            )
            other, resident = disk_mib(world) - generated, server.resident_mib()
            print(f"{minute:6}{resident:14.0f}{files:12}{generated:15.1f}{other:16.1f}", flush=True)
        for task in tasks:
            task.cancel()


if __name__ == "__main__":
    with new_server() as running:
        asyncio.run(soak(running, int(sys.argv[1]) if sys.argv[1:] else 20))
        print(dict(counts), f"stopped with status {running.stop()}", running.log, sep="\n")
