"""The default world as compact 3D Tiles: exported whole, and served."""

import os
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.timing import fetch, new_server
from tests.support.server import COMMAND, environment


def exported(server, folder, *area):
    """Seconds, CPU seconds and peak memory in MiB."""
    start = time.perf_counter()
    command = [*COMMAND, "export", folder, "--tiles", "--compact", *area, *server.place]
    with subprocess.Popen(
        command, env=environment(), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def run(report):
    with new_server() as server, tempfile.TemporaryDirectory() as folder:
        report.figure("cold /v1/tileset.json", 1e3 * fetch(server.port, "/v1/tileset.json")[0], "ms")
        report.figure(
            "a cold tileset below it", 1e3 * fetch(server.port, "/v1/tilesets/3/0/0/0.json")[0], "ms"
        )
        *_, part_mib = exported(server, Path(folder, "part"), "--radius", "40")
        seconds, cpu_seconds, whole_mib = exported(server, Path(folder, "whole"))
        sizes = [path.stat().st_size for path in Path(folder, "whole").rglob("*.*")]
    report.target(
        f"the whole world ({len(sizes):,} files, {sum(sizes) / 1e6:.0f} MB)", seconds, "s", at_most=30
    )
    report.figure("its CPU time", cpu_seconds, "s")
    report.target(
        f"its peak memory ({whole_mib:.0f} MiB) over that of a thirteenth", whole_mib / part_mib, at_most=1.25
    )
