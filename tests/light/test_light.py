"""Baked light against a slow flood, through the library and the stream."""

import itertools
import json
import os

import numpy as np
import pytest

import chunkserve
from chunkserve.world.config.schema import WorldOptions
from chunkserve.world.terrain_files.reading import read_terrain
from chunkserve.world.world import open_world
from tests.support.cell_points import with_shapes
from tests.support.editing import edit, fill, set_cell
from tests.support.light import TrueLight, check_light, corner_levels
from tests.support.stream_client import ModelClient
from tests.support.surfaces import random_cells, read_quads, surface_of
from tests.support.terrains import layer, terrain_file

SEEDS = range(40) if os.environ.get("LONG_TESTS") else [0, pytest.param(1, marks=pytest.mark.slow)]
STONE, GLASS, LAMP, LATTICE, CANDLE, GLOW, COLD_LAMP = 3, 6, 24, 25, 40, 41, 42
SHINING = """
[[palette]]
id = 40
name = "candle"
color = "#ffeeaa"
light = 5

[[palette]]
id = 41
name = "glow"
color = "#aaeeff"
group = "translucent"
solid = false
light = 15

[[palette]]
id = 42
name = "cold_lamp"
color = "#aaaaaa"
group = "emissive"
light = 0
"""


@pytest.fixture
def world(tmp_path):
    """Grass between y = −4 and 4."""
    chunkserve.open(tmp_path / "world", create=True, generator="classic").close()
    with (tmp_path / "world/world.toml").open("a") as config:
        config.write(SHINING)
    with chunkserve.open(tmp_path / "world") as opened:
        yield opened


def region_of(world, level, chunk, **options):
    (region,) = read_quads(world.mesh(level, chunk, format="quads", **options))
    return region


def check_region(world, level, chunk, top_y=256, least_sky=0, **options):
    """Returns the levels that occur, without ambient occlusion."""
    flat, smooth = (region_of(world, level, chunk, light=True, ao=ao, **options) for ao in (False, True))
    truth = TrueLight(world, flat.origin, 16 * 3**level, top_y, least_sky)
    check_light(flat, truth, smooth=False)
    check_light(smooth, truth, smooth=True)
    return set(map(tuple, corner_levels(flat.planes)[:, 0].tolist()))


def build_rubble(world, rng, origin, shape):
    materials = [0] * 400 + [STONE] * 500 + [GLASS, LATTICE] * 40 + [LAMP, CANDLE, GLOW, COLD_LAMP]
    cells = random_cells(rng, shape, materials, split_share=0.1)
    world.write(origin, np.ascontiguousarray(cells)[..., None].view(np.uint8))


@pytest.mark.parametrize("seed", SEEDS)
def test_light_equals_a_slow_flood_before_and_after_random_edits(world, seed):
    rng = np.random.default_rng(seed)
    # Across the wrap, in the ground, and anywhere.
    x, y, z = [(128, 0, -128), (1, -4, 2), rng.integers((-999, -9, -999), (999, 9, 999)).tolist()][
        min(seed, 2)
    ]
    centre = 16 * np.array([x, y, z])
    build_rubble(world, rng, centre - (24, 6, 24), (60, 28, 60))
    seen = set()
    for _ in range(2):
        seen |= check_region(world, 1, (x, y, z))
        beside = (np.array([x, y, z]) + rng.integers(-1, 2, 3) * (1, 0, 1)).tolist()
        seen |= check_region(world, 0, beside, greedy=bool(rng.integers(2)))
        for material in rng.choice([0, 0, STONE, GLASS, LAMP, CANDLE], 8).tolist():
            low = centre + rng.integers(-32, 40, 3)
            high = low + rng.integers(0, 2 if material in (LAMP, CANDLE) else 40, 3) // (
                1,
                rng.choice((1, 20)),
                1,
            )
            world.edit([fill(low.tolist(), high.tolist(), material)])
    assert len({lamp for _, lamp in seen}) >= 14
    assert len({sky for sky, _ in seen}) == 16 or y < 0


@pytest.mark.parametrize("seed", SEEDS)
def test_light_among_shapes_and_wedges_equals_a_slow_flood(world, seed):
    rng = np.random.default_rng(seed)
    # Across the wrap, and across the heights at which light's words begin and end.
    chunk = 128, 2 + seed % 3, -128 + seed // 3
    cells = random_cells(rng, (30, 30, 30), [0] * 300 + [STONE] * 200 + [GLASS, LAMP], split_share=0.5)
    materials = [STONE] * 200 + [GLASS, LATTICE] * 10 + [LAMP, CANDLE]
    cells = with_shapes(rng, cells, 0.3, materials, fills=[0] * 200 + [5] * 20 + [GLOW])
    world.write((16 * np.array(chunk) - 7).tolist(), np.ascontiguousarray(cells)[..., None].view(np.uint8))
    seen = check_region(world, 0, chunk)
    assert len({lamp for _, lamp in seen}) >= 10 <= len({sky for sky, _ in seen})


@pytest.mark.parametrize(("shape", "rotation"), [("wedge", 5), ("slab", 0), ("slab", 8), ("stairs", 1)])
def test_a_roof_of_ramps_or_shapes_keeps_the_sky_out_of_a_house_and_a_lamp_lights_it(world, shape, rotation):
    roof = {"material": "stone", "shape": shape, "rotation": rotation}
    world.edit([fill((0, 31, 0), (15, 37, 15), STONE), fill((1, 32, 1), (14, 36, 14), 0)])
    world.edit([fill((1, 37, 1), (14, 37, 14), roof), fill((1, 32, 1), (14, 32, 14), STONE)])

    def on_the_floor():
        planes = region_of(world, 0, (0, 2, 0), light=True, ao=True).planes
        return corner_levels(planes[:, (planes[5] == 9 * 2) & (planes[1] == 0)]).max(axis=(0, 1)).tolist()

    assert on_the_floor() == [0, 0]
    world.edit([set_cell((8, 37, 8), roof | {"material": "lamp"})])
    assert on_the_floor() == [0, 9]


def test_one_face_is_lit_differently_on_the_two_sides_of_a_thin_wall(world):
    world.edit([fill((0, 32, 0), (15, 32, 15), STONE)])
    doors = {0: ((4, 12), (11, 12)), 2: ((4, 3), (11, 3)), 1: ((12, 4), (12, 11)), 3: ((3, 4), (3, 11))}
    for rotation, ((x0, z0), (x1, z1)) in doors.items():
        world.edit(
            [fill((x0, 33, z0), (x1, 34, z1), {"material": "stone", "shape": "door", "rotation": rotation})]
        )
    world.edit([fill((4, 35, 4), (11, 35, 11), {"material": "stone", "shape": "sheet"})])
    assert check_region(world, 0, (0, 2, 0)) >= {(0, 0), (15, 0)}


def test_sky_light_never_falls_below_the_worlds_least(world, tmp_path):
    build_rubble(world, np.random.default_rng(0), (-8, 4, -8), (32, 32, 32))
    with (tmp_path / "world/world.toml").open("a") as config:
        config.write("[light]\nleast_sky = 6\n")
    with chunkserve.open(tmp_path / "world") as again:
        assert min(check_region(again, 0, (0, 1, 0), least_sky=6))[0] == 6


def test_generated_trees_and_caves_are_lit_as_by_a_slow_flood(tmp_path):
    with chunkserve.open(tmp_path / "world", create=True) as world:
        seen = check_region(world, 1, (0, 0, 0)) | check_region(world, 1, (31, 1, 19))
        seen |= check_region(world, 0, (1, -1, 0))
    assert {(15, 0), (13, 0), (0, 0)} <= seen


def test_generated_ground_is_lit_alike_when_all_of_its_neighbours_are_read(tmp_path):
    """An edit might be a lamp, so around one no neighbour is passed over."""
    with chunkserve.open(tmp_path / "world", create=True, seed=0) as world:
        before = world.view((0, 0, 0), format="quads", radius=10, light=True)
        world.edit([fill((-200, -900, -200), (200, -900, 200), "dirt")])
        assert world.view((0, 0, 0), format="quads", radius=10, light=True) == before


def test_lamps_that_the_generator_places_shine_on_open_ground(tmp_path):
    (tmp_path / "terrain.toml").write_text(
        """
        size = 256
        [[layers]]
        material = "stone"
        where = "y < 4"
        [[layers]]
        material = "lamp"
        where = "y == 3 and x == -128 and z == 40"
        """
    )
    open_world(str(tmp_path / "w"), WorldOptions(file=read_terrain(tmp_path / "terrain.toml"))).close()
    with chunkserve.open(tmp_path / "w") as world:
        assert (15, 12) in check_region(world, 1, (6, 0, 3))
        assert check_region(world, 1, (0, 0, 0)) == {(15, 0)}


@pytest.mark.parametrize(("ore", "chunk_y"), [("lamp", 0), ("brick", -9), ("lamp", -30)])
def test_caves_with_veins_are_lit_as_by_a_slow_flood_at_any_depth(tmp_path, ore, chunk_y):
    layers = [
        layer("stone", f"y < {16 * chunk_y + 20} and noise(x, y, z, size=16) < 0.3"),
        layer(ore, "random(x, y, z) < 0.002", ["stone"]),
    ]
    terrain = terrain_file(tmp_path, {"layers": layers})
    with chunkserve.open(tmp_path / "w", create=True, seed=1, terrain=terrain) as world:
        seen = check_region(world, 1, (0, chunk_y, 0), top_y=16 * chunk_y + 64)
    assert {15, 7} <= {sky for sky, _ in seen}
    assert any(lamp for _, lamp in seen) == (ore == "lamp")


def test_light_cuts_faces_but_keeps_their_surface_and_their_occlusion(world):
    build_rubble(world, np.random.default_rng(0), (-8, 4, -8), (32, 32, 32))
    for ao in (False, True):
        plain, lit = (region_of(world, 0, (0, 1, 0), ao=ao, light=light).planes for light in (False, True))
        assert lit.shape[1] > plain.shape[1]
        for shading in set(plain[7].tolist()) | set(lit[7].tolist()):
            assert surface_of(lit[:8, lit[7] == shading]) == surface_of(plain[:, plain[7] == shading])


def test_level_light_merges_into_whole_rectangles(world):
    world.edit([fill((0, 32, 0), (15, 32, 15), STONE), fill((-20, 90, -20), (40, 90, 7), STONE)])
    planes = region_of(world, 0, (0, 2, 0), light=True).planes
    floor = planes[:, planes[5] == 9 * 2]
    assert sorted(zip(corner_levels(floor)[:, 0, 0], floor[3], floor[4], strict=True)) == [
        *((sky, 1, 16) for sky in range(7, 15)),
        (15, 8, 16),
    ]


@pytest.mark.parametrize("roof_y", [1000, 2047])
def test_a_roof_far_above_darkens_the_ground_until_it_is_taken_away(world, roof_y):
    before = world.view((0, 0, 0), format="quads", radius=3, light=True)
    world.edit([fill((-30, roof_y, -30), (30, roof_y, 30), STONE)])
    assert check_region(world, 0, (0, 0, 0), top_y=2048) == {(0, 0)}
    assert world.view((0, 0, 0), format="quads", radius=3, light=True) != before
    world.edit([set_cell((8, roof_y, 8), GLASS)])
    assert (15, 0) in check_region(world, 1, (0, 0, 0), top_y=2048)
    world.edit([fill((-30, roof_y, -30), (30, roof_y, 30), 0)])
    assert world.view((0, 0, 0), format="quads", radius=3, light=True) == before


@pytest.mark.parametrize(("chunk_y", "floor_y"), [(-128, -2048), (127, 2040), (-4, -64)])
def test_light_holds_at_the_ends_of_the_world_and_over_a_buried_floor_of_lamps(world, chunk_y, floor_y):
    world.edit([fill((-70, floor_y, -70), (90, floor_y, 90), LAMP)])
    world.edit([fill((-3, floor_y + 1, -3), (20, floor_y + 6, 20), 0), set_cell((5, floor_y, 5), 0)])
    world.edit([fill((2, floor_y + 7, 2), (9, floor_y + 7, 9), STONE)])
    assert 13 in {lamp for _, lamp in check_region(world, 1, (0, chunk_y, 0), top_y=2048)}


def test_the_order_of_requests_and_the_lap_of_the_world_make_no_difference(world, tmp_path):
    build_rubble(world, np.random.default_rng(1), (2020, 0, -20), (56, 16, 40))
    chunks = list(itertools.product((126, 127, 128, 129), (0,), (-1, 0)))
    first = [region_of(world, level, chunk, light=True) for chunk in chunks for level in (0, 1)]
    # Another palette shares no cache.
    with (tmp_path / "world/world.toml").open("a") as config:
        config.write('[[palette]]\nid = 99\nname = "unused"\ncolor = "#000000"\n')
    with chunkserve.open(tmp_path / "world") as again:
        laps = [(level, (x - 256, y, z + 512)) for x, y, z in reversed(chunks) for level in (1, 0)]
        second = [region_of(again, level, chunk, light=True) for level, chunk in laps]
    assert [each.etag for each in first] == [each.etag for each in reversed(second)]


def test_smooth_light_does_not_leak_through_a_room_with_open_edges(world):
    walls = [((0, 40, 0), (4, 40, 4)), ((0, 44, 0), (4, 44, 4))]
    walls += [((x, 41, 0), (x, 43, 4)) for x in (-1, 5)] + [((0, 41, z), (4, 43, z)) for z in (-1, 5)]
    world.edit([fill(low, high, STONE) for low, high in walls])
    mesh = json.loads(world.mesh(1, (0, 2, 0), format="json", light=True, ao=True))
    positions, normals = (np.reshape(mesh[name], (-1, 3)) for name in ("positions", "normals"))
    from_middle = positions - (18.5, 26.5, 18.5)
    inside = (abs(from_middle + normals / 2) <= (2.5, 1.5, 2.5)).all(axis=1)
    assert inside.sum() >= 24
    assert not np.array(mesh["sky"])[inside].any()


@pytest.mark.parametrize("level", [2, 3])
def test_far_levels_have_full_sky_and_no_lamps(world, level):
    world.edit([fill((-20, 20, -20), (20, 40, 20), LAMP)])
    plain, lit = (region_of(world, level, (0, 0, 0), light=light).planes for light in (False, True))
    assert (lit[:8] == plain).all()
    assert (corner_levels(lit) == (15, 0)).all()


def test_the_stream_sends_just_the_regions_whose_light_changed(start_server):
    server = start_server("--generator", "classic")
    with ModelClient(server, (8, 8, 8), radius=5, near=3, light=True) as client:
        client.settle()
        for op, least, most in [
            (set_cell((15, 5, 15), "lamp"), 4, 8),
            (fill((4, 1000, 4), (10, 1000, 10), "stone"), 1, 2),
            (fill((4, 900, 4), (10, 900, 10), "stone"), 0, 0),
        ]:
            before = {each.id: each.planes for each in read_quads(client.fresh(".quads").content)}
            # An edit that is seen for certain, so that an update follows.
            revision = edit(server, op, set_cell((60, -36 - most, 60), 0))["revision"]
            sent = {entry["id"] for update in client.settle(revision) for entry in update["put"]}
            after = read_quads(client.fresh(".quads").content)
            assert sent == {each.id for each in after if not np.array_equal(before.get(each.id), each.planes)}
            assert least <= len(sent) - 1 <= most
            client.check_equals_fresh_view()
