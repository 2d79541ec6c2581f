"""Start-up, small requests cold and cached, and memory."""

import random
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.peers.plain_route import plain_route_url
from benchmarks.timing import fetch, new_server, requests_per_second
from tests.support.server import Server


def run(report):
    start_up(report)
    with new_server() as server:
        cached(report, server)
        cold(report, server)
        for _ in range(500):
            x, z, suffix = random.randrange(-9999, 9999), random.randrange(-9999, 9999), random.choice(_VIEWS)
            fetch(server.port, f"/v1/lod/{x}/0/{z}{suffix}")
        report.target("resident after 500 different views", server.resident_mib(), "MiB", at_most=600)


_VIEWS = (".quads", ".quads?ao=true", ".glb", "")


def start_up(report):
    with tempfile.TemporaryDirectory() as folder:

        def seconds_to_ready():
            start = time.perf_counter()
            with Server(Path(folder) / "world", env={"CHUNKSERVE_CACHE_DIR": f"{folder}/cache"}):
                return time.perf_counter() - start

        report.target("ready, the first time", seconds_to_ready(), "s", at_most=45)
        report.target("ready, once compiled", median(seconds_to_ready() for _ in range(5)), "s", at_most=2)


def cached(report, server):
    x, y, z = server.get("/v1/world").json()["spawn"]["cell"]
    ground = f"{x >> 4}/{y - 1 >> 4}/{z >> 4}"
    paths = {"chunk": f"/v1/chunks/{ground}.lz4", "mesh": f"/v1/meshes/1/{ground}.quads"}
    with plain_route_url() as plain:
        urls = {"plain": plain} | {name: server.url + path for name, path in paths.items()}
        rounds = [{name: requests_per_second(url, 2) for name, url in urls.items()} for _ in range(3)]
    rates = {name: median(each[name] for each in rounds) for name in urls}
    report.figure("a plain FastAPI route (4 kB)", rates["plain"], "requests/s")
    for name, path in paths.items():
        report.figure(
            f"a cached {name} ({fetch(server.port, path)[1] / 1000:.1f} kB)", rates[name], "requests/s"
        )
        report.target(f"a cached {name} against the plain route", rates[name] / rates["plain"], at_least=2)


def cold(report, server):
    """Each on a new connection. /healthz is the floor: routing and no work."""
    paths = ["/healthz", "/v1/cells/{}/0/{}", "/v1/chunks/{}/0/{}.bytes"]
    paths += [f"/v1/meshes/{level}/{{}}/0/{{}}.glb" for level in range(4)]
    for path in paths:
        times = [fetch(server.port, path.format(*random.sample(range(4096), 2)))[0] for _ in range(200)]
        report.figure(f"cold {path.format('x', 'z')}", 1000 * median(times), "ms")
