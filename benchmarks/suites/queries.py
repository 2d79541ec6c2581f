"""Collision queries in batches of 256 over HTTP, from one client, beside trimesh and Embree."""

import statistics
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import numpy as np
import orjson
from trimesh.ray.ray_triangle import RayMeshIntersector

from benchmarks.peers import embree
from benchmarks.timing import best_seconds, fetch, new_server, seconds
from tests.support.collision_meshes import served_ground

BATCH = 256
BATCHES = 16
REACH_CELLS = 48
SPREAD_CELLS = 48


def ask(connection, queries):
    """The client's JSON is part of the time."""
    body = orjson.dumps({"queries": queries})
    connection.request("POST", "/v1/queries", body, {"Content-Type": "application/json"})
    response = connection.getresponse()
    answer = orjson.loads(response.read())
    assert response.status == 200, answer
    return answer["results"]


def ask_all(connection, queries):
    return [
        hit for start in range(0, len(queries), BATCH) for hit in ask(connection, queries[start:][:BATCH])
    ]


def rays_of(origins, directions, reach_cells):
    return [
        {"kind": "ray", "origin": origin, "direction": direction, "max_distance": reach_cells}
        for origin, direction in zip(origins.tolist(), directions.tolist(), strict=True)
    ]


def run(report):
    rng = np.random.default_rng()
    with new_server() as server, closing(HTTPConnection("127.0.0.1", server.port)) as connection:
        spawn = server.get("/v1/world").json()["spawn"]
        # Shots from above the ground, at any angle below the horizontal.
        columns = spawn["cell"] + rng.uniform(-SPREAD_CELLS, SPREAD_CELLS, (BATCH * BATCHES, 3))
        columns[:, 1] = 250
        ground = served_ground(server, spawn["chunk"], radius=7)
        directions = rng.normal(size=columns.shape)
        directions[:, 1] = -np.abs(directions[:, 1])
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        plumb_lines = rays_of(columns, np.tile([0, -1, 0], (len(columns), 1)), 512)
        origins = np.array([hit["point"] for hit in ask_all(connection, plumb_lines)])
        origins[:, 1] += rng.uniform(1, 12, len(origins))
        rays = rays_of(origins, directions, REACH_CELLS)

        _beside_peers(report, connection, ground, rays, origins, directions)
        _other_kinds(report, connection, rays)
        walkers(report, "moves of walkers", connection, origins, rng)
        _unvisited_ground(report, connection, rng)
        _worst_batches(report, server, connection, rng)


def _rate(connection, queries):
    return len(queries) / statistics.median(seconds(lambda: ask_all(connection, queries)) for _ in range(9))


def _beside_peers(report, connection, ground, rays, origins, directions):
    """Each side has the ground ready: the peers their trees, the server the chunks."""
    distances = np.array([hit["distance"] if hit else np.inf for hit in ask_all(connection, rays)])
    rate = _rate(connection, rays)
    report.figure(
        f"rays ({np.isfinite(distances).mean():.0%} hit; {len(ground.faces):,} triangles)", rate, "/s"
    )

    intersector = RayMeshIntersector(ground)
    intersector.intersects_first(origins[:1], directions[:1])
    trimesh_rate = BATCH / seconds(lambda: intersector.intersects_first(origins[:BATCH], directions[:BATCH]))
    report.figure("trimesh in this process (its NumPy and rtree backend)", trimesh_rate, "/s")
    report.target("rays over HTTP against trimesh", rate / trimesh_rate, at_least=20)

    if not embree.LIBRARY:
        report.skip("Embree is not installed: apt-get install libembree3-3")
        return
    scene = embree.Scene(ground.vertices, ground.faces)
    agreeing = np.isclose(scene.distances(origins, directions, REACH_CELLS), distances, atol=0.01).mean()
    embree_rate = len(rays) / best_seconds(lambda: scene.distances(origins, directions, REACH_CELLS))
    report.figure(f"Embree 3 in this process, arrays in and out ({agreeing:.1%} agree)", embree_rate, "/s")
    report.figure("rays over HTTP against Embree", rate / embree_rate, "×")


def _other_kinds(report, connection, rays):
    def curve(ray):
        ahead = np.multiply(ray["direction"], REACH_CELLS / 3)
        return [(ray["origin"] + ahead * step + (0, 8 * (0 < step < 3), 0)).tolist() for step in range(4)]

    box = {"half_extents": [0.3, 0.9, 0.3]}
    kinds = {
        "box overlaps": [{"kind": "overlap", "center": ray["origin"], **box} for ray in rays],
        "box sweeps": [{**ray, "kind": "sweep", **box} for ray in rays],
        "sphere sweeps": [{**ray, "kind": "sweep", "radius": 0.5} for ray in rays],
        "arcs": [
            {"kind": "arc", "origin": ray["origin"], "velocity": [-15 * part for part in ray["direction"]]}
            for ray in rays
        ],
        "cubic curves": [{"kind": "curve", "points": curve(ray)} for ray in rays],
    }
    for name, queries in kinds.items():
        report.figure(name, _rate(connection, queries), "/s")
    report.figure("one ray in a request", 1e3 / _rate(connection, rays[:1]), "ms")


def walkers(report, name, connection, origins, rng):
    """They walk straight on, so most touch the ground and many a step or a wall."""
    angles = rng.uniform(0, 2 * np.pi, len(origins))
    motions = np.stack([0.3 * np.cos(angles), np.full(len(origins), -0.8), 0.3 * np.sin(angles)], axis=1)
    moves = [
        {"kind": "move", "origin": origin, "motion": motion, "half_extents": [0.3, 0.9, 0.3]}
        for origin, motion in zip(origins.tolist(), motions.tolist(), strict=True)
    ]

    def walk():
        for move, result in zip(moves, ask_all(connection, moves), strict=True):
            move["origin"] = result["position"]

    game_ticks = [seconds(walk) for _ in range(40)]
    report.target(name, len(moves) / statistics.median(game_ticks[20:]), "/s", at_least=30_000)


def _unvisited_ground(report, connection, rng):
    origins = rng.uniform((0, 250, 0), (4096, 250, 4096), (4 * BATCH, 3))
    rays = rays_of(origins, rng.normal((0, -1, 0), 0.3, origins.shape), 512)
    report.figure(
        "long rays, each into ground never read", len(rays) / seconds(lambda: ask_all(connection, rays)), "/s"
    )


def _worst_batches(report, server, connection, rng):
    """Searches through rock for a material that is not there, which no bound can cut short."""
    origins = rng.uniform((0, -600, 0), (4096, -500, 4096), (BATCH, 3))
    batches = {
        "rays": rays_of(origins, np.ones_like(origins), 512),
        "box": [{"kind": "overlap", "center": [8, -200, 8], "half_extents": [256] * 3}],
    }
    for name, queries in batches.items():
        with ThreadPoolExecutor(1) as thread:
            lamps = [{**query, "materials": ["lamp"]} for query in queries]
            batch, waits = thread.submit(seconds, lambda lamps=lamps: ask(connection, lamps)), []
            while not batch.done():
                waits.append(
                    fetch(server.port, f"/v1/meshes/0/{len(waits) % 256}/0/{rng.integers(256)}.quads")[0]
                )
            report.figure(f"the slowest batch of {name}", batch.result(), "s")
            report.figure("  a cold mesh meanwhile, p99", 1e3 * np.quantile(waits, 0.99), "ms")
    report.figure("the server's peak memory", server.resident_mib("VmHWM"), "MiB")
