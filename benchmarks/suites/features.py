"""Every feature, cold, through each interface, small and large, on three grounds; and the worst gaps.

The table has milliseconds of CPU: the server's for HTTP and the stream. `FEATURES=ray,map` picks rows.
"""

import gc
import itertools
import os
import random
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

import chunkserve
from benchmarks import interfaces
from chunkserve.runtime.compiling import KERNELS
from tests.support.server import Server
from tests.support.textures import png

GROUNDS = "generated", "custom", "built"
TOWN_CELLS = 768
# Less than this is all the request's or the call's own cost, which other suites measure.
_LEAST_SECONDS = 0.005
_GAPS_SHOWN = 8


class Feature(NamedTuple):
    """An interface's function takes what that interface gives, a cell, and one of the two sizes."""

    name: str
    sizes: tuple[int, int]
    power: int  # of the size, that the work grows with
    http: Callable | None = None
    stream: Callable | None = None
    library: Callable | None = None
    verb: Callable | None = None
    # Is given the library's world first, and is not timed.
    before: Callable | None = None


def joined(numbers, by=","):
    return by.join(map(str, numbers))


def chunk(cell):
    return tuple(axis // 16 for axis in cell)


def moved(cell, x, y=0, z=0):
    return cell[0] + x, cell[1] + y, cell[2] + z


def box(cell, side):
    return {"min": moved(cell, 0, -side // 2), "max": moved(cell, side - 1, side // 2 - 1, side - 1)}


def flags(**options):
    words = {True: "--{}", False: "--no-{}"}
    return " ".join(
        words[value].format(name) if type(value) is bool else f"--{name} {joined(np.ravel(value))}"
        for name, value in options.items()
    )


def repeated(ask):
    """At as many different places as the size says."""
    return lambda way, at, count: [ask(way, moved(at, n % 8 * 48, 0, n // 8 * 48)) for n in range(count)]


def view(format, radii=(2, 8), **options):
    return Feature(
        f"view {format} {flags(**options)}".strip(),
        radii,
        2,
        lambda ask, at, n: ask(f"lod/{joined(chunk(at), '/')}.{format}", radius=n, **options),
        format != "json" and (lambda follow, at, n: follow([at], radius=n, format=format, **options)),
        lambda world, at, n: world.view(chunk(at), format=format, radius=n, **options),
        format == "glb"
        and (lambda run, at, n: run(f"export NEW.glb {flags(center=at, radius=n, **options)}")),
    )


def mesh(level):
    def center(at):
        span = 3**level
        return [(axis + span // 2) // span * span for axis in chunk(at)]

    return Feature(
        f"mesh of level {level}",
        (1, 24),
        1,
        http=repeated(lambda ask, at: ask(f"meshes/{level}/{joined(center(at), '/')}.glb")),
        library=repeated(lambda world, at: world.mesh(level, center(at))),
    )


def query(name, make):
    """`make(point, vector)`, for points near the ground and vectors of some 10 cells that point down."""

    def batch(at, count):
        dice = np.random.default_rng(abs(at[0]))
        points = dice.uniform((-64, 0, -64), (64, 80, 64), (count, 3)) + at
        vectors = dice.uniform((-9, -2, -9), (9, 0, 9), (count, 3))
        return list(map(make, points.tolist(), vectors.tolist()))

    return Feature(
        name,
        (8, 256),
        1,
        http=lambda ask, at, n: ask("queries", {"queries": batch(at, n)}),
        library=lambda world, at, n: world.query(batch(at, n)),
    )


def edit(name, make, sizes=(8, 128), power=3):
    return Feature(
        name,
        sizes,
        power,
        http=lambda ask, at, n: ask("edits", {"ops": make(at, n)}),
        library=lambda world, at, n: world.edit(make(at, n)),
    )


def command(name, line, sizes=(48, 192), power=3):
    """`line` may name the size as {n}, and the place as {at} or {box}."""
    return Feature(
        name,
        sizes,
        power,
        verb=lambda run, at, n: run(line.format(n=n, at=joined(at), box=flags(**box(at, n)))),
    )


BODY, ONCE = {"half_extents": [0.3, 0.9, 0.3]}, {"sizes": (1, 1), "power": 0}
FEATURES = [
    Feature("spawn", **ONCE, http=lambda ask, *_: ask("world")),
    Feature(
        "cells",
        (1, 64),
        1,
        http=repeated(lambda ask, at: ask(f"cells/{joined(at, '/')}")),
        library=repeated(lambda world, at: world.read(at, at)),
    ),
    Feature(
        "chunks",
        (1, 64),
        1,
        http=repeated(lambda ask, at: ask(f"chunks/{joined(chunk(at), '/')}.lz4")),
        library=repeated(lambda world, at: world.read(**box(at, 16))),
    ),
    Feature("read", (64, 256), 3, library=lambda world, at, n: world.read(**box(at, n))),
    *map(mesh, range(3)),
    Feature("listing", (2, 15), 2, lambda ask, at, n: ask(f"lod/{joined(chunk(at), '/')}", radius=n)),
    view("quads", (15, 63)),
    view("quads", collision=True),
    view("quads", greedy=False),
    view("quads", light=True, ao=True),
    view("json"),
    view("glb"),
    view("glb", textures=True),
    view("glb", compact=True),
    Feature(
        "walk",
        (2, 16),
        1,
        stream=lambda follow, at, n: follow([moved(at, 16 * i) for i in range(n)], radius=8),
    ),
    Feature(
        "map",
        (64, 1024),
        2,
        http=lambda ask, at, n: ask("map.png", x=at[0] - n // 2, z=at[2] - n // 2, width=n, height=n),
        verb=lambda run, at, n: run(
            f"map NEW.png {flags(x=at[0] - n // 2, z=at[2] - n // 2, width=n, height=n)}"
        ),
    ),
    Feature("tileset", **ONCE, http=lambda ask, *_: ask("tileset.json")),
    Feature("tileset below a tile", **ONCE, http=lambda ask, *_: ask("tilesets/3/0/0/0.json")),
    query("ray", lambda p, v: {"kind": "ray", "origin": p, "direction": v}),
    query("overlap", lambda p, _: {"kind": "overlap", "center": p, "radius": 2}),
    query("sweep", lambda p, v: {"kind": "sweep", "origin": p, "direction": v, "max_distance": 64, **BODY}),
    query("arc", lambda p, v: {"kind": "arc", "origin": p, "velocity": v}),
    query("curve", lambda p, v: {"kind": "curve", "points": [p, moved(p, *v), moved(p, 30, -60, 30)]}),
    query("move", lambda p, v: {"kind": "move", "origin": p, "motion": v, **BODY}),
    command("export clip", "export NEW.npz {box}"),
    command("export vox", "export NEW.vox {box}"),
    command("export glb of a box", "export NEW.glb {box}"),
    command("export chunks", "export NEW {box}"),
    command("export tiles", "export NEW --tiles --compact {box}"),
    command("pregen", "pregen {box}"),
    # From here on the worlds change.
    edit(
        "set",
        lambda at, n: [{"op": "set", "at": moved(at, i % 64, 0, i // 64), "cell": "lamp"} for i in range(n)],
        (1, 4096),
        1,
    ),
    edit("fill", lambda at, n: [{"op": "fill", **box(at, n), "cell": "brick"}]),
    edit("replace", lambda at, n: [{"op": "fill", **box(at, n), "cell": "glass", "replace": ["stone"]}]),
    edit("sphere", lambda at, n: [{"op": "sphere", "center": at, "radius": n // 2, "cell": "air"}]),
    edit("copy", lambda at, n: [{"op": "copy", **box(at, n), "to": moved(at, 5, 3, 9), "turn": 1}]),
    edit("reset", lambda at, n: [{"op": "reset", **box(at, n)}]),
    Feature("write", (48, 192), 3, library=lambda world, at, n: world.write(at, np.full((n, n, n), 3))),
    command("import clip", "import HERE/{n}.npz --at {at} --turn 1", (32, 128)),
    command("import vox", "import HERE/{n}.vox --at {at}", (32, 128)),
    Feature(
        "history",
        (1, 100),
        1,
        http=lambda ask, _, n: ask("history", limit=n),
        library=lambda world, _, n: world.history(limit=n),
        verb=lambda run, _, n: run(f"history --limit {n}"),
    ),
    Feature(
        "history of a box",
        (2, 128),
        3,
        http=lambda ask, at, n: ask("history", **{end: joined(cell) for end, cell in box(at, n).items()}),
        library=lambda world, at, n: world.history(**box(at, n)),
        verb=lambda run, at, n: run(f"history {flags(**box(at, n))}"),
    ),
    Feature(
        "rollback",
        (8, 96),
        3,
        http=lambda ask, at, n: ask("rollback", box(at, n)),
        library=lambda world, at, n: world.rollback(**box(at, n)),
        verb=lambda run, at, n: run(f"rollback --yes {flags(**box(at, n))}"),
        before=lambda world, at, n: world.edit([{"op": "fill", **box(at, n), "cell": "planks"}]),
    ),
    Feature(
        "textures",
        **ONCE,
        http=lambda ask, *_: ask("textures.png"),
        library=lambda world, *_: world.put_textures({"a.png": png()}, materials={"stone": "a.png"}),
        verb=lambda run, *_: run("textures HERE/b.png --material dirt"),
    ),
    command("token", "token", **ONCE),
    command("config", "config", **ONCE),
    command("init", "init --world NEW --seed {n}", **ONCE),
    command("init from a heightmap", "init --world NEW --heightmap HERE/{n}.png", (256, 2048), 2),
    command("verify", "verify", **ONCE),
    command("backup", "backup NEW", **ONCE),
    command("restore", "restore SAVED --world NEW", **ONCE),
]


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
            for feature in FEATURES:
                if feature.name.startswith(wanted):
                    _measure(feature, server, home, random.choice(places), cpu, clock)
    _report_gaps(report, cpu, clock)


def _make_worlds(home, report):
    """The town is the generated ground with a hollow house every 24 cells, and every chunk stored."""
    seed, preset = random.randrange(10**6), random.choice(["canyons", "islands", "villages"])
    report.figure(f"the custom ground is {preset}, and the seed", seed)
    for ground in GROUNDS:
        terrain = preset if ground == "custom" else None
        with chunkserve.open(home / ground, create=True, seed=seed, terrain=terrain) as world:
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
    rays = [{"kind": "ray", "origin": column, "direction": (0, -1, 0)} for column in columns]
    hits = []
    for ground in GROUNDS:
        with chunkserve.open(home / ground) as world:
            hits.append([hit and hit["cell"] for hit in world.query(rays)])
    return [dict(zip(GROUNDS, cells, strict=True)) for cells in zip(*hits, strict=True) if all(cells)]


def _measure(feature, server, home, place, cpu, clock):
    """All interfaces read at one place. Each writes beside the last, so that it has as much to change."""
    writes = FEATURES.index(feature) >= [each.name for each in FEATURES].index("set")
    ways = {way: ask for way in ("http", "stream", "library", "verb") if (ask := getattr(feature, way))}
    for number, (way, ask) in enumerate((ways | ({"process": feature.verb} if feature.verb else {})).items()):
        is_served, row = way in ("http", "stream"), ""
        cpu_now = (lambda: interfaces.cpu_seconds_of(server)) if is_served else interfaces.own_cpu_seconds
        for ground, size in itertools.product(GROUNDS, feature.sizes):
            case = feature.name, way, ground, size
            if case not in cpu and (way != "process" or (ground, size) == (GROUNDS[0], feature.sizes[0])):
                at = moved(place[ground], 130 * number * writes)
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
    work = {(each.name, size): size**each.power for each in FEATURES for size in each.sizes}
    gaps = {"grounds": {}, "interfaces": {}, "sizes, per unit of work": {}, "the clock and the CPU": {}}
    cases = {case: max(seconds, _LEAST_SECONDS) for case, seconds in cpu.items() if case[1] != "process"}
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
