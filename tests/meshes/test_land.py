"""How land, trees and houses look from near to far."""

import itertools
import json

import numpy as np
import pytest

import chunkserve
from chunkserve.lod.regions import Region
from chunkserve.terrain.columns import GROUND_Y
from chunkserve.voxels.faces import MeshOptions
from chunkserve.voxels.stock import Stock
from tests.support.building import faces, fill
from tests.support.rays import first_triangles
from tests.support.slopes import terraces
from tests.support.surfaces import DIRECTIONS, corners_of, read_quads, shading_normals, surface_of

PIXELS = 144
SUN = np.array([0.5, 0.7, 0.5]) / np.linalg.norm([0.5, 0.7, 0.5])


def picture(world, level, middle, rays):
    """Plain diffuse light on the `.json` meshes of one level, around a chunk, as a screen shows it."""
    span, triangles, shades = 3**level, [], []
    lows, highs = ((np.add(middle, offset) + span // 2) // span for offset in (-13, 13))
    for place in itertools.product(*map(range, lows, highs + 1)):
        region = Region(level, *(span * each for each in place))
        mesh = json.loads(world.mesh(level, region.center_chunk, format="json", ao=True))
        if mesh["indices"]:
            corners = np.reshape(mesh["indices"], (-1, 3))
            triangles.append(np.reshape(mesh["positions"], (-1, 3))[corners] + region.origin_cell)
            lit = 0.35 + 0.65 * np.maximum(np.reshape(mesh["normals"], (-1, 3)) @ SUN, 0)
            shades.append((lit * mesh["ao"])[corners].mean(axis=1))
    distances, _, numbers = first_triangles(np.concatenate(triangles), *rays)
    assert np.isfinite(distances).all()
    return np.concatenate(shades)[numbers].reshape(PIXELS, PIXELS) ** (1 / 2.2)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(5))
def test_a_hillside_is_as_bright_at_each_level_and_no_harsher_from_afar(new_world, seed):
    opened = new_world(seed=seed, settings={"trees": 0, "cave_depth": 0})
    heights = opened.snapshot().generator.survey((0, 0, 64, 64, 64))[GROUND_Y].astype(int)
    rises = (heights - np.roll(heights, 1, axis=0))[1:]
    i, k = np.random.default_rng(seed).choice(np.argwhere((rises > 20) & (heights[:-1] > 5)))
    target = np.array([64 * i + 32, heights[i, k] + rises[i, k] / 2, 64 * k])
    # From downhill and above, with a pixel for each cell.
    forward = np.array([1, -1, 0.2]) / np.linalg.norm([1, -1, 0.2])
    right = np.cross(forward, (0, 1, 0)) / np.linalg.norm(np.cross(forward, (0, 1, 0)))
    pixels = np.indices((PIXELS, PIXELS)).reshape(2, -1).T - (PIXELS - 0.6) / 2
    origins = target - 400 * forward + pixels @ np.array([np.cross(right, forward), right])
    with chunkserve.World(opened) as world:
        middle, rays = (target // 16).astype(int).tolist(), (origins, np.tile(forward, (len(origins), 1)))
        pictures = [picture(world, level, middle, rays) for level in (1, 2, 3)]
    means = [each.mean() for each in pictures]
    contrasts = [sum(abs(np.diff(each, axis=axis)).mean() for axis in (0, 1)) for each in pictures]
    assert max(means) <= 1.05 * min(means)
    assert contrasts == sorted(contrasts, reverse=True)


@pytest.fixture
def world(new_world):
    with chunkserve.World(new_world()) as world:
        yield world


@pytest.mark.parametrize(
    ("fall_x", "fall_z"), [(1 / 6, 0), (1 / 4, 1 / 4), (1 / 2, 1 / 5), (1, 0), (3 / 2, 0)]
)
def test_the_steps_of_a_slope_take_its_normal_and_its_turf(world, fall_x, fall_z):
    x, z = np.indices((49, 48))
    tops = np.floor(75 - fall_x * x - fall_z * z).astype(int)
    cells = terraces(Stock.GRASS, tops[:-1], tops[:-1] > tops[1:])
    cells[..., 2:][np.arange(cells.shape[1])[:, None] < tops[:-1, None]] = Stock.DIRT
    world.write((-16, 592 - 32, -16), cells)
    planes = read_quads(world.mesh(1, (0, 38, 0), format="quads", normals=True, ao=True))[0].planes
    corners = corners_of(planes)
    inner = planes[:, ((corners[..., 0] > 4) & (corners[..., 0] < 44)).all(axis=1)]
    inner = inner[:, (DIRECTIONS[inner[5] // 9, 0, 2] == 0) | ((inner[2] > 0) & (inner[2] < 47))]
    true = np.array([fall_x, 1, fall_z]) / np.linalg.norm([fall_x, 1, fall_z])
    assert inner.shape[1] > 10
    assert np.degrees(np.arccos(np.minimum(shading_normals(inner) @ true, 1))).mean() < 6
    assert set(inner[6]) == {Stock.GRASS}


def test_a_wall_on_a_slope_keeps_its_own_normal(world):
    x = np.indices((16, 16))[0]
    world.write((0, 608, 0), terraces(Stock.GRASS, 5 - x // 3, x % 3 == 2))
    world.edit([{"op": "fill", "min": (7, 608, 4), "max": (7, 618, 11), "cell": "dirt"}])
    planes = read_quads(world.mesh(0, (0, 38, 0), format="quads", normals=True))[0].planes
    is_wall = (planes[6] == Stock.DIRT) & (planes[5] // 9 < 2)
    assert is_wall.sum() >= 2 and not planes[8, is_wall].any()
    assert planes[8, planes[6] == Stock.GRASS].any()


def lawn(new_world):
    world = new_world()
    fill(world, (-20, 432, -20), (60, 10, 60), Stock.GRASS)
    return world


def cubes_of(planes):
    """The lowest and the highest corner of all faces, in samples."""
    corners = corners_of(planes).reshape(-1, 3)
    return corners.min(axis=0), corners.max(axis=0)


@pytest.mark.parametrize("shift", range(9))
def test_a_far_crown_stands_on_a_trunk_or_is_left_out(new_world, shift):
    world, x, z = lawn(new_world), shift, 4 * shift % 9
    fill(world, (x, 447, z), (7, 6, 7), Stock.LEAVES)
    fill(world, (x + 3, 442, z + 3), (1, 5, 1), Stock.WOOD)
    for level in (2, 3):
        planes = faces(world, Region(level, 0, 27, 0))
        tree, ground = (planes[:, (planes[6] == Stock.GRASS) == is_grass] for is_grass in (False, True))
        assert level == 3 or Stock.LEAVES in tree[6]
        assert not tree.size or cubes_of(tree)[0][1] == cubes_of(ground)[1][1]


def test_what_floats_high_or_is_large_or_is_no_crown_gets_no_trunk(new_world):
    world = lawn(new_world)
    fill(world, (-20, 446, -20), (30, 3, 30), Stock.LEAVES)
    fill(world, (20, 472, 20), (6, 6, 6), Stock.LEAVES)
    fill(world, (20, 446, 20), (6, 6, 6), Stock.BRICK)
    assert set(faces(world, Region(2, 0, 27, 0))[6]) == {Stock.GRASS, Stock.LEAVES, Stock.BRICK}


@pytest.mark.parametrize("shift", range(3))
def test_a_far_house_is_one_closed_block_under_its_roof(new_world, shift):
    world, bare = lawn(new_world), lawn(new_world)
    fill(world, (shift, 442, 0), (11, 9, 10), Stock.BRICK)
    fill(world, (shift + 1, 443, 1), (9, 7 - shift, 8), 0)
    fill(bare, (shift, 442, 0), (11, 9, 10), Stock.BRICK)
    hollow, solid = (surface_of(faces(each, Region(2, 0, 27, 0))) for each in (world, bare))
    assert hollow == solid


def test_coarse_ground_has_no_occlusion(new_world):
    world = new_world()
    for level in (2, 3):
        region = Region(level, 0, 0, 0)
        assert (faces(world, region, MeshOptions(ao=True)) == faces(world, region)).all()
