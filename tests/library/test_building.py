import io

import numpy as np
import pytest
import trimesh
from PIL import Image

import chunkserve


def test_a_new_world_takes_a_heightmap_and_settings(tmp_path):
    Image.new("L", (16, 16), 255).save(tmp_path / "white.png")
    asked = {"heightmap": tmp_path / "white.png", "settings": {"span": 256, "high": 40}}
    for _ in range(2):
        with chunkserve.open(tmp_path / "world", create=True, **asked) as world:
            assert (world.read((0, 37, 0), (0, 42, 0))[0, ::5, 0, 2] > 0).tolist() == [True, False]
    with pytest.raises(chunkserve.Problem, match="fixed at creation"):
        chunkserve.open(tmp_path / "world", generator="heightmap", settings={"high": 41})


def test_added_materials_can_be_written_and_air_can_be_left_out(tmp_path):
    entries = [{"name": "ruby", "color": "#e0115f"}, {"id": 26, "name": "jade", "color": "#00a86b"}]
    with chunkserve.open(tmp_path / "world", create=True, terrain="void") as world:
        assert world.add_materials(entries) == world.add_materials(entries) == [27, 26]
        for bad in ({"name": "ruby"}, {"name": "new", "id": 3}, {"name": "new", "shape": "blob"}):
            with pytest.raises(chunkserve.Problem):
                world.add_materials([{"color": "#000000"} | bad])
        world.write((0, 0, 0), [[[26, 26]]])
        world.write((0, 0, 0), [[[0, 27]]], air=False)
        assert world.read((0, 0, 0), (0, 0, 1))[0, 0, :, 2].tolist() == [26, 27]
        assert len(world.palette) == 27


def test_a_bare_array_is_meshed_with_closed_sides_across_regions():
    ids = np.ones((70, 3, 2), int)
    glb = chunkserve.mesh(ids, [{"id": 1, "name": "red", "color": "#ff0000"}])
    mesh = trimesh.load(io.BytesIO(glb), "glb", force="mesh")
    assert mesh.bounds.tolist() == [[0, 0, 0], [70, 3, 2]]
    assert mesh.area == pytest.approx(2 * (70 * 3 + 70 * 2 + 3 * 2))
    with pytest.raises(chunkserve.Problem, match="come from a world"):
        chunkserve.mesh(ids, light=True)
