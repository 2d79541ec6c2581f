"""Shapes and `[light]` in terrain files, from the file to the world."""

import numpy as np
import pytest

import chunkserve
from chunkserve.errors import Problem
from chunkserve.formats.clip import Clip, encode_clip
from chunkserve.voxels.coordinates import Grid
from chunkserve.voxels.shapes import Shape
from chunkserve.voxels.stock import Stock
from chunkserve.world.terrain_files.reading import PRESET_FOLDER, find_terrain, read_terrain
from tests.support.terrains import read_table, terrain_file
from tests.support.textures import pixels_of
from tools.draw_textures import draw_presets

LAWN = '[[layers]]\nmaterial = "grass"\nwhere = "y < 0"\n'
PLANKS = '[[layers]]\nmaterial = "planks"\n'
BENCH = '[[shapes]]\nid = 64\nname = "bench"\nboxes = [[0, 0, 4, 16, 8, 12]]\n'
ENTRY = '[[palette]]\nid = 40\nname = "seat"\ncolor = "#aa8855"\n'
HUT = '[[structures]]\nmodel = "hut.npz"\n'
SURFACE = Grid((0, 0, 0), (64, 1, 64))


def shaped(shape, turn, material, fill=0):
    return shape | 128 + turn << 8 | material << 16 | fill << 24


def save_hut(folder, cells, shapes=()):
    (folder / "hut.npz").write_bytes(encode_clip(Clip(np.array([[cells]], np.uint32), None, {}, shapes)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            f'{PLANKS}shape = "stair"',
            "line 3: shape of layer 1: no shape is named 'stair'; did you mean 'stairs'",
        ),
        (f"{PLANKS}rotation = 90", "line 3: rotation of layer 1: .*less than 24"),
        (f'{PLANKS}on = "air"', "line 3: on of layer 1: nothing stands on air"),
        (f'{PLANKS}on = ["gras"]', "line 3: on of layer 1: no material is named 'gras'"),
        ('[[layers]]\nmaterial = "air"\nshape = "slab"', "line 3: shape of layer 1: air cannot have"),
        (
            f'{PLANKS}on = "stone"\n{LAWN}over = "planks"',
            "line 7: over of layer 2: 'planks' is not there yet",
        ),
        (f'{ENTRY}shape = "sofa"', "line 5: shape of palette entry 1: no shape is named 'sofa'"),
        (BENCH + BENCH, "line 6: shape 2: two shapes have the id 64"),
        (BENCH.replace("64", "20"), "line 2: shape 1: .*64 to 255"),
        (BENCH.replace("16", "17"), "line 4: boxes of shape 1: .*from 0 to 16"),
        (BENCH.replace("boxes", "box"), "line 4: box of shape 1: this key is unknown; did you mean 'boxes'"),
        ("[light]\nleast_sky = 16", "line 2: light.least_sky: .*15"),
        ("least_sky = 4", r"line 1: least_sky: this key is unknown; it belongs below \[light\]"),
        (HUT, "line 2: model of structure 1: hut.npz: cell 0,0,0 has the shape 99"),
    ],
)
def test_a_mistake_is_named_with_its_line(tmp_path, text, message):
    save_hut(tmp_path, [shaped(99, 0, Stock.PLANKS)])
    with pytest.raises(Problem, match=message):
        read_table(tmp_path, text)


def test_a_world_takes_the_files_shapes_and_light_and_an_entrys_shape_is_the_default(new_world, tmp_path):
    seats = '[[layers]]\nmaterial = "seat"\non = "grass"\n'
    text = f'{LAWN}{seats}rotation = 3\n{seats}over = "seat"\nshape = "cube"\nwhere = "x > 0"\n'
    file = read_table(tmp_path, f'{text}{ENTRY}shape = "bench"\n{BENCH}[light]\nleast_sky = 6')
    snapshot = new_world(file=file).snapshot()
    assert snapshot.sample(SURFACE)[:2, 0, 0].tolist() == [shaped(64, 3, 40), 0x28280001]
    assert (snapshot.palette.least_sky, snapshot.palette.shapes.id_of("bench")) == (6, 64)
    assert snapshot.generator.shape_ids == {64}


def test_a_shape_that_the_generator_places_cannot_be_dropped(tmp_path):
    terrain = terrain_file(tmp_path, f'{LAWN}{PLANKS}on = "grass"\nshape = "bench"\n{BENCH}')
    chunkserve.open(tmp_path / "world", create=True, terrain=terrain).close()
    config = tmp_path / "world/world.toml"
    config.write_text(config.read_text().replace("id = 64", "id = 65"))
    with pytest.raises(Problem, match="the shape 'bench' moves from id 64 to 65"):
        chunkserve.open(tmp_path / "world")


def test_a_models_shapes_turn_with_it_and_take_free_ids(new_world, tmp_path):
    stool = Shape(id=64, name="stool", boxes=[[4, 0, 4, 12, 8, 10]])
    save_hut(tmp_path, [shaped(64, 0, Stock.PLANKS)], (stool,))
    file = read_table(tmp_path, f"{LAWN}{BENCH}{HUT}spacing = 4\nturn = true")
    snapshot = new_world(file=file).snapshot()
    assert set(snapshot.sample(SURFACE).flat) == {1, *(shaped(65, turn, Stock.PLANKS) for turn in range(4))}
    assert [shape.name for shape in snapshot.palette.shapes.own] == ["bench", "stool"]


def test_meadows_are_the_landscape_with_plants_in_its_air_and_sea(new_world):
    grid = Grid((-150, -30, -150), (300, 70, 300))
    bare = new_world().snapshot().sample(grid)
    snapshot = new_world(file=read_terrain(find_terrain("meadows"))).snapshot()
    grown = snapshot.sample(grid)
    plants, replaced = grown[grown != bare], bare[grown != bare]
    assert np.array_equal(plants >> 24, replaced >> 16 & 255)
    assert set(plants & 0xFFFF) == {shaped(10, 0, 0)}
    assert not snapshot.palette.solid[plants >> 16 & 255].any()
    assert set(plants[plants >> 24 == Stock.SEA] >> 16 & 255) == {snapshot.palette.id_of("seaweed")}


def test_the_presets_textures_are_those_that_the_script_draws():
    kept, drawn = (
        {path.name: pixels_of(path.read_bytes()) for path in PRESET_FOLDER.glob("*.png")},
        draw_presets(),
    )
    assert kept.keys() == drawn.keys()
    assert all(abs(kept[name].astype(int) - drawn[name]).max() <= 1 for name in drawn)
