"""Cold default views over HTTP beside Luanti: plain, lit, and in a world that has caves at all depths."""

import random
from statistics import mean, median

from benchmarks.peers import luanti
from benchmarks.suites.caves import PLAYER_Y
from benchmarks.suites.custom_terrain import CAVES, OVERHANGS, serving
from benchmarks.timing import distant_chunks, fetch

SEEDS, PLACES = 5, 12
# The terrain, the player's height in chunks, the query, and the target.
KINDS = {
    "plain": (None, 0, "", 65),
    "with light, ao and textures": (None, 0, "?light=true&ao=true&textures=true", 45),
    "of caves at all depths, with caves=4": (OVERHANGS + CAVES.format(""), PLAYER_Y, "?caves=4", 20),
}


def view_seconds(terrain, y, query):
    """The mean in a new world, after one view that warms its server."""
    with serving(terrain, random.randrange(10**6)) as server:
        chunks = random.sample(distant_chunks(), PLACES + 1)
        return mean([fetch(server.port, f"/v1/lod/{x}/{y}/{z}.quads{query}")[0] for x, _, z in chunks][1:])


def run(report):
    if not luanti.program():
        report.skip("Luanti (minetest-server) is not installed")
        return
    peer = luanti.view_seconds()
    report.figure("Luanti on two threads, for 33³ blocks", 1000 * peer, "ms")
    for name, (*asked, target) in KINDS.items():
        ours = median(view_seconds(*asked) for _ in range(SEEDS))
        report.figure(f"a cold view {name}, the median of {SEEDS} seeds", 1000 * ours, "ms")
        report.target("  Luanti over that", peer / ours, at_least=target)
