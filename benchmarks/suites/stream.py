"""The stream as players meet it: the first ground, a step, and another's edit."""

import itertools
import random
import statistics
import time

import orjson

from benchmarks.timing import distant_chunks, fetch, new_server
from tests.support.editing import bearer, set_cell, top_cell
from tests.support.stream_client import move, open_stream


def run(report):
    with new_server() as server:
        first_ground(report, server)
        steps(report, server)
    with new_server() as server:
        edits(report, server)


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
