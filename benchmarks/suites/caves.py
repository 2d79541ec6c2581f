"""Cold default views with `caves=4`, beside the same views without it."""

import numpy as np

from benchmarks.suites.custom_terrain import CAVES, OVERHANGS, PLACES, serving
from benchmarks.timing import fetch

WORLDS = {"caves and ore at all depths": OVERHANGS + CAVES.format(""), "the landscape": None}
# Above the ground, as nothing is dropped for a player who is deep under it.
PLAYER_Y = 3


def run(report):
    for name, terrain in WORLDS.items():
        with serving(terrain) as whole, serving(terrain) as dropping:
            answers = [
                [
                    fetch(server.port, f"/v1/lod/{x}/{PLAYER_Y}/{z}.quads{query}")
                    for server, query in ((whole, ""), (dropping, "?caves=4"))
                ]
                for x, _, z in PLACES
            ]
        (seconds, size), (fewer_seconds, smaller_size) = np.mean(answers, axis=0)
        report.figure(f"{name}, whole ({size / 1e6:.2f} MB)", 1000 * seconds, "ms")
        report.figure(f"  with caves=4 ({smaller_size / 1e6:.2f} MB)", 1000 * fewer_seconds, "ms")
