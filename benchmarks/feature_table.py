"""Each feature, and how each interface asks for it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tests.support.textures import png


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
READS = [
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
    view("quads", (8, 15), caves=4, normals=True),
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
    query(
        "path", lambda p, v: {"kind": "path", "origin": p, "goal": moved(p, 3 * v[0], 0, 3 * v[2]), **BODY}
    ),
    command("export clip", "export NEW.npz {box}"),
    command("export vox", "export NEW.vox {box}"),
    command("export glb of a box", "export NEW.glb {box}"),
    command("export chunks", "export NEW {box}"),
    command("export tiles", "export NEW --tiles --compact {box}"),
    command("pregen", "pregen {box}"),
]


def chests(at, count):
    cell, data = {"material": "planks", "shape": "chest"}, {"items": ["axe"] * 20}
    return [
        {"op": "set", "at": moved(at, i % 64, 0, i // 64), "cell": cell, "data": data} for i in range(count)
    ]


FENCE = {"material": "planks", "shape": "fence"}
# These change the worlds, or go by what was changed.
WRITES = [
    edit(
        "set",
        lambda at, n: [{"op": "set", "at": moved(at, i % 64, 0, i // 64), "cell": "lamp"} for i in range(n)],
        (1, 4096),
        1,
    ),
    edit("fill", lambda at, n: [{"op": "fill", **box(at, n), "cell": "brick"}]),
    edit("fill with fences", lambda at, n: [{"op": "fill", **box(at, n), "cell": FENCE}]),
    edit("set with data", chests, (1, 1024), 1),
    Feature(
        "data",
        (16, 1000),
        1,
        http=lambda ask, at, _: ask("data", **{end: joined(cell) for end, cell in box(at, 64).items()}),
        library=lambda world, at, _: world.data(**box(at, 64)),
        before=lambda world, at, n: world.edit(chests(at, n)),
    ),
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
    command("clone", "clone NEW", **ONCE),
    command("backup", "backup NEW", **ONCE),
    command("restore", "restore SAVED --world NEW", **ONCE),
]
