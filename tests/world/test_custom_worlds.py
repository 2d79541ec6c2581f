"""A custom world is a full world."""

import shutil
import threading
from contextlib import closing, suppress

import httpx
import numpy as np
import pytest
from PIL import Image

import chunkserve
from chunkserve.simulation.simulator import Simulator
from chunkserve.voxels.stock import Stock
from chunkserve.world.world import open_world
from tests.support import server, vox_files
from tests.support.daemons import eventually
from tests.support.scenes import settle
from tests.support.surfaces import read_quads
from tests.support.terrains import layer, terrain_file

GOLD = {"id": 40, "name": "gold", "color": "#e8c547", "texture": "gold.png"}


def material_counts(world, low, high):
    names = {0: "air"} | {entry["id"]: entry["name"] for entry in world.palette}
    ids, counts = np.unique(world.read(low, high)[..., 2], return_counts=True)
    return {names[each]: count for each, count in zip(ids.tolist(), counts.tolist(), strict=True)}


@pytest.fixture
def source(tmp_path):
    """A folder with a terrain file that names an image, a texture and a model."""
    folder = tmp_path / "source"
    (folder / "my models").mkdir(parents=True)
    Image.fromarray(np.array([[0, 255]], np.uint8)).save(folder / "stripes.png")
    Image.new("RGB", (16, 16), "gold").save(folder / "gold.png")
    post = vox_files.model((1, 1, 3), [(0, 0, z, 1) for z in range(3)])
    (folder / "my models" / "pöst.vox").write_bytes(vox_files.vox_file(post, vox_files.palette("#010203")))
    layers = [layer("stone", "y < 0"), layer("Gold", "y == -1 and image('stripes.png', x, z) > 0.5")]
    structures = [{"model": "my models/pöst.vox", "spacing": 16, "on": "gold"}]
    return terrain_file(folder, {"size": 256, "layers": layers, "structures": structures, "palette": [GOLD]})


def test_a_world_keeps_its_file_and_all_that_it_names_through_a_backup(source, store_location, tmp_path):
    done = server.chunkserve("init", "--terrain", source, "--seed", 3, *place_of(store_location))
    assert "Created a custom world with seed 3" in done.stdout, done.stderr
    originals = {path.read_bytes() for path in source.parent.rglob("*.*")}
    shutil.rmtree(source.parent)
    with chunkserve.open(store_location) as world:
        world.edit([{"op": "set", "at": [-1, 9, 255], "cell": "gold"}])
        counts, view = (
            material_counts(world, (0, -1, 0), (255, 9, 255)),
            world.view((0, 0, 0), radius=2, textures=True),
        )
    assert counts["gold"] == counts["stone"] + 1 == 256 * 128 + 1
    assert (counts["vox_010203"] % 3, 90 < counts["vox_010203"] // 3 < 166) == (0, True)

    for verb, place in (("backup", store_location), ("restore", str(tmp_path / "copy"))):
        done = server.chunkserve(verb, tmp_path / "backup", *place_of(place))
        assert done.returncode == 0, done.stderr
    assert originals <= {path.read_bytes() for path in (tmp_path / "copy").glob("*.*")}
    with chunkserve.open(tmp_path / "copy") as world:
        assert material_counts(world, (0, -1, 0), (255, 9, 255)) == counts
        assert world.view((0, 0, 0), radius=2, textures=True) == view


def place_of(location):
    return "--store" if "://" in location else "--world", location


def test_the_terrain_is_fixed_but_its_comments_and_line_ends_are_not(source, tmp_path):
    chunkserve.open(folder := tmp_path / "world", create=True, terrain=source).close()
    kept, text = folder / "terrain.toml", source.read_text()
    kept.write_bytes(f"# mine\n{text}".replace("\n", "\r\n").encode())
    chunkserve.open(folder, terrain=source).close()
    with pytest.raises(chunkserve.Problem, match="Terrain is fixed at creation"):
        chunkserve.open(folder, terrain="flat")
    kept.write_text(text.replace("y < 0", "y < 1"))
    with pytest.raises(chunkserve.Problem, match=r"terrain\.toml has changed"):
        chunkserve.open(folder)
    kept.write_text(text)
    (folder / "terrain.npz").write_bytes((folder / "terrain.npz").read_bytes()[:-40])
    with pytest.raises(chunkserve.Problem, match=r"terrain\.npz is damaged"):
        chunkserve.open(folder)


@pytest.mark.parametrize("options", [{"generator": "custom"}, {"generator": "classic", "terrain": "flat"}])
def test_a_file_and_the_custom_generator_go_together(tmp_path, options):
    with pytest.raises(chunkserve.Problem, match=r"init --terrain|generator of its own"):
        chunkserve.open(tmp_path / "world", create=True, **options)
    assert not (tmp_path / "world" / "world.toml").exists()


def test_a_change_to_the_palette_moves_no_cell(tmp_path):
    layers = [layer("stone", "y < 0"), layer("sea", "0 <= y < 3"), layer("grass", "depth == 0", ["stone"])]
    chunkserve.open(
        folder := tmp_path / "world", create=True, terrain=terrain_file(tmp_path, {"layers": layers})
    ).close()
    config = (folder / "world.toml").read_text().replace("solid = false", "solid = true", 1)
    (tmp_path / "new.toml").write_text(config.replace('"source"', '"none"').replace('"grass"', '"lawn"'))
    assert (
        server.chunkserve(
            "config", "--replace", tmp_path / "new.toml", "--force", "--world", folder
        ).returncode
        == 0
    )
    with chunkserve.open(folder) as world:
        assert world.palette[Stock.SEA - 1]["solid"]
        assert material_counts(world, (0, -2, 0), (0, 0, 0)) == {"stone": 1, "lawn": 1, "sea": 1}


def test_a_base_may_be_a_heightmap(tmp_path):
    Image.new("L", (4, 4), 255).save(tmp_path / "high.png")
    table = {"base": "heightmap", "heightmap": {"image": "high.png", "high": 20, "span": 16}}
    file = terrain_file(tmp_path, table | {"layers": [layer("lamp", "y == ground")]})
    with chunkserve.open(tmp_path / "world", create=True, terrain=file) as world:
        assert material_counts(world, (0, 19, 0), (0, 21, 0)) == {"grass": 1, "lamp": 1, "air": 1}


@pytest.mark.parametrize("size", [256, 2**20])
def test_edits_queries_history_and_falling_cells_work_across_the_wrap(store_location, tmp_path, size):
    edge = size // 2
    file = terrain_file(tmp_path, {"size": size, "layers": [layer("stone", "-3 <= y < 0")]})
    with chunkserve.open(store_location, create=True, terrain=file) as world:
        world.edit([{"op": "fill", "min": [edge - 2, 0, -2], "max": [edge + 1, 0, 1], "cell": "brick"}])
        world.edit([{"op": "set", "at": [-edge, 20, size - 1], "cell": "sand"}])
    with closing(open_world(store_location)) as stored:
        settle(Simulator(stored))
    with chunkserve.open(store_location) as world:
        for lap in (-1, 0, 5):
            x = edge + lap * size
            assert material_counts(world, (x - 9, 0, -9), (x + 9, 1, 9)) == {
                "air": 705,
                "brick": 16,
                "sand": 1,
            }
            ray = {"kind": "ray", "origin": [x + 30, 0.5, 0.5], "direction": [-1, 0, 0], "max_distance": 99}
            assert list(world.query([ray])[0]["cell"]) == [x + 1, 0, 0]
        assert "brick" not in material_counts(world, (edge // 2 - 9, 0, -9), (edge // 2 + 9, 1, 9))
        assert world.mesh(0, (size // 32, 0, 0), format="json") != world.mesh(
            0, (size // 32, 0, 2), format="json"
        )
        assert list(world.history()["entries"][1]["min"]) == [-edge, 20, -1]


def test_one_lamp_high_in_a_void_is_in_views_and_stops_rays(tmp_path):
    file = terrain_file(tmp_path, {"layers": [layer("lamp", "x == 5 and y == 1501 and z == 5")]})
    with chunkserve.open(tmp_path / "world", create=True, terrain=file) as world:
        regions = read_quads(world.view((0, 85, 0), format="quads"))
        assert [region.planes.shape[1] for region in regions] == [6]
        ray = {"kind": "ray", "origin": [5.5, 1000, 5.5], "direction": [0, 1, 0], "max_distance": 512}
        assert list(world.query([ray])[0]["cell"]) == [5, 1501, 5]


def test_views_of_a_formula_at_the_limits_starve_no_other_client(start_server, tmp_path):
    """Each of their jobs takes many seconds, and they never end within the test."""
    costly = " + ".join(f"noise(x + y, y, z, octaves=16, seed={seed})" for seed in range(110))
    for name, terrain in (
        ("slow", terrain_file(tmp_path, {"layers": [layer("stone", f"{costly} > 0")]})),
        ("quick", "flat"),
    ):
        chunkserve.open(tmp_path / "worlds" / name, create=True, terrain=terrain).close()
    served = start_server("--threads", 1, location=tmp_path / "worlds", many=True)

    def wait_for_ever():
        with suppress(httpx.TransportError):
            httpx.get(f"{served.url}/worlds/slow/v1/lod/0/0/0.quads?radius=127", timeout=600, trust_env=False)

    (waiting := threading.Thread(target=wait_for_ever)).start()
    eventually(lambda: "queued_jobs 0.0" not in served.get("/metrics").text)
    served.get("/worlds/quick/v1/lod/0/0/0.quads")
    served.get("/worlds/slow/v1/cells/0/0/0")
    assert waiting.is_alive()
    served.kill()
    waiting.join()


def test_the_presets_have_what_they_are_named_for(tmp_path):
    def look_at(preset):
        with chunkserve.open(tmp_path / preset, create=True, terrain=preset) as world:
            low, high = (-128, -120, -128), (127, 120, 127)
            return material_counts(world, low, high), world.read(low, high)[..., 2] != 0

    counts, is_filled = look_at("flat")
    assert (counts["grass"], is_filled[:, :120].all(), is_filled[:, 120:].any()) == (256**2, True, False)
    assert list(look_at("void")[0]) == ["air"]
    counts, is_filled = look_at("islands")
    assert ({"grass", "crystal", "wood"} <= counts.keys(), is_filled[:, 0].any()) == (True, False)
    assert look_at("villages")[0].keys() >= {"coal", "iron", "gold", "plaster", "thatch", "lamp", "leaves"}

    is_filled = look_at("canyons")[1]
    is_roofed = ~is_filled & np.logical_or.accumulate(is_filled[:, ::-1], axis=1)[:, ::-1]
    is_walled = np.roll(is_filled, 6, axis=0) & np.roll(is_filled, -6, axis=0)
    assert min((is_roofed & is_walled).sum(), (is_roofed & ~is_walled).sum()) > 5000
