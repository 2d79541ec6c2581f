"""`/v1/tileset.json`, against the listings of the same server."""

import numpy as np
import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

import chunkserve
from chunkserve.terrain.landscape.generator import Landscape
from tests.support.server import chunkserve as command
from tests.support.terrains import layer, terrain_file
from tests.support.tilesets import check_nesting, mesh_bounds, read_tileset

FLOATING = """
size = {size}
[[layers]]
material = "stone"
where = "abs(y - 650) < 40 * noise(x, z, size=128) - 5"
"""


def reader(http):
    return lambda url: http.get(url).raise_for_status().content


def holds(x, z):
    return lambda tile: tile.low[0] <= x < tile.high[0] and tile.low[2] <= z < tile.high[2]


def leaves_near(root, cell, reach):
    """The URL of each level-1 tile, by its origin."""
    return {
        tuple(tile.origin.tolist()): tile.url
        for tile in root.descendants()
        if "/meshes/1/" in (tile.url or "") and (abs(tile.origin + 24 - cell) <= reach).all()
    }


def listed_near(http, cell, prefix="", **options):
    """The same from the listing of the 5³ level-1 regions around one whose centre is that cell."""
    path = prefix + "/v1/lod/{}/{}/{}".format(*(at >> 4 for at in cell))
    regions = http.get(path, params={"radius": 7, "near": 0, "skirts": True, **options}).json()["regions"]
    return {tuple(entry["origin"]): entry["url"] for entry in regions if entry["level"] == 1}


def check_leaves_are_the_listed_regions(root, http, cell, prefix="", **options):
    listed, leaves = listed_near(http, cell, prefix, **options), leaves_near(root, cell, 96)
    leaves.pop(tuple(at - 24 for at in cell), None)  # the listing has level 0 there
    assert leaves == listed != {}


def test_the_tiles_are_the_regions_that_have_faces_in_tight_boxes(shared_server):
    http = shared_server.http
    root = read_tileset(reader(http), "/v1/tileset.json?ao=true", holds(440, -424))
    check_nesting(root)
    check_leaves_are_the_listed_regions(root, http, (440, 8, -424), ao=True)
    assert (root.low[[0, 2]] <= -2048).all() and (root.high[[0, 2]] >= 2048).all()
    assert len(root.children) == 11**2

    (top,) = filter(holds(440, -424), root.children)
    meshes = [tile for tile in (top, *top.descendants()) if tile.has_mesh]
    assert [len({tile.origin[0] for tile in meshes if tile.error == error}) for error in (15.6, 5.2, 0)] == [
        1,
        3,
        9,
    ]
    for tile in meshes:
        answer = http.get(tile.url)
        assert "immutable" in answer.headers["cache-control"]
        low, high = mesh_bounds(tile, answer.content)
        assert (tile.low <= low).all() and (high <= tile.high).all()
        assert tile.children or [*low, *high] == [*tile.low, *tile.high]
    assert (
        Landscape.bounds.buried_below_y - 64 <= top.low[1] < top.high[1] <= Landscape.bounds.air_from_y + 24
    )


def test_ground_whose_formula_has_no_useful_bounds_gets_no_empty_tiles_and_tight_boxes(tmp_path):
    # A range for `far` says nothing of `far - far`, but each column's value does.
    where = "abs(y - 500 + (far - far)) < 40 * noise(x, z, size=64)"
    table = {"size": 256, "values": {"far": "900 * noise(x, z, size=32)"}, "layers": [layer("stone", where)]}
    chunkserve.open(tmp_path / "world", create=True, terrain=terrain_file(tmp_path, table)).close()
    with TestClient(chunkserve.create_app(tmp_path / "world")) as http:
        root = read_tileset(reader(http), "/v1/tileset.json")
        check_nesting(root)
        check_leaves_are_the_listed_regions(root, http, (8, 488, 8))
    leaves = [tile for tile in root.descendants() if tile.has_mesh and not tile.children]
    assert len(root.children) == 1
    assert root.high[1] <= max(tile.high[1] for tile in leaves) + 24


@pytest.mark.parametrize("path", ["3/1/0/0", "3/162/0/0", "3/0/162/0", "4/0/27/0", "4/486/0/0"])
def test_a_tileset_off_the_lattice_is_not_found(shared_server, path):
    answer = shared_server.http.get(f"/v1/tilesets/{path}.json")
    assert (answer.status_code, path in answer.json()["detail"]) == (404, True)


@pytest.mark.parametrize(("size", "x"), [(256, 8), (1 << 20, 8 - 432 * 1200)])
def test_floating_ground_and_edits_show_in_the_smallest_and_the_largest_world(tmp_path, size, x):
    (tmp_path / "terrain.toml").write_text(FLOATING.format(size=size))
    assert (
        command("init", "--world", tmp_path / "world", "--terrain", tmp_path / "terrain.toml").returncode == 0
    )
    game = FastAPI()
    game.mount("/arena", chunkserve.create_app(tmp_path / "world"))
    with TestClient(game) as http, chunkserve.open(tmp_path / "world") as world:
        root = read_tileset(reader(http), "/arena/v1/tileset.json", holds(x, 8))
        check_nesting(root)
        check_leaves_are_the_listed_regions(root, http, (x, 632, 8), "/arena")
        assert (root.high - root.low)[0] >= size
        assert min(tile.low[1] for tile in root.descendants() if tile.has_mesh) > 550
        assert sum(1 for _ in root.descendants()) < 1000

        # Far under all the rest, and too thin for any sample of levels 2 and 3.
        world.edit([{"op": "set", "at": [x + 49, -1000, 8], "cell": "brick"}])
        root = read_tileset(reader(http), "/arena/v1/tileset.json", holds(x + 49, 8))
        check_nesting(root)
        (speck,) = (
            tile
            for tile in filter(holds(x + 49, 8), root.descendants())
            if tile.has_mesh and tile.high[1] < 0
        )
        assert np.array_equal([speck.low, speck.high], [[x + 49, -1000, 8], [x + 50, -999, 9]])
