"""The stream as players meet it: the first ground, a step, another's edit, and a crowd."""

import asyncio
import itertools
import math
import queue
import random
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
import orjson
import uvloop
from websockets.asyncio.client import connect

from benchmarks.timing import distant_chunks, fetch, new_server
from tests.support.editing import bearer, set_cell, top_cell
from tests.support.stream_client import move, open_stream, stream_url

PLAYERS = 500
# Each of these sets a cell beside itself once a second.
EDITORS = PLAYERS // 10
WALK_CELLS_PER_SECOND = 10
WALK_SECONDS = 12
MOVES_PER_SECOND = 10
CROSSING_SECONDS = 16 / WALK_CELLS_PER_SECOND
_EDIT_CONNECTIONS = 8


def run(report):
    with new_server() as server:
        first_ground(report, server)
        steps(report, server)
    with new_server() as server:
        edits(report, server)
    with new_server() as server:
        crowd(report, server)


def on_ground(server, chunk):
    """The middle of that column of chunks, just above its topmost ground or water."""
    x, y, z = top_cell(server, 16 * chunk[0] + 8, 16 * chunk[2] + 8)
    return x, max(y + 1, 0), z


def updates(stream):
    """Each update until the view is whole, with its bytes."""
    while True:
        text, meshes = stream.recv(), stream.recv()
        yield (update := orjson.loads(text)), len(text) + len(meshes)
        if not update["pending"]:
            return


def first_ground(report, server):
    places = [on_ground(server, chunk) for chunk in distant_chunks()[:40]]
    over_http = [
        fetch(server.port, f"/v1/lod/{x >> 4}/{y >> 4}/{z >> 4}.quads")[0] for x, y, z in places[:20]
    ]
    first, whole = [], []
    for place in places[20:]:
        with open_stream(server) as stream:
            start = time.perf_counter()
            stream.send(move(place))
            arrivals = [time.perf_counter() - start for update, _ in updates(stream) if update["put"]]
        first.append(arrivals[0])
        whole.append(arrivals[-1])
    report.figure("cold default view as .quads over HTTP, median", 1e3 * statistics.median(over_http), "ms")
    report.figure("cold default view over the stream, median", 1e3 * statistics.median(whole), "ms")
    report.figure("first ground, from the first move, median", 1e3 * statistics.median(first), "ms")
    share = statistics.median(first) / statistics.median(over_http)
    report.target("first ground / cold default view over HTTP", share, at_most=0.2)


def steps(report, server):
    view_bytes, step_bytes = [], []
    for chunk in distant_chunks()[:10]:
        x, y, z = on_ground(server, chunk)
        with open_stream(server) as stream:
            stream.send(move((x, y, z)))
            view_bytes.append(sum(size for _, size in updates(stream)))
            for step in range(1, 13):
                stream.send(move((x + 16 * step, y, z)))
                step_bytes.append(sum(size for _, size in updates(stream)))
    report.figure("default view over the stream, mean", statistics.mean(view_bytes) / 1e3, "kB")
    report.figure("one-chunk step, mean", statistics.mean(step_bytes) / 1e3, "kB")
    report.target("step / view", statistics.mean(step_bytes) / statistics.mean(view_bytes), at_most=0.1)


def edits(report, server):
    headers, pushed, fetched = bearer(server), [], []
    x, y, z = on_ground(server, (3, 0, 3))
    numbers = itertools.count(1)

    def edit():
        cell = {"type": next(numbers), "rotation": 0, "side_a": 22, "side_b": 22}
        server.http.post(
            "/v1/edits", json={"ops": [set_cell((x, y, z), cell)]}, headers=headers
        ).raise_for_status()

    with open_stream(server) as stream:
        stream.send(move((x, y, z)))
        list(updates(stream))
        for _ in range(100):
            time.sleep(random.uniform(0.005, 0.01))  # out of step with the server's polling
            edit()
            acknowledged = time.perf_counter()
            list(updates(stream))
            pushed.append(time.perf_counter() - acknowledged)
    for _ in range(100):
        time.sleep(random.uniform(0.005, 0.01))
        edit()
        fetched.append(fetch(server.port, f"/v1/meshes/0/{x >> 4}/{y >> 4}/{z >> 4}.quads")[0])
    report.figure("edit acknowledged to new mesh pushed, median", 1e3 * statistics.median(pushed), "ms")
    report.figure("the same mesh fetched cold, median", 1e3 * statistics.median(fetched), "ms")
    report.target("pushed / fetched", statistics.median(pushed) / statistics.median(fetched), at_most=5)


class Walker:
    """Its lag runs from a move that re-centres its view until the view is whole again."""

    def __init__(self, stream, start, edits):
        """`edits` is a queue for the cells that it sets, or None."""
        self.stream, self.start, self.lags = stream, start, []
        self._edits = edits
        self._chunk = [at >> 4 for at in start]
        self._awaited = []

    async def join(self):
        await self.stream.send(move(self.start))
        await self._whole_view()

    async def walk(self):
        heading = random.uniform(0, math.tau)
        listening = asyncio.create_task(self._listen())
        # Not all in step, as they would be from the middle of their chunks.
        began = time.perf_counter() + random.uniform(0, CROSSING_SECONDS)
        for tick in range(WALK_SECONDS * MOVES_PER_SECOND):
            due = began + tick / MOVES_PER_SECOND
            await asyncio.sleep(due - time.perf_counter())
            cells = tick * WALK_CELLS_PER_SECOND / MOVES_PER_SECOND
            x, y, z = self.start
            position = x + cells * math.cos(heading), y, z + cells * math.sin(heading)
            if any(abs(at - 16 * index - 8) >= 12 for at, index in zip(position, self._chunk, strict=True)):
                self._chunk = [math.floor(at / 16) for at in position]
                self._awaited.append((self._chunk, due))
            await self.stream.send(move(position))
            if self._edits and tick % MOVES_PER_SECOND == 0:
                self._edits.put(tuple(map(math.floor, position)))
        while self._awaited and not listening.done():
            await asyncio.sleep(0.05)
        assert listening.cancel(), listening.exception()

    async def _whole_view(self):
        while True:
            update, _ = orjson.loads(await self.stream.recv()), await self.stream.recv()
            if not update["pending"]:
                return update["player"]

    async def _listen(self):
        while True:
            chunk = await self._whole_view()
            # A view that was skipped counts as late until a later one is whole. An edit's update ends none.
            chunks = [awaited for awaited, _ in self._awaited]
            count = chunks.index(chunk) + 1 if chunk in chunks else 0
            self.lags += [time.perf_counter() - due for _, due in self._awaited[:count]]
            del self._awaited[:count]


def cpu_seconds(server):
    fields = Path(f"/proc/{server.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / 100


def post_edits(server, cells, headers):
    """Until it takes a None. Returns how many."""
    count = 0
    with closing(HTTPConnection("127.0.0.1", server.port)) as connection:
        for cell in iter(cells.get, None):
            body = orjson.dumps({"ops": [set_cell(cell, "brick")]})
            connection.request("POST", "/v1/edits", body, headers | {"Content-Type": "application/json"})
            response = connection.getresponse()
            answer = response.read()
            assert response.status == 200, answer
            count += 1
    return count


def crowd(report, server):
    # Each on a lap of its own, where the lattice differs, so that they seldom share a mesh.
    chunks = [
        (11 * (n % 23) + 256 * (n % 3), 0, 11 * (n // 23) + 256 * (n // 23 % 3)) for n in range(PLAYERS)
    ]
    starts, cells = [on_ground(server, chunk) for chunk in chunks], queue.SimpleQueue()
    editors = set(random.sample(starts, EDITORS))

    async def simulate():
        walkers = [
            Walker(
                await connect(stream_url(server), max_size=None, proxy=None),
                start,
                cells if start in editors else None,
            )
            for start in starts
        ]
        began = time.perf_counter()
        await asyncio.gather(*(walker.join() for walker in walkers))
        report.figure(
            f"{PLAYERS} players joining at once, until all views are whole", time.perf_counter() - began, "s"
        )
        began, used = time.perf_counter(), cpu_seconds(server)
        await asyncio.gather(*(walker.walk() for walker in walkers))
        report.figure(
            "server's load while they walk",
            (cpu_seconds(server) - used) / (time.perf_counter() - began),
            "cores",
        )
        await asyncio.gather(*(walker.stream.close() for walker in walkers))
        return [lag for walker in walkers for lag in walker.lags]

    with ThreadPoolExecutor(_EDIT_CONNECTIONS) as pool:
        posting = [pool.submit(post_edits, server, cells, bearer(server)) for _ in range(_EDIT_CONNECTIONS)]
        try:
            p50, p99 = 1e3 * np.percentile(uvloop.run(simulate()), [50, 99])
        finally:
            for _ in posting:
                cells.put(None)
    report.figure(f"edits by {EDITORS} of them meanwhile", sum(posted.result() for posted in posting))
    report.figure("server's memory after the walk", server.resident_mib(), "MiB")
    report.figure(f"lag of {PLAYERS} walking players, p50", p50, "ms")
    report.target(f"lag of {PLAYERS} walking players, p99", p99, "ms", at_most=100 * CROSSING_SECONDS)
