"""What light and textures add to a cold view, and how soon a new lamp shines on the stream."""

import random
import time
from collections import Counter
from statistics import median

from benchmarks.suites.stream import on_ground, updates
from benchmarks.timing import fetch, new_server
from tests.support.editing import edit, fill, set_cell
from tests.support.stream_client import move, open_stream

PLACES = 12
# Each option beside what it is measured against.
KINDS = {
    "plain": ".quads",
    "light": ".quads?light=true",
    "ao": ".quads?ao=true",
    "light and ao": ".quads?light=true&ao=true",
    "uv": ".glb?uv=true",
    "textures": ".glb?textures=true",
}


def run(report):
    seed = random.randrange(10**6)
    views(report, seed)
    with new_server("--seed", seed) as server:
        lamps(report, server)


def views(report, seed):
    """Every kind gets the same places, in a server of its own. They are too far apart to share any work."""
    chunks = random.sample([(51 * i, 0, 51 * k) for i in range(5) for k in range(5)], PLACES + 1)
    seconds, sizes = Counter(), Counter()
    for name, suffix in KINDS.items():
        with new_server("--seed", seed) as server:
            _, *answers = (fetch(server.port, "/v1/lod/{}/{}/{}".format(*chunk) + suffix) for chunk in chunks)
        seconds[name], sizes[name] = map(sum, zip(*answers, strict=True))
        report.figure(
            f"cold view, {name} ({sizes[name] / PLACES / 1e6:.2f} MB)", 1e3 * seconds[name] / PLACES, "ms"
        )
    report.target("light over plain", seconds["light"] / seconds["plain"], at_most=2)
    report.target("light and ao over ao", seconds["light and ao"] / seconds["ao"], at_most=2)
    report.target("the same, in bytes", sizes["light and ao"] / sizes["ao"], at_most=1.6)
    report.target("textures over uv", seconds["textures"] / seconds["uv"], at_most=1.3)
    report.target("the same, in bytes", sizes["textures"] / sizes["uv"], at_most=1.3)


def lamps(report, server):
    """In a hall on the corner of four level-1 regions, with the viewer's options."""
    x, y, z = on_ground(server, (1, 0, 1))
    edit(server, fill((x - 8, y, z - 8), (x + 24, y + 9, z + 24), "brick"))
    edit(server, fill((x - 7, y + 1, z - 7), (x + 23, y + 8, z + 23), "air"))
    times = []
    with open_stream(server, {"light": "true", "ao": "true", "textures": "true"}) as stream:
        stream.send(move((x, y + 2, z)))
        list(updates(stream))
        for _ in range(60):
            at = x + random.randrange(4, 12), y + random.randrange(1, 9), z + random.randrange(4, 12)
            time.sleep(random.uniform(0.005, 0.01))
            start = time.perf_counter()
            edit(server, set_cell(at, "lamp"))
            list(updates(stream))
            times.append(time.perf_counter() - start)
            edit(server, set_cell(at, "air"))
            list(updates(stream))
    report.target(
        "a lamp's request to all its light on the stream, median", 1e3 * median(times), "ms", at_most=20
    )
