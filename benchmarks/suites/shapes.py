"""Cold default views of `meadows`, which is full of plants, beside those of the bare landscape."""

from benchmarks.suites.custom_terrain import PLACES, serving
from benchmarks.timing import fetch

ROUNDS = 2


def run(report):
    seconds, sizes = ({"landscape": 0, "meadows": 0} for _ in range(2))
    for _ in range(ROUNDS):
        with serving(None) as landscape, serving("meadows") as meadows:
            # In turns, so that a busy moment slows both.
            for x, y, z in PLACES:
                for name, server in ("landscape", landscape), ("meadows", meadows):
                    took, length = fetch(server.port, f"/v1/lod/{x}/{y}/{z}.quads")
                    seconds[name] += took
                    sizes[name] += length
    views = ROUNDS * len(PLACES)
    for name, total in seconds.items():
        report.figure(
            f"cold default view of {name} ({sizes[name] / views / 1e6:.2f} MB)", 1000 * total / views, "ms"
        )
    report.target(
        "meadows over the landscape, in time", seconds["meadows"] / seconds["landscape"], at_most=1.5
    )
    report.target("meadows over the landscape, in bytes", sizes["meadows"] / sizes["landscape"], at_most=2)
