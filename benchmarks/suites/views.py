"""Views and maps over HTTP, on ground that was never asked for."""

import random
from collections import defaultdict
from statistics import mean

from benchmarks.timing import distant_chunks, fetch, new_server

WORLDS = 3
# Each kind gets 7 of the 49 places in each world.
KINDS = {
    ".quads": (".quads", ""),
    ".glb": (".glb", ""),
    ".quads, ao": (".quads?ao=true", ""),
    "listing": ("", ""),
    ".quads, collision": (".quads?collision=true", ""),
    ".glb, gzip": (".glb", "Accept-Encoding: gzip\r\n"),
    ".json": (".json", ""),
}


def run(report):
    times, sizes, peaks = defaultdict(list), defaultdict(list), []

    def record(name, server, path, headers=""):
        seconds, length = fetch(server.port, path, headers)
        times[name].append(1000 * seconds)
        sizes[name].append(length / 1e6)

    for _ in range(WORLDS):
        seed = random.randrange(10**6)
        with new_server("--seed", seed) as server:
            for chunk, name in zip(distant_chunks(), list(KINDS) * 7, strict=True):
                suffix, headers = KINDS[name]
                record(name, server, "/v1/lod/{}/{}/{}".format(*chunk) + suffix, headers)
        with new_server("--seed", seed) as server:
            horizon = f"/v1/lod/{random.randrange(256)}/0/{random.randrange(256)}.quads?radius=127"
            record("radius=127 .quads", server, horizon)
            peaks.append(server.resident_mib("VmHWM"))
            record("whole-world map", server, "/v1/map.png")

    for name in times:
        report.figure(f"cold {name} ({mean(sizes[name]):.2f} MB)", mean(times[name]), "ms")
    quads, horizon = mean(times[".quads"]), mean(times["radius=127 .quads"])
    report.target(".glb over .quads", mean(times[".glb"]) / quads, at_most=2)
    report.target("ao over plain", mean(times[".quads, ao"]) / quads, at_most=2)
    report.target("radius=127 over the default view", horizon / quads, at_most=8)
    report.target("peak memory after radius=127", max(peaks), "MiB", at_most=1024)
    report.target("whole-world map over radius=127", mean(times["whole-world map"]) / horizon, at_most=1)
