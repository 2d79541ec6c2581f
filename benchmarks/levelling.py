"""What a server uses, and whether that has stopped growing."""

import re
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks.timing import cpu_seconds
from chunkserve_storage.files.generated import MAX_BYTES

MIB = 1 << 20
# By how much the last quarter of a run may exceed the quarter before it.
ALLOWED_GROWTH = {"resident_mib": 10, "open_files": 3, "history_mib": 0.25, "other_disk_mib": 0.5}


class Reading(NamedTuple):
    resident_mib: float
    cached_mib: float
    open_files: int
    history_mib: float
    generated_mib: float
    other_disk_mib: float
    cpu_seconds: float


def read_usage(server):
    world, process = Path(server.location), Path(f"/proc/{server.process.pid}")
    history, generated = _disk_mib(world.glob("history.*")), _disk_mib(world.glob("generated/**/*"))
    metrics = server.http.get("/metrics", headers={"Connection": "close"}).text
    cached_bytes = re.search(r"^chunkserve_cache_bytes (.+)", metrics, re.MULTILINE)[1]
    return Reading(
        resident_mib=server.resident_mib(),
        cached_mib=float(cached_bytes) / MIB,
        open_files=len(list((process / "fd").iterdir())),
        history_mib=history,
        generated_mib=generated,
        other_disk_mib=_disk_mib(world.rglob("*")) - history - generated,
        cpu_seconds=cpu_seconds(server),
    )


def judge_levelling(readings, report):
    """Medians, as single readings catch a large answer or a journal on its way."""
    quarter = len(readings) // 4
    for name, allowed in ALLOWED_GROWTH.items():
        values = [getattr(reading, name) for reading in readings]
        growth = median(values[-quarter:]) - median(values[-2 * quarter : -quarter])
        report.target(f"growth of {name} in the last quarter", growth, "", at_most=allowed)
    report.target(
        "generated/, which grows to its cap", readings[-1].generated_mib, "MiB", at_most=MAX_BYTES / MIB
    )


def _disk_mib(paths):
    total = 0
    for path in paths:
        with suppress(FileNotFoundError):
            total += path.stat().st_blocks * 512 / MIB
    return total
