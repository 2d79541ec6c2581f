import json
from contextlib import closing

import numpy as np
import pytest
from trimesh.ray.ray_triangle import RayMeshIntersector

from chunkserve.world.world import open_world
from tests.support.collision_meshes import served_ground
from tests.support.scenes import put, rubble

RAY = {"kind": "ray", "origin": [0.5, 400, 0.5], "direction": [0, -1, 0]}
SWEEP = {**RAY, "kind": "sweep", "max_distance": 512, "radius": 1}
ARC = {"kind": "arc", "origin": [0, 300, 0], "velocity": [1, 0, 0]}
CURVE = {"kind": "curve", "points": [[0, 250, 0], [5, 250, 0], [5, -250, 0]]}
OVERLAP = {"kind": "overlap", "center": [0, -300, 0], "half_extents": [1, 2, 1]}
NAN, INFINITY = float("nan"), float("inf")


def post(server, queries):
    return server.http.post("/v1/queries", content=json.dumps({"queries": queries}))


@pytest.mark.parametrize("generator", [pytest.param("landscape", marks=pytest.mark.slow), "classic"])
def test_rays_agree_with_trimesh_on_the_served_collision_meshes(start_server, generator):
    server, rng = start_server("--generator", generator), np.random.default_rng(0)
    # Where x and z both wrap, with rubble of every rotation in and over the ground.
    [surface] = post(server, [{**RAY, "origin": [4096, 300, 0]}]).json()["results"]
    center = np.array(surface["cell"])
    with closing(open_world(server.location)) as world:
        put(world, (center - (12, 3, 12)).tolist(), rubble(rng, (24, 12, 24), 0.3))
    ground = served_ground(server, center // 16, radius=3)

    origins = center + rng.uniform((-14, -2, -14), (14, 14, 14), (768, 3))
    directions = rng.normal((0, -0.5, 0), 1, (768, 3))
    rays = [
        {"kind": "ray", "origin": origin, "direction": direction, "max_distance": 30}
        for origin, direction in zip(origins.tolist(), directions.tolist(), strict=True)
    ]
    results = [hit for batch in range(3) for hit in post(server, rays[256 * batch :][:256]).json()["results"]]

    points, numbers, triangles = RayMeshIntersector(ground).intersects_location(
        origins, directions, multiple_hits=False
    )
    expected = dict(zip(numbers, zip(points, ground.face_normals[triangles], strict=True), strict=True))
    slopes = faces = 0
    for number, hit in enumerate(results):
        point, normal = expected.get(number, (np.full(3, np.inf), None))
        if hit is None:
            assert np.linalg.norm(point - origins[number]) > 30
        elif hit["distance"] == 0:
            assert normal is None or normal @ directions[number] > 0, "from inside, it meets a back face"
        else:
            assert hit["point"] == pytest.approx(point, abs=1e-6)
            assert hit["normal"] == pytest.approx(normal, abs=1e-6)
            slopes, faces = slopes + (np.count_nonzero(normal) == 2), faces + (np.count_nonzero(normal) == 1)
    assert slopes > 40
    assert faces > 100


def test_each_kind_answers_in_its_place_in_the_batch(shared_server):
    response = post(shared_server, [SWEEP, RAY, {**RAY, "direction": [0, 1, 0]}, OVERLAP, CURVE, ARC])
    sweep, ray, miss, overlap, curve, arc = response.json()["results"]
    assert miss is None
    assert set(ray) == {"distance", "point", "normal", "cell", "side", "material", "contents", "adjacent"}
    assert set(sweep) - set(ray) == {"time", "position", "slide", "bounce", "depth"}
    assert [set(hit) - set(ray) for hit in (overlap, curve, arc)] == [
        {"depth"},
        {"time"},
        {"time", "velocity"},
    ]
    cell = shared_server.get("/v1/cells/{}/{}/{}".format(*ray["cell"])).json()
    assert cell[f"side_{ray['side']}"] == ray["material"]
    assert response.headers["World-Revision"] == str(shared_server.get("/v1/world").json()["revision"])
    assert post(shared_server, []).json() == {"results": []}


@pytest.mark.parametrize(
    ("query", "named"),
    [
        ({**RAY, "origin": [NAN, 0, 0]}, "origin.0: Input should be a finite number"),
        ({**RAY, "direction": [0, INFINITY, 0]}, "direction.1: Input should be a finite number"),
        ({**RAY, "direction": [0, -0.0, 0]}, "direction cannot be zero"),
        ({**RAY, "max_distance": NAN}, "max_distance"),
        ({**RAY, "max_distance": 512.1}, "512"),
        ({**RAY, "max_distance": -1}, "max_distance"),
        ({**RAY, "origin": [2**31 + 1, 0, 0]}, "2147483648"),
        ({**RAY, "origin": ["1", 0, True]}, "origin.2"),
        ({**RAY, "origin": [0, 0]}, "origin.2 is missing"),
        ({**RAY, "length": 5}, "length is unknown"),
        ({**RAY, "kind": "cone"}, "'sweep'"),
        ({**RAY, "materials": ["cheese"]}, "cheese"),
        ({**RAY, "materials": "stone"}, "'solid', 'all' or a list"),
        ({**RAY, "materials": [256]}, "1 to 255"),
        ({**SWEEP, "direction": [0, 0, 0]}, "direction cannot be zero"),
        ({**SWEEP, "radius": 0}, "0.001"),
        ({**SWEEP, "radius": 257}, "256"),
        ({**SWEEP, "restitution": NAN}, "restitution"),
        ({**SWEEP, "half_extents": [1, 1, 1]}, "either radius"),
        ({"kind": "overlap", "center": [0, 0, 0]}, "either radius"),
        ({**OVERLAP, "half_extents": [1, INFINITY, 1]}, "half_extents.1"),
        ({**ARC, "gravity": [0, -INFINITY, 0]}, "gravity.1"),
        ({**ARC, "velocity": [0, 0, 0], "gravity": [0, 0, 0]}, "both zero"),
        ({**ARC, "max_time": 11}, "512 cells after 10.2"),
        ({**CURVE, "points": [[0, 0, 0]] * 3}, "all the same"),
        ({**CURVE, "points": [[0, 0, 0], [1, NAN, 1], [2, 2, 2]]}, "points.1.1"),
        ({**CURVE, "points": [[0, 0, 0], [513, 0, 0], [2, 2, 2]]}, "limit is 512"),
        ({**CURVE, "points": [[0, 0, 0], [1, 1, 1]]}, "at least 3"),
    ],
)
def test_a_bad_query_gets_a_422_that_names_the_cause(shared_server, query, named):
    response = post(shared_server, [RAY, query])
    assert (response.status_code, response.headers["Content-Type"]) == (422, "application/problem+json")
    assert "queries.1" in response.json()["detail"]
    assert named in response.json()["detail"]


def test_the_limits_are_listed_and_held(shared_server):
    limits = shared_server.get("/v1/world").json()["limits"]
    assert (limits["queries"], limits["query_reach_cells"]) == (256, 512)
    assert post(shared_server, [RAY] * 256).status_code == 200
    assert "at most 256" in post(shared_server, [RAY] * 257).json()["detail"]
    largest = {**OVERLAP, "half_extents": [256] * 3}
    assert post(shared_server, [largest]).status_code == 200
    assert post(shared_server, [largest] * 2).json()["limit"] == limits["query_swept_chunks"]
    assert (
        shared_server.http.post("/v1/queries", content=b" " * (limits["query_bytes"] + 1)).status_code == 413
    )


def test_a_private_server_wants_a_token_for_queries(start_server):
    assert post(start_server("--private", "--generator", "classic"), [RAY]).status_code == 401
