"""The very first start, with no kernel compiled."""

import tempfile
import time
from pathlib import Path

from tests.support.daemons import eventually
from tests.support.server import Server


def run(report):
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        with Server(
            Path(folder) / "world", env={"CHUNKSERVE_CACHE_DIR": f"{folder}/cache"}, wait=False
        ) as server:
            server.get("/v1/lod/0/0/0.glb")
            report.target(
                "the very first start, to a first view", time.perf_counter() - start, "s", at_most=15
            )
            report.figure(
                "  CPU time until then, the compilers' included", _cpu_seconds(server.process.pid), "s"
            )
            eventually(lambda: time.sleep(0.5) or server.is_ready(), 600)
            report.figure("  to every kernel", time.perf_counter() - start, "s")


def _cpu_seconds(pid):
    children = [
        child for path in Path(f"/proc/{pid}/task").glob("*/children") for child in path.read_text().split()
    ]
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return sum(map(int, ticks)) / 100 + sum(map(_cpu_seconds, children))
