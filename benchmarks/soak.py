"""`python -m benchmarks.soak [MINUTES [WALKERS]]`: all that a busy game does to a server, at once.

It prints the server's memory, open files and disk each minute, and exits with 1 unless they level off.
"""

import asyncio
import json
import random
import socket
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import httpx
import numpy as np
import tomlkit
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed

import chunkserve
from benchmarks.levelling import Reading, judge_levelling, read_usage
from benchmarks.report import Report
from chunkserve.runtime.blocking import run_blocking
from tests.support.server import Server
from tests.support.server import chunkserve as command

# Small, so that history is trimmed from the first minutes on.
HISTORY_BYTES = 1 << 20
READINGS_A_MINUTE = 12
SITES = [(64 * i, 64 * k) for i in range(-2, 2) for k in range(-2, 2)]
STREAM_OPTIONS = [
    "ao=true&caves=4&normals=true",
    "patches=true&changes=true&cells=true&data=true",
    "ao=true&light=true&patches=true&data=true",
]
SHAPES = "slab", "stairs", "fence", "door", "torch", "chest"

counts = Counter()


async def walk(server):
    """Half the walkers start among the building sites. Each reconnects every minute."""
    spread = random.choice([100, 10**6])
    x, z, heading = random.uniform(-spread, spread), random.uniform(-spread, spread), random.choice([-1, 1])
    async with connect(
        f"ws://127.0.0.1:{server.port}/v1/stream?{random.choice(STREAM_OPTIONS)}", max_size=None, proxy=None
    ) as stream:

        async def listen():
            with suppress(ConnectionClosed):  # the next move then fails
                async for message in stream:
                    if isinstance(message, str):
                        counts["updates"] += 1
                        counts["patches"] += len(json.loads(message).get("patch", ()))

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
    cell = random.choice(["air", "brick", "lamp"])
    await post(http, "/v1/edits", {"ops": [{"op": "set", "at": at, "cell": cell}]})
    await asyncio.sleep(0.2)


async def furnish(http):
    """Places a shape that holds data, and changes that data."""
    x, z = random.choice(SITES)
    at = [x + random.randrange(32), random.randrange(90), z + random.randrange(32)]
    cell = {"material": "planks", "shape": random.choice(SHAPES), "rotation": random.randrange(24)}
    await post(
        http, "/v1/edits", {"ops": [{"op": "set", "at": at, "cell": cell, "data": {"items": ["axe"]}}]}
    )
    await post(http, "/v1/edits", {"ops": [{"op": "data", "at": at, "data": {"text": "x" * at[1]}}]})
    answer = await http.get(f"/v1/data?min={x},0,{z}&max={x + 31},90,{z + 31}")
    counts["cells with data read"] += len(answer.json()["cells"])
    await asyncio.sleep(0.5)


async def find_path(http):
    x, z = random.choice(SITES)
    rays = [
        {
            "kind": "ray",
            "origin": [x + random.uniform(0, 32), 200, z + random.uniform(0, 32)],
            "direction": [0, -1, 0],
        }
        for _ in range(2)
    ]
    hits = (await http.post("/v1/queries", json={"queries": rays})).json()["results"]
    if all(hits):
        origin, goal = (np.add(hit["point"], (0, 0.9, 0)).tolist() for hit in hits)
        path = {"kind": "path", "origin": origin, "goal": goal, "half_extents": [0.3, 0.9, 0.3]}
        [found] = (await http.post("/v1/queries", json={"queries": [path]})).json()["results"]
        counts["paths found"] += found["complete"]
    await asyncio.sleep(0.5)


async def pour(http):
    x, z = random.choice(SITES)
    clear = {"op": "reset", "min": [x - 16, -32, z - 16], "max": [x + 47, 120, z + 47]}
    cell = random.choice(["sand", "water", "smoke"])
    await post(
        http,
        "/v1/edits",
        {"ops": [clear, {"op": "sphere", "center": [x + 16, 100, z + 16], "radius": 5, "cell": cell}]},
    )
    await asyncio.sleep(6)


async def flood(http, shores):
    """Digs into a shore, lets the sea run in, and rolls both back."""
    x, z = random.choice(shores)
    since = datetime.now(UTC).isoformat()
    pit = {"min": [x, -12, z - 6], "max": [x + 12, -2, z + 6]}
    await post(http, "/v1/edits", {"ops": [{"op": "fill", **pit, "cell": "air"}]})
    await asyncio.sleep(5)
    cell = (await http.get(f"/v1/cells/{x + 3}/-12/{z}")).json()
    counts["floods"] += cell.get("side_a", 0) != 0
    await post(http, "/v1/rollback", {"since": since, **pit})


async def follow_history(http):
    """From the newest entry on, until trimming overtakes it."""
    answer = await http.get("/v1/history?newest=true&limit=1")
    while answer.is_success:
        counts["entries followed"] += len(answer.json()["entries"])
        await asyncio.sleep(0.5)
        answer = await http.get(f"/v1/history?after={answer.json()['next']}&wait=5")
    counts[f"/v1/history {answer.status_code}"] += 1
    await asyncio.sleep(1)


async def shoot(http):
    origin = [random.uniform(-2048, 2048), 150, random.uniform(-2048, 2048)]
    rays = [
        {"kind": "ray", "origin": origin, "direction": [random.gauss(), -1, random.gauss()]}
        for _ in range(32)
    ]
    await post(http, "/v1/queries", {"queries": rays})
    await asyncio.sleep(0.5)


async def look(http):
    suffix = random.choice(
        [
            ".quads",
            ".glb",
            "",
            ".quads?radius=60&ao=true",
            ".glb?radius=8&light=true&textures=true&compact=true",
        ]
    )
    async with http.stream(
        "GET", f"/v1/lod/{random.randrange(256)}/0/{random.randrange(256)}{suffix}"
    ) as answer:
        async for _ in answer.aiter_raw():
            pass
    counts[f"/v1/lod {answer.status_code}"] += 1
    await asyncio.sleep(2)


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


def create_world(folder):
    """Returns the x and z of some cells of land with the sea at their west side."""
    with chunkserve.open(folder, create=True) as world:
        materials = world.read((-512, -2, -512), (511, -2, 511))[:, 0, :, 2]
    settings = folder / "world.toml"
    document = tomlkit.parse(settings.read_text())
    document["history"] = {"bytes": HISTORY_BYTES}
    settings.write_text(tomlkit.dumps(document))
    is_sea = materials == next(entry["id"] for entry in document["palette"] if entry["name"] == "sea")
    shores = np.argwhere(is_sea[:-1] & ~is_sea[1:]) + np.array([1 - 512, -512])
    return random.sample(shores.tolist(), 8)


async def soak(server, shores, report, minutes=20, walkers=12):
    async def repeat(action, *arguments):
        while True:
            await action(*arguments)

    token = command("token", *server.place).stdout.strip()
    headers = {"Authorization": f"Bearer {token}", "Accept-Encoding": "identity"}
    limits = httpx.Limits(keepalive_expiry=2)  # or a request could meet the server's close after 5 s
    async with (
        httpx.AsyncClient(
            base_url=server.url, headers=headers, limits=limits, timeout=120, trust_env=False
        ) as http,
        asyncio.TaskGroup() as group,
    ):
        roles = (
            [(walk, server)] * walkers
            + [(stall, server)] * 2
            + [(each, http) for each in (build, furnish, find_path, pour, follow_history, shoot, look)]
            + [(flood, http, shores)]
        )
        tasks = [group.create_task(repeat(*role)) for role in roles]
        start, readings = time.monotonic(), []
        print("minute", *(f"{name:>16}" for name in Reading._fields))
        for number in range(1, minutes * READINGS_A_MINUTE + 1):
            await asyncio.sleep(start + 60 * number / READINGS_A_MINUTE - time.monotonic())
            readings.append(await run_blocking(lambda: read_usage(server)))
            if number % READINGS_A_MINUTE == 0:
                print(
                    f"{number // READINGS_A_MINUTE:6}",
                    *(f"{each:16.1f}" for each in readings[-1]),
                    flush=True,
                )
        for task in tasks:
            task.cancel()
        oldest = await http.get("/v1/history?after=0&limit=1")
        counts["histories trimmed"] += oldest.status_code == 410 or "falling_trimmed" in oldest.json()
    judge_levelling(readings, report)


def main():
    report = Report()
    with tempfile.TemporaryDirectory() as folder:
        world = Path(folder) / "world"
        shores = create_world(world)
        with Server(world) as server:
            asyncio.run(soak(server, shores, report, *map(int, sys.argv[1:])))
            report.target("the server's exit status", abs(server.stop()), "", at_most=0)
            print(dict(counts), server.log, sep="\n")
    seen = "patches", "floods", "/v1/rollback 200", "entries followed", "histories trimmed"
    for name in (*seen, "cells with data read", "paths found"):
        report.target(name, counts[name], "", at_least=1)
    errors = sum(count for name, count in counts.items() if name.endswith(" 500"))
    report.target("server errors", errors + server.log.count("Traceback"), "", at_most=0)
    sys.exit(bool(report.misses))


if __name__ == "__main__":
    main()
