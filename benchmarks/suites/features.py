"""Every feature, cold, through each interface, small and large, on each kind of ground; and the worst gaps.

The table has milliseconds of CPU: the server's for HTTP and the stream. `FEATURES=ray,map` picks rows.
Verbs run in this process, and each once as a process of its own.
"""

import gc
import itertools
import os
import random
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

import chunkserve
from benchmarks import interfaces
from benchmarks.feature_table import READS, WRITES, box, flags, joined, moved
from benchmarks.suites.minecraft import MESHED
from benchmarks.timing import cpu_seconds
from chunkserve.compiler.loading import KERNELS
from chunkserve.library.importing import no_progress
from chunkserve.library.saves import SaveOptions, create_from_save
from tests.support.server import Server
from tests.support.textures import png

GROUNDS = "generated", "custom", "built", *(["imported"] if MESHED.exists() else [])
# The save has one region, so its places are moved there.
_INTO_SAVE = 300, 0, 0
TOWN_CELLS = 768
# Less than this is all the request's or the call's own cost, which other suites measure.
_MIN_SECONDS = 0.005
_GAPS_SHOWN = 8


def run(report):
    KERNELS.prepare()  # in this process too, or the first row to call one would pay for loading it
    KERNELS.ready.result()
    gc.freeze()
    wanted = tuple(os.environ.get("FEATURES", "").split(","))
    with tempfile.TemporaryDirectory() as folder:
        _make_worlds(home := Path(folder), report)
        (home / "served").mkdir()
        with Server(home / "served", "--tick-rate", 0, many=True) as server:
            print(f"  {'':<44}" + "".join(f"{ground:>18}" for ground in GROUNDS))
            cpu, clock, places = {}, {}, _places(home)
            for feature in READS + WRITES:
                if feature.name.startswith(wanted):
                    _measure(feature, server, home, random.choice(places), cpu, clock)
    _report_gaps(report, cpu, clock)


def _make_worlds(home, report):
    """The town is the generated ground with a hollow house every 24 cells, and every chunk stored."""
    seed, preset = random.randrange(10**6), random.choice(["canyons", "islands", "villages"])
    report.figure(f"the custom ground is {preset}, and the seed", seed)
    for ground in GROUNDS:
        terrain = preset if ground == "custom" else None
        if ground == "imported":
            create_from_save(str(home / ground), MESHED, SaveOptions(), no_progress)
        with chunkserve.open(
            home / ground, create=True, seed=None if ground == "imported" else seed, terrain=terrain
        ) as world:
            for x in range(-TOWN_CELLS // 2, TOWN_CELLS // 2, 96) if ground == "built" else ():
                cells = world.read(corner := (x, -32, -TOWN_CELLS // 2), (x + 95, 63, TOWN_CELLS // 2 - 1))
                cells[::16, ::16, ::16, 1:] = 0, 3, 3
                for i, k in itertools.product(range(4, 96, 24), range(4, TOWN_CELLS, 24)):
                    y = np.count_nonzero(cells[i, :, k, 2])
                    cells[i : i + 12, y : y + 9, k : k + 12, 1:] = 0, 3, 3
                    cells[i + 1 : i + 11, y + 1 : y + 8, k : k + 11, 1:] = 0
                world.write(corner, cells)
        with interfaces.verb(None, home / ground) as run:
            run("token")
            run("backup SAVED")
    with interfaces.verb(None, home / "generated") as run:
        for side, kind in itertools.product((32, 128), ("npz", "vox")):
            run(f"export HERE/{side}.{kind} {flags(**box((999, 0, 999), side))}")
    for side in 256, 2048:
        wave = np.sin(np.linspace(0, 8 * np.pi, side))
        Image.fromarray(np.uint16(30_000 * (np.outer(wave, wave) + 1))).save(home / f"{side}.png")
    (home / "b.png").write_bytes(png((9, 9, 9, 255)))


def _places(home):
    """In each, by ground, the top cell of one column."""
    columns = [(random.randrange(-200, -100), 300, random.randrange(-200, 100)) for _ in range(256)]
    hits = []
    for ground in GROUNDS:
        origins = [moved(column, *_INTO_SAVE) for column in columns] if ground == "imported" else columns
        rays = [{"kind": "ray", "origin": origin, "direction": (0, -1, 0)} for origin in origins]
        with chunkserve.open(home / ground) as world:
            hits.append([hit and hit["cell"] for hit in world.query(rays)])
    return [dict(zip(GROUNDS, cells, strict=True)) for cells in zip(*hits, strict=True) if all(cells)]


def _measure(feature, server, home, place, cpu, clock):
    """All interfaces read at one place. Each writes beside the last, so that it has as much to change."""
    ways = {way: ask for way in ("http", "stream", "library", "verb") if (ask := getattr(feature, way))}
    started = {name.split()[0] for name, way, *_ in cpu if way == "process"}
    if feature.verb and feature.name.split()[0] not in started:
        ways["process"] = feature.verb
    for number, (way, ask) in enumerate(ways.items()):
        if feature in READS and way in ("http", "library"):  # the first call of some code costs extra
            with getattr(interfaces, way)(server, home / GROUNDS[0]) as entrance:
                ask(entrance, place[GROUNDS[0]], feature.sizes[0])
        is_served, row = way in ("http", "stream"), ""
        cpu_now = (lambda: cpu_seconds(server)) if is_served else interfaces.own_cpu_seconds
        for ground, size in itertools.product(GROUNDS, feature.sizes):
            case = feature.name, way, ground, size
            if case not in cpu and (way != "process" or (ground, size) == (GROUNDS[0], feature.sizes[0])):
                at = moved(place[ground], 130 * number * (feature in WRITES))
                if feature.before:
                    with chunkserve.open(home / ground) as world:
                        feature.before(world, at, size)
                with getattr(interfaces, way)(server, home / ground) as entrance:
                    cpu_before, clock_before = cpu_now(), time.perf_counter()
                    ask(entrance, at, size)
                    cpu[case], clock[case] = cpu_now() - cpu_before, time.perf_counter() - clock_before
                row += f"{cpu[case] * 1000:9.1f}"
            else:
                row += " " * 9
        print(f"  {feature.name:<36}{way:<8}{row}".rstrip(), flush=True)


def _report_gaps(report, cpu, clock):
    work = {(each.name, size): size**each.power for each in READS + WRITES for size in each.sizes}
    gaps = {"grounds": {}, "interfaces": {}, "sizes, per unit of work": {}, "the clock and the CPU": {}}
    cases = {case: max(seconds, _MIN_SECONDS) for case, seconds in cpu.items() if case[1] != "process"}
    for (case, seconds), (other, others) in itertools.product(cases.items(), repeat=2):
        differing = [index for index in range(4) if case[index] != other[index]]
        label, ratio = joined(case, ", "), seconds / others
        if differing == [2]:
            found = "grounds", f"{label}, over {other[2]}", ratio
        elif differing == [1]:
            found = "interfaces", f"{label}, over {other[1]}", ratio
        elif differing == [3] and case[3] > other[3]:
            found = "sizes, per unit of work", label, ratio * work[other[::3]] / work[case[::3]]
        elif not differing:
            found = "the clock and the CPU", label, clock[case] / seconds
        else:
            continue
        worst = gaps[found[0]]
        worst[case[0]] = max(worst.get(case[0], (0, "")), (found[2], found[1]))
    for between, worst in gaps.items():
        print(f"  the worst gaps between {between}")
        for ratio, label in sorted(worst.values(), reverse=True)[:_GAPS_SHOWN]:
            report.figure(f"  {label}", ratio, "×")
