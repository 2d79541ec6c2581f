"""Each limit of a request, just under and just over, on a server whose memory is capped."""

import json
import resource
from contextlib import closing

import numpy as np
import pytest

from chunkserve.world.config.schema import WorldOptions
from chunkserve.world.world import open_world
from tests.support.building import put
from tests.support.server import Server, chunkserve
from tests.support.surfaces import pack

CAP_BYTES = 1536 << 20
# Each is a checkerboard of 331,776 faces: a row of three along x, and a block of twelve with one more beside.
THREE = [(x, 60, 0) for x in (-3, 0, 3)]
TWELVE = [(x, y, 90 + z) for x in (-3, 0, 3) for y in (60, 63) for z in (0, 3)]
BEYOND = [(0, 60, 6), (0, 60, 96)]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits") / "world"
    board = 3 * (np.indices((48, 48, 48)).sum(axis=0) % 2)
    with closing(open_world(str(folder), WorldOptions())) as world:
        for center in THREE + TWELVE + BEYOND:
            put(world, [16 * (c - 1) for c in center], pack(0, board, board))

    def cap_memory():
        resource.setrlimit(resource.RLIMIT_DATA, (CAP_BYTES, CAP_BYTES))

    with Server(folder, "--threads", 2, "--tick-rate", 0, preexec_fn=cap_memory) as server:
        server.http.headers["Authorization"] = f"Bearer {chunkserve('token', *server.place).stdout.strip()}"
        yield server


@pytest.mark.parametrize(
    ("under", "over"),
    [
        ("lod/128/0/128.quads?radius=127&greedy=false", "lod/128/0/128.json?radius=127&greedy=false"),
        ("lod/0/-100/0?radius=127&near=4&detail=24", "lod/0/0/0?detail=25"),
        (f"lod/{2**31}/0/{-(2**31)}.glb?radius=2", f"lod/0/0/{-(2**31) - 1}.glb"),
        ("map.png?width=4096&height=64&scale=1", "map.png?width=4097&height=64&scale=1"),
        ("map.png?width=8192&height=8192&scale=64", "map.png?width=8193&scale=64"),
    ],
)
@pytest.mark.slow
def test_reads_are_served_up_to_their_limits(server, under, over):
    with server.http.stream("GET", f"/v1/{under}") as answer:
        assert answer.status_code == 200
        assert sum(map(len, answer.iter_raw())) > 0
    assert server.http.get(f"/v1/{over}").status_code == 422


@pytest.mark.parametrize(
    ("path", "omitted_count"),
    [
        ("0/60/0.json?radius=4", 0),
        ("0/60/0.json?radius=5", 1),
        ("0/60/0.glb?radius=5", 0),
        ("0/60/90.glb?radius=4", 6),
        ("0/60/90.quads?radius=5", 7),
        ("0/60/90?radius=5", 7),
    ],
)
@pytest.mark.slow
def test_views_of_built_ground_hold_as_many_faces_as_their_limit_allows(server, path, omitted_count):
    with server.http.stream("GET", f"/v1/lod/{path}") as answer:
        assert answer.status_code == 200
        assert len(answer.headers.get("Omitted-Regions", "").split()) == omitted_count
        assert sum(map(len, answer.iter_raw())) > 0


def sets(count, spacing):
    return {
        "ops": [
            {"op": "set", "at": [n % 64 * spacing, -900, n // 64 * spacing], "cell": 0} for n in range(count)
        ]
    }


def fill(height):
    return {"ops": [{"op": "fill", "min": [0, -1600, 0], "max": [511, height - 1601, 511], "cell": "brick"}]}


def rays(count, reach):
    return {
        "queries": [{"kind": "ray", "origin": [0, 300, 0], "direction": [1, -1, 0], "max_distance": reach}]
        * count
    }


@pytest.mark.parametrize(
    ("route", "under", "over", "status"),
    [
        ("edits", json.dumps(sets(4096, 1)), json.dumps(sets(4097, 1)), 422),
        ("edits", json.dumps(sets(1024, 16)), json.dumps(sets(1025, 16)), 422),
        ("edits", json.dumps(fill(16)), json.dumps(fill(17)), 422),
        ("edits", json.dumps(sets(1, 1)).ljust(1 << 20), json.dumps(sets(1, 1)).ljust((1 << 20) + 1), 413),
        ("queries", json.dumps(rays(256, 512)), json.dumps(rays(257, 512)), 422),
        ("queries", json.dumps(rays(1, 512)), json.dumps(rays(1, 512.01)), 422),
        ("queries", json.dumps(rays(1, 1)).ljust(1 << 18), json.dumps(rays(1, 1)).ljust((1 << 18) + 1), 413),
    ],
    ids=["ops", "chunks", "cells", "edit bytes", "queries", "reach", "query bytes"],
)
def test_batches_are_taken_up_to_their_limits(server, route, under, over, status):
    assert server.http.post(f"/v1/{route}", content=under).status_code == 200
    assert server.http.post(f"/v1/{route}", content=over).status_code == status
