"""Rays from air near the player, against the meshes of whole views. LONG_TESTS=1 casts 240,000."""

import os

import numpy as np
import pytest

from chunkserve.lod.view import ViewOptions, plan_view
from chunkserve.resources.meshes import ViewResource
from chunkserve.terrain.columns import CAVE_HIGH_Y, CAVE_LOW_Y, GROUND_Y
from chunkserve.voxels.coordinates import Grid, chunk_of
from chunkserve.voxels.stock import Stock
from chunkserve.world.terrain_files.reading import find_terrain, read_terrain
from tests.support.building import PLAIN, fill, rendered
from tests.support.rays import first_hits
from tests.support.surfaces import PRISM_NORMALS, read_quads, triangles_of
from tests.support.terrains import layer, read_table

SCENES, RAYS = (48, 5000) if os.environ.get("LONG_TESTS") else (4, 400)
VIEWS = [ViewOptions(45, 4, 4), ViewOptions(30, 1, 4), ViewOptions(127, 0, 5), ViewOptions(60)]


def pick_place(world, rng, kind):
    """A cell of air on a shore, on a cliff, or in a cave."""
    columns = world.snapshot().generator.survey((0, 0, 512, 512, 8))
    ground_y, cave_y = columns[GROUND_Y], columns[CAVE_LOW_Y]
    steep = np.abs(np.roll(ground_y, 1, axis=0) - ground_y) > 12
    fits, y = [
        (ground_y == 0, ground_y + 2),
        (steep, ground_y + 14),
        (cave_y + 2 < columns[CAVE_HIGH_Y], cave_y),
    ][kind]
    i, k = rng.choice(np.argwhere(fits))
    return np.array([8 * i, y[i, k], 8 * k]) + rng.integers(-2, 2) * np.array([4096, 0, 4096])


def dig_and_build(world, rng, place):
    """Tunnels from the player across every level border, and boxes scattered where those borders are."""
    for axis in (0, 2):
        size = np.full(3, rng.integers(2, 12))
        size[axis] = 900
        fill(world, place - size // 2 - (0, rng.integers(0, 12), 0), size, 0)
    for material in rng.choice([0, Stock.BRICK, Stock.GLASS, Stock.SEA], 24).tolist():
        fill(
            world, place + rng.integers((-260, -30, -260), (260, 100, 260)), rng.integers(1, 40, 3), material
        )


def drawn_as_air(snapshot, point, step):
    cell = np.floor(point).astype(int)
    # Samples tile from the corner of the region around chunk 0: cell −208.
    centre = (cell + 208) // step * step - 208 + step // 2
    _, rotation, side_a, side_b = snapshot.sample(Grid(tuple(centre.tolist()), (1, 1, 1))).tobytes()
    if step > 1:
        return side_a == side_b == 0
    return (side_a if np.dot(PRISM_NORMALS[rotation], point - cell - 0.5) >= 0 else side_b) == 0


@pytest.mark.parametrize("scene", range(SCENES))
def test_rays_meet_a_front_face_first_and_never_pass_through_ground(new_world, scene):
    rng, view, world = np.random.default_rng(scene), VIEWS[scene % len(VIEWS)], new_world(seed=scene)
    place = pick_place(world, rng, scene % 3)
    if scene % 5 != 3:
        dig_and_build(world, rng, place)
    cast_rays(world, rng, view, place)


CAVERNS = {
    "size": 2**20,
    "layers": [
        layer(
            "stone",
            "y < 100 and (abs(y) > 70 or noise(x, y * 2, z, size=90, octaves=2) > 0.1 - abs(y) / 200)",
        ),
        layer("sea", "y < -30", ["air"]),
    ],
}


@pytest.mark.parametrize("terrain", ["islands", "canyons", CAVERNS], ids=["islands", "canyons", "caverns"])
def test_custom_terrain_has_no_holes_under_its_islands_and_roofs(new_world, tmp_path, terrain):
    is_preset = isinstance(terrain, str)
    world = new_world(
        file=read_terrain(find_terrain(terrain)) if is_preset else read_table(tmp_path, terrain)
    )
    around = Grid((world.size.cells // 2 * (not is_preset) - 60, -20, -60), (120, 60, 120))
    is_air = world.snapshot().sample(around) >> 16 == 0
    rng = np.random.default_rng(0)
    i, k, j = rng.choice(np.argwhere(is_air[..., :-1] & ~is_air[..., 1:]))
    cast_rays(world, rng, ViewOptions(30, 1, 4), np.add(around.origin_cell, (i, j, k)))


def cast_rays(world, rng, view, place):
    snapshot, player = world.snapshot(), chunk_of(tuple(place.tolist()))
    regions = read_quads(rendered(world, ViewResource(player, view, PLAIN, "quads")))
    triangles = np.concatenate([triangles_of(each.planes)[0] * each.step + each.origin for each in regions])

    plan = plan_view(player, view)
    reach = (3 ** plan[:, :1] - 1) // 2
    lows, highs = 16 * (plan[:, 1:] - reach), 16 * (plan[:, 1:] + reach + 1)
    boxes = [(lows[plan[:, 0] <= level].min(0), highs[plan[:, 0] <= level].max(0)) for level in range(4)]
    nearby = np.clip(
        place + rng.normal(0, 1, (400, 3)) * rng.choice([1, 20], (400, 1)),
        boxes[0][0] + 0.01,
        boxes[0][1] - 0.01,
    )
    origins = rng.choice([point for point in nearby if drawn_as_air(snapshot, point, 1)], RAYS)
    directions = rng.normal(size=(RAYS, 3)) * np.where(
        np.arange(3) == 1, rng.choice([1, 0.1, 0.01], (RAYS, 1)), 1
    )
    directions[::6, 2] *= 0.01  # along the tunnel
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)

    distances, fronts = first_hits(triangles, origins, directions)
    assert fronts.all()
    assert np.isfinite(distances).mean() > 0.2

    # The outermost regions are ragged, so the ray is followed to the view's radius.
    half = 16 * view.radius
    exits = (
        (np.multiply(player, 16) + np.where(directions > 0, half + 16, -half) - origins) / directions
    ).min(axis=1)
    for origin, direction, free in zip(origins, directions, np.minimum(distances, exits) - 1e-4, strict=True):
        for point in origin + direction * free * np.array([[1], *rng.random((2, 1))]):
            level = next(
                level for level, (low, high) in enumerate(boxes) if ((low <= point) & (point < high)).all()
            )
            assert drawn_as_air(snapshot, point, (1, 1, 3, 9)[level]), (origin, direction, point, level)
