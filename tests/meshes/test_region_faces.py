import asyncio
import itertools
import os
from collections import Counter

import numpy as np
import pytest

from chunkserve.lod.regions import Region
from chunkserve.lod.view import ViewOptions, plan_view
from chunkserve.resources.meshes import ViewResource
from chunkserve.service.service import Service
from chunkserve.terrain.columns import CROWN, GROUND_Y
from chunkserve.voxels.coordinates import Grid, chunk_of
from chunkserve.voxels.faces import MeshOptions
from chunkserve.voxels.stock import Stock
from tests.support.building import PLAIN, faces, fill, put, rendered
from tests.support.surfaces import corners_of, random_cells, read_quads, surface_of, true_surface

UP = 2


def top_areas(planes):
    tops = planes[:, planes[5] // 9 == UP].astype(int)
    return np.bincount(tops[6], tops[3] * tops[4], 256)


def test_a_chunk_is_culled_against_its_true_neighbours(new_world):
    world = new_world()
    put(world, (-4, -4, -4), random_cells(np.random.default_rng(0), (9, 9, 9), [0, 3, 6, 8], 0.5))
    # Two opposite corners have all six sides between them.
    for chunk in (
        itertools.product((-1, 0), repeat=3) if os.environ.get("LONG_TESTS") else [(-1,) * 3, (0,) * 3]
    ):
        cells = world.snapshot().sample(Grid(tuple(16 * c - 1 for c in chunk), (18, 18, 18)))
        assert surface_of(faces(world, Region(0, *chunk))) == true_surface(
            cells, world.snapshot().palette.hides
        )


@pytest.mark.parametrize(("generator", "center"), [("landscape", (0, 0, 0)), ("classic", (255, -1, 256))])
def test_a_level_1_mesh_has_exactly_the_surface_of_its_27_chunks(new_world, generator, center):
    world, region = new_world(generator=generator), Region(1, *center)
    put(
        world,
        np.add(region.origin_cell, 10),
        random_cells(np.random.default_rng(1), (44, 9, 12), [0, 2, 6, 8], 0.3),
    )
    parts = Counter()
    for offset in itertools.product((-1, 0, 1), repeat=3):
        chunk = Region(0, *np.add(center, offset).tolist())
        parts += surface_of(faces(world, chunk), chunk.origin_cell)
    assert len(parts) > 10_000
    assert surface_of(faces(world, region), region.origin_cell) == parts


@pytest.mark.parametrize("options", [PLAIN, MeshOptions(ao=True, collision=True)])
def test_a_view_rules_out_only_regions_that_have_no_face(new_world, options):
    world, view = new_world(seed=4), ViewOptions(14, 1, 4)
    fill(world, (-40, -150, 0), (3, 3, 3), 0)
    fill(world, (16, 208, 0), (9, 9, 9), Stock.BRICK)
    served = read_quads(rendered(world, ViewResource((0, 0, 0), view, options, "quads")))
    one_by_one = {
        Region(*row).id: faces(world, Region(*row), options) for row in plan_view((0, 0, 0), view).tolist()
    }
    assert [(each.id, each.planes.tobytes()) for each in served] == [
        (name, planes.tobytes()) for name, planes in one_by_one.items() if planes.size
    ]


@pytest.mark.parametrize("level", range(4))
def test_the_sea_has_a_flat_surface_and_no_walls(new_world, level):
    world = new_world(settings={"ocean": 0.6})
    surfaces = 0
    for x, y, z in itertools.product(range(0, 256, 27), (0, -(3**level)), range(0, 256, 27)):
        region = Region(level, x, y, z)
        planes = faces(world, region)
        sea = planes[:, planes[6] == Stock.SEA]
        assert (corners_of(sea)[..., 1] * region.step + region.origin_cell[1] == -1).all()
        surfaces += sea.shape[1] > 0
    assert surfaces > 30


@pytest.mark.parametrize("level", [2, 3])
def test_a_pit_in_the_sea_beside_a_coarse_region_gets_its_wall(new_world, level):
    world = new_world(settings={"ocean": 0.9})
    ground_y = world.snapshot().generator.survey((0, 0, 16, 16, 256))[GROUND_Y]
    x, z = (16 * int(index) for index in np.unravel_index(ground_y.argmin(), ground_y.shape))
    region = Region(level, x + (3**level + 1) // 2, 0, z)
    before = faces(world, region)
    fill(world, (region.origin_cell[0] - 1, -3, 16 * z), (1, 1, 1), 0)
    added = surface_of(faces(world, region)) - surface_of(before)
    assert Counter((normal, material) for _, normal, material in added) == {((-1, 0, 0), Stock.SEA): 4}


@pytest.mark.parametrize("level", range(4))
def test_a_tower_one_sample_thick_shows_and_goes_when_demolished(new_world, level):
    world, rng = new_world(), np.random.default_rng(level)
    for corner in rng.integers((0, 64, 0), (6, 70, 6), (4, 3)).tolist():
        region = Region(level, *chunk_of(corner))
        size = (region.step, 9, region.step)
        before = faces(world, region)
        fill(world, corner, size, Stock.BRICK)
        assert top_areas(faces(world, region))[Stock.BRICK] == 1
        fill(world, corner, size, 0)
        assert surface_of(faces(world, region)) == surface_of(before)


@pytest.mark.parametrize("level", [2, 3])
def test_far_ground_keeps_the_colours_that_show_from_above(new_world, level):
    world = new_world(settings={"mountain_height": 0, "cave_depth": 0, "snow_line": 300})
    regions = [Region(level, x, 0, z) for x in range(0, 256, 40) for z in range(0, 256, 40)]
    areas = sum(top_areas(faces(world, region)) for region in regions)
    crowns = np.concatenate(
        [
            world.snapshot().generator.survey((*region.origin_cell[::2], 48, 48, region.step))[CROWN]
            for region in regions
        ]
    )
    assert areas[Stock.DIRT] == areas[Stock.STONE] == 0
    for foliage in (Stock.LEAVES, Stock.NEEDLES):
        assert 0.5 < areas[foliage] / (crowns == foliage).sum() < 1.1  # a crown between two centres is lost


@pytest.mark.parametrize("seed", range(10 if os.environ.get("LONG_TESTS") else 3))
def test_far_levels_show_as_much_water_as_level_1(new_world, seed):
    world, rng = new_world(seed=seed), np.random.default_rng(seed)
    ground_y = world.snapshot().generator.survey((0, 0, 9, 9, 432))[GROUND_Y]
    # Coasts and rivers, where water is shallow: an open ocean would hide what is lost there.
    x, z = (27 * rng.choice(np.argwhere((ground_y > -6) & (ground_y < 3)))).tolist()

    def water_cells(level):
        places = itertools.product(range(-13 + 3**level // 2, 14, 3**level), repeat=2)
        regions = [Region(level, x + dx, 0, z + dz) for dx, dz in places]
        return sum(top_areas(faces(world, region))[Stock.SEA] * region.step**2 for region in regions)

    exact = water_cells(1)
    assert exact > 2000
    assert 0.9 < water_cells(2) / exact < 1.1 and 0.85 < water_cells(3) / exact < 1.15


@pytest.mark.parametrize("level", [2, 3])
def test_a_film_of_water_shows_at_any_height_and_has_a_floor(new_world, level):
    world, region = new_world(generator="classic"), Region(level, 0, 0, 0)
    fill(world, (0, 4, 0), (27, 20, 27), Stock.BRICK)
    for y in range(24, 33):
        fill(world, (0, y - 1, 0), (27, 1, 27), Stock.BRICK)
        fill(world, (0, y, 0), (27, 1, 27), Stock.WATER)
        areas = top_areas(faces(world, region)) * region.step**2
        assert areas[Stock.WATER] == areas[Stock.BRICK] == 27 * 27


def corner_shades(world, region):
    planes = faces(world, region, MeshOptions(ao=True))
    points = (corners_of(planes) * region.step + region.origin_cell).reshape(-1, 3)
    return dict(
        zip(
            map(tuple, points.tolist()),
            (planes[7][:, None] >> (0, 2, 4, 6) & 3).ravel().tolist(),
            strict=True,
        )
    )


@pytest.mark.parametrize(("level", "other"), [(0, Region(1, 2, 0, 0)), (1, Region(1, 3, 0, 0))])
def test_occlusion_agrees_on_both_sides_of_a_border(new_world, level, other):
    world = new_world(generator="classic")
    border_x = other.origin_cell[0]
    put(world, (border_x - 20, 0, -20), random_cells(np.random.default_rng(3), (40, 56, 16), [0, 3], 0.1))
    here, there = corner_shades(world, Region(level, 0, 0, 0)), corner_shades(world, other)
    shared = here.keys() & there.keys()
    assert len({here[point] for point in shared}) > 1
    assert all(here[point] == there[point] for point in shared)


def test_occlusion_follows_an_edit_in_a_diagonal_neighbour(new_world):
    world, region = new_world(generator="classic"), Region(0, 0, 0, 0)
    fill(world, (-8, 0, -8), (32, 10, 32), Stock.STONE)
    assert corner_shades(world, region)[0, 10, 0] == 0
    fill(world, (-1, 10, -1), (1, 1, 1), Stock.STONE)
    assert corner_shades(world, region)[0, 10, 0] == 1


@pytest.mark.parametrize("level", range(4))
def test_water_has_no_collider_and_glass_has(new_world, level):
    world = new_world(generator="classic")
    fill(world, (0, 8, 0), (8, 8, 16), Stock.GLASS)
    fill(world, (8, 8, 0), (8, 8, 16), Stock.WATER)
    region = Region(level, 0, 0, 0)
    assert {Stock.GLASS, Stock.WATER} <= set(faces(world, region)[6].tolist())
    assert set(faces(world, region, MeshOptions(collision=True))[6].tolist()) == {Stock.GRASS, Stock.GLASS}


def test_a_pit_at_the_bottom_of_the_world_has_a_floor(new_world):
    world = new_world()
    fill(world, (0, -2048, 0), (1, 1, 1), 0)
    resource = ViewResource((0, -128, 0), ViewOptions(1), MeshOptions(collision=True), "quads", empty=True)
    regions = read_quads(rendered(world, resource))
    assert sum(each.planes.shape[1] for each in regions) == 6
    assert [each.id for each in regions if each.center[1] < -128] == ["0/0/-129/0"]


def test_a_views_etag_follows_what_it_draws_and_nothing_else(new_world):
    world, view = new_world(generator="classic"), ViewResource((0, 0, 0), ViewOptions(4), PLAIN, "quads")

    def etag():
        return asyncio.run(view.render(Service(world), world.snapshot())).etag

    etags = [etag()]
    # The view spans cells −64…79, and reads one more on each side.
    for cell, material, shows in [
        ((80, 20, 0), Stock.BRICK, False),
        ((0, -20, 0), Stock.BRICK, False),
        ((79, 79, 79), Stock.BRICK, True),
        ((4096 - 65, -20, 0), 0, True),
    ]:
        fill(world, cell, (1, 1, 1), material)
        etags.append(etag())
        assert (etags[-1] != etags[-2]) == shows
