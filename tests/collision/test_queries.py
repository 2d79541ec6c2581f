"""The cases that docs/queries.md defines."""

import itertools
import math

import numpy as np
import pytest

from chunkserve.errors import Problem
from chunkserve.queries import held_ground
from chunkserve.queries.held_ground import HeldGround
from chunkserve.queries.models import Ray
from chunkserve.queries.run import QueryRun
from chunkserve.voxels.cell import Cell
from chunkserve.voxels.stock import Stock
from tests.support.scenes import ask, ask_one, cubes, fill, put

UP, DOWN = [0, 1, 0], [0, -1, 0]
BODIES = [{"radius": 0.5}, {"half_extents": [0.5, 0.5, 0.5]}]
RAMP_NORMAL = pytest.approx([math.sqrt(0.5), math.sqrt(0.5), 0])


def test_a_ray_names_what_it_hit(floor):
    assert ask_one(floor, "ray", origin=[-0.25, 40, 2.75], direction=[0, -3, 0], max_distance=8) == {
        "distance": 8.0,
        "point": [-0.25, 32.0, 2.75],
        "normal": [0.0, 1.0, 0.0],
        "cell": [-1, 31, 2],
        "side": "a",
        "material": Stock.STONE,
        "contents": {"type": 1, "rotation": 0, "side_a": Stock.STONE, "side_b": Stock.STONE},
        "adjacent": [-1, 32, 2],
    }
    assert ask_one(floor, "ray", origin=[0, 40, 0], direction=DOWN, max_distance=7.999) is None


@pytest.mark.parametrize("length", [5e-324, 1e-200, 1.7e308])
def test_a_direction_may_have_any_length(floor, length):
    hit = ask_one(floor, "ray", origin=[0.5, 40, 0.5], direction=[length, -length, length])
    assert hit["distance"] == pytest.approx(8 * math.sqrt(3))


def test_a_ray_along_a_border_is_in_the_higher_cell(floor):
    assert ask_one(floor, "ray", origin=[0, 40, 16], direction=DOWN)["cell"] == [0, 31, 16]
    assert ask_one(floor, "ray", origin=[-50, 32, 0], direction=[1, 0, 0]) is None
    assert ask_one(floor, "ray", origin=[-50, 28, 0], direction=[1, 0, 0])["cell"] == [-40, 28, 0]


@pytest.mark.parametrize("x", [-3, -3.5])
def test_a_ray_gets_the_normal_of_a_slope_even_on_its_seams(ramp, x):
    hit = ask_one(ramp, "ray", origin=[x, 50, 0], direction=DOWN)
    assert (hit["point"], hit["normal"], hit["side"]) == ([x, 32 - x, 0], RAMP_NORMAL, "b")
    assert hit["adjacent"] == np.add(hit["cell"], UP).tolist()


@pytest.mark.parametrize("origin", [[0.5, 30.5, 0.5], [0, 30, 0], [16, 31, 16], [5, -3000, 5]])
def test_a_ray_that_starts_buried_has_no_normal(floor, origin):
    for direction in (UP, DOWN, [1, 0, 0], [-1, -1, -1]):
        hit = ask_one(floor, "ray", origin=origin, direction=direction)
        assert (hit["distance"], hit["point"], hit["normal"], hit["adjacent"]) == (0, origin, [0, 0, 0], None)


def test_a_ray_that_starts_on_a_face_edge_or_corner_hits_only_if_it_heads_in(world):
    fill(world, (16, 32, 16), (16, 32, 16), Stock.STONE)
    starts = [start for start in itertools.product((0, 0.5, 1), repeat=3) if start != (0.5, 0.5, 0.5)]
    directions = [direction for direction in itertools.product((-1, 0, 1), repeat=3) if any(direction)]
    for start in starts:
        origin = np.add(start, (16, 32, 16))
        hits = ask(
            world, [{"kind": "ray", "origin": origin, "direction": d, "max_distance": 9} for d in directions]
        )
        for direction, hit in zip(directions, hits, strict=True):
            just_after = np.add(start, np.multiply(direction, 0.01))
            assert (hit is not None) == all((just_after >= 0) & (just_after < 1)), (start, direction)
            if hit:
                assert hit["distance"] == 0
                assert np.dot(hit["normal"], np.subtract(start, 0.5)) == 0.5


def test_a_ray_that_starts_in_an_inner_corner_is_not_buried(floor):
    fill(floor, (16, 32, -4), (20, 36, 4), Stock.STONE)
    assert ask_one(floor, "ray", origin=[16, 32, 0.5], direction=[1, -1, 0])["normal"] == UP


@pytest.mark.parametrize("laps", [0, 2**31 - 4096])
def test_a_ray_can_start_from_the_point_of_another(ramp, laps):
    rng = np.random.default_rng(0)
    origins = np.add(rng.uniform([-7, 45, -3], [3, 50, 3], (100, 3)), [laps, 0, -laps])
    hits = ask(ramp, [{"kind": "ray", "origin": o, "direction": [0.01, -1, 0.02]} for o in origins])
    onward = [{"kind": "ray", "origin": hit["point"]} for hit in hits]
    assert ask(ramp, [{**ray, "direction": [0.3, 1, 0.2]} for ray in onward]) == [None] * 100
    for first, second in zip(hits, ask(ramp, [{**ray, "direction": DOWN} for ray in onward]), strict=True):
        assert (second["distance"], second["normal"]) == (pytest.approx(0, abs=1e-6), first["normal"])


@pytest.mark.parametrize(
    "thinnest", [Cell(1, 0, Stock.STONE, Stock.STONE), Cell(1, 0, Stock.STONE, 0)], ids=["cubes", "wedges"]
)
def test_nothing_slips_through_a_wall_whose_cells_share_only_edges(world, thinnest):
    for step in range(-8, 8):
        fill(world, (step, 30, -1 - step), (step, 34, -1 - step), thinnest)
    queries = []
    for joint, side in itertools.product(range(-3, 4), (1, -1)):
        origin, direction = np.array([joint - 4 * side, 32, -joint - 4 * side]), np.array([side, 0, side])
        queries += [
            {"kind": "ray", "origin": origin, "direction": direction, "max_distance": 12},
            {"kind": "arc", "origin": origin, "velocity": direction * 1e9},
            {"kind": "curve", "points": [origin + direction * step for step in (0, 1, 6, 8)]},
        ]
        queries += [{**queries[-3], "kind": "sweep", **body} for body in (*BODIES, {"radius": 0.001})]
    assert None not in ask(world, queries)


@pytest.mark.parametrize("speed", [1e-3, 1, 1e3, 1e6, 1e12])
def test_no_speed_tunnels_through_a_wall(world, speed):
    fill(world, (300, 20, -20), (300, 60, 20), Stock.GLASS)
    gravity = [0, -speed * speed / 9000 if speed < 1e7 else 0, 0]
    arc = ask_one(world, "arc", origin=[0, 50, 0], velocity=[speed, 0, 0], gravity=gravity)
    assert (arc["cell"][0], arc["time"]) == (300, pytest.approx(300 / speed))
    reach = min(speed, 256)
    for body in BODIES:
        start = [299.5 - reach, 40, 0]
        sweep = ask_one(world, "sweep", origin=start, direction=[1, 0, 0], max_distance=2 * reach, **body)
        assert sweep["position"] == pytest.approx([299.5, 40, 0], abs=1e-9)


def test_an_arc_lands_where_the_school_formula_says(floor):
    hit = ask_one(floor, "arc", origin=[-30, 32, 0], velocity=[10, 20, 0], gravity=[0, -10, 0])
    assert (hit["time"], hit["point"], hit["velocity"]) == (4, [10, 32, 0], [10, -20, 0])
    assert hit["distance"] == pytest.approx(20 * math.sqrt(5) + 10 * math.asinh(2))
    assert ask_one(floor, "arc", origin=[0, 32, 0], velocity=[0, 20, 0], max_time=4) is None
    assert ask_one(floor, "arc", origin=[0, 37, 0], velocity=[0, 0, 0])["time"] == pytest.approx(
        (10 / 9.81) ** 0.5
    )


def test_a_path_hits_what_only_its_extremum_reaches(floor):
    fill(floor, (-40, 100, -4), (40, 100, 4), Stock.GLASS)
    for height, material in ((100.001, Stock.GLASS), (99.999, Stock.STONE)):
        speed = math.sqrt(20 * (height - 40))
        arc = ask_one(floor, "arc", origin=[0, 40, 0], velocity=[1, speed, 0], gravity=[0, -10, 0])
        peak = 40 + (height - 40) / 0.75
        curve = ask_one(floor, "curve", points=[[0, 40, 0], [3, peak, 0], [6, peak, 0], [9, 40, 0]])
        assert arc["material"] == material
        assert (curve is not None) == (material == Stock.GLASS)


@pytest.mark.parametrize("body", BODIES)
def test_a_sweep_gives_the_slide_and_the_bounce(floor, body):
    motion = {"origin": [0.25, 36.5, 0.5], "direction": [3, -4, 0], "max_distance": 20}
    hit = ask_one(floor, "sweep", restitution=0.5, **motion, **body)
    assert (hit["distance"], hit["time"], hit["depth"]) == pytest.approx((5, 0.25, 0))
    assert (hit["normal"], hit["cell"]) == (UP, [3, 31, 0])
    vectors = [hit[name] for name in ("position", "point", "slide", "bounce")]
    assert np.allclose(vectors, [[3.25, 32.5, 0.5], [3.25, 32, 0.5], [9, 0, 0], [9, 6, 0]])


@pytest.mark.parametrize("body", BODIES)
def test_a_body_that_only_touches_neither_overlaps_nor_catches_on_seams(floor, body):
    resting = [-30.5, 32.5, -30.5]
    assert ask_one(floor, "overlap", center=resting, **body) is None
    for direction in ([1, 0, 0], [1, 0, 1], UP):
        assert ask_one(floor, "sweep", origin=resting, direction=direction, max_distance=60, **body) is None
    for direction in ([1, -1, 0], [1, -1, 1], [1, -0.001, 0], DOWN):
        hit = ask_one(floor, "sweep", origin=resting, direction=direction, max_distance=60, **body)
        assert (hit["distance"], hit["depth"], hit["normal"]) == (0, 0, pytest.approx(UP, abs=1e-6))


@pytest.mark.parametrize("body", BODIES)
def test_a_body_gets_the_normal_of_a_slope_even_on_its_seams(ramp, body):
    for direction, x in itertools.product((DOWN, [-1, 0, 0], [-1, -1, 0]), (-2.5, -2, -1.5)):
        hit = ask_one(ramp, "sweep", origin=[x, 37.5, 0.5], direction=direction, max_distance=9, **body)
        assert hit["normal"] == RAMP_NORMAL


@pytest.mark.parametrize("body", BODIES)
@pytest.mark.parametrize("laps", [0, 2**31 - 4096])
def test_a_walker_that_sweeps_and_slides_climbs_a_ramp_without_sticking(ramp, body, laps):
    position, ground = np.array([laps + 5.0, 34, 0.3]), HeldGround()
    for _ in range(200):
        motion = np.array([-0.13, -0.05, 0.001])
        while position[1] < 38 and np.linalg.norm(motion) > 1e-9:
            sweep = {"origin": position, "direction": motion, "max_distance": np.linalg.norm(motion)}
            [hit] = ask(ramp, [{"kind": "sweep", **sweep, **body}], ground)
            position, motion = map(
                np.array, (hit["position"], hit["slide"]) if hit else (position + motion, 0)
            )
            assert hit is None or hit["depth"] == 0
    assert position[1] >= 38


@pytest.mark.parametrize("body", BODIES)
def test_a_body_that_starts_in_the_ground_is_told_the_way_out(floor, body):
    overlap = ask_one(floor, "overlap", center=[0.9, 32.4, 0.1], **body)
    sweep = ask_one(floor, "sweep", origin=[0.9, 32.4, 0.1], direction=UP, max_distance=2, **body)
    for hit in (overlap, sweep):
        assert (hit["distance"], hit["depth"], hit["cell"]) == (0, pytest.approx(0.1), [0, 31, 0])
        assert hit["normal"] == pytest.approx(UP)
    assert sweep["slide"] == [0, 2, 0]


def test_queries_hit_solid_materials_unless_asked_for_others(floor):
    fill(floor, (0, 36, 0), (0, 36, 0), Stock.SEA)
    fill(floor, (0, 34, 0), (0, 34, 0), Cell(1, 5, Stock.SEA, 200))

    def hit_with(**materials):
        hit = ask_one(floor, "ray", origin=[0.5, 40, 0.5], direction=DOWN, **materials)
        return hit and (hit["material"], hit["point"][1])

    assert hit_with() == hit_with(materials="solid") == (200, 34.5)
    assert hit_with(materials="all") == hit_with(materials=["Sea", 3]) == (Stock.SEA, 37)
    assert hit_with(materials=["stone"]) == (Stock.STONE, 32)
    assert hit_with(materials=["lamp"]) is None
    for name in ("air", "cheese"):
        with pytest.raises(Problem, match=name):
            hit_with(materials=[name])


def test_above_the_world_is_air_and_below_it_is_solid(world):
    fill(world, (0, 2047, 0), (0, 2047, 0), Stock.GLASS)
    fill(world, (0, -2048, 0), (0, -2040, 0), 0)
    assert ask_one(world, "ray", origin=[0.5, 2100, 0.5], direction=DOWN)["cell"] == [0, 2047, 0]
    assert ask_one(world, "ray", origin=[0.5, -2044, 0.5], direction=DOWN)["cell"] == [0, -2049, 0]
    for y in (4096, 2**31):
        assert ask_one(world, "overlap", center=[0, y, 0], radius=30) is None
        assert ask_one(world, "overlap", center=[0, -y, 0], radius=30) is not None


def test_held_ground_is_read_again_only_where_an_edit_changed_it(floor, reads):
    ground = HeldGround()
    rays = [{"kind": "ray", "origin": [x, 300, 0], "direction": DOWN} for x in (-20, 4096 + 20)]
    assert [hit["distance"] for hit in ask(floor, rays, ground)] == [268, 268]
    assert len(reads) == 2
    fill(floor, (20, 99, 0), (20, 99, 0), Stock.STONE)
    reads.clear()
    assert [hit["distance"] for hit in ask(floor, rays, ground)] == [268, 200]
    assert reads == [(1, 6, 0)]


def test_the_largest_bodies_read_only_the_chunks_that_matter(world, reads):
    assert ask_one(world, "overlap", center=[8, 300, 8], half_extents=[256] * 3) is None
    assert not reads
    assert ask_one(world, "overlap", center=[8, -200, 8], radius=256)["depth"] >= 256
    assert len(reads) == 1


def test_a_batch_that_covers_too_much_is_refused_before_any_read(world, reads):
    with pytest.raises(Problem, match="36,000 chunks"):
        ask(world, [{"kind": "overlap", "center": [0, 0, 0], "half_extents": [256] * 3}] * 256)
    assert not reads


def test_a_long_batch_lets_others_and_edits_come_between_its_turns(floor, monkeypatch):
    monkeypatch.setattr(held_ground, "TURN_SECONDS", 0)
    down = {"kind": "ray", "origin": (0, 40, 0), "direction": (0, -1, 0)}
    fill(floor, (0, 35, 0), (0, 35, 0), Stock.GLASS)
    ground = HeldGround()
    earlier = QueryRun(floor.snapshot(), [Ray(**down, materials=("lamp",)), Ray(**down)])
    assert earlier.take_turn(ground) is None
    fill(floor, (0, -200, 0), (0, -200, 0), Stock.LAMP)
    fill(floor, (0, 35, 0), (0, 35, 0), 0)
    while (results := earlier.take_turn(ground)) is None:
        hits = ask(floor, [{**down, "materials": ["lamp"]}, down], ground)
        assert [hit["distance"] for hit in hits] == [239, 8]
    assert (results[0], results[1]["distance"]) == (None, 4)


def test_a_sphere_that_fills_a_cavern_finds_the_one_cell_that_reaches_it(world):
    distances = np.linalg.norm(np.indices((100,) * 3) - 49.5, axis=0)
    put(world, (-50, 50, -50), cubes(np.where(distances < 48, 0, Stock.STONE)))
    sphere = {"kind": "overlap", "center": [0, 100, 0], "radius": 47}
    assert ask(world, [sphere] * 3) == [None] * 3
    fill(world, (26, 126, 26), (26, 126, 26), Stock.GLASS)
    assert [hit["depth"] for hit in ask(world, [sphere] * 3)] == pytest.approx([47 - 26 * math.sqrt(3)] * 3)
