import contextlib
import gzip
import io
import zipfile

import numpy as np
import pytest
from PIL import Image

import chunkserve
from chunkserve.formats.minecraft.schematics import read_schematic
from tests.support import minecraft_files as files

SIZE = (3, 2, 4)
BLOCKS = {
    (0, 0, 0): "sand",
    (2, 0, 0): "oak_stairs[facing=north,half=bottom,shape=straight,waterlogged=true]",
    (0, 1, 3): "grass",
    (1, 1, 2): "oak_wall_sign[facing=south]",
    (2, 1, 3): "mod:gadget",
    (1, 0, 1): "barrier",
}
SIGNS = {(1, 1, 2): {"front_text": {"messages": ['{"text":"Inn ","extra":["\ud83d\ude00"]}', '"2"', '""']}}}
FORMATS = {
    "2.schem": files.sponge(BLOCKS, SIZE, 2, SIGNS),
    "3.schem": files.sponge(BLOCKS, SIZE, 3, SIGNS),
    "a.litematic": files.litematic((BLOCKS, (-3, 2, -4), (5, -9, 7), SIGNS)),
    "a.nbt": files.structure(BLOCKS, SIZE, SIGNS),
}


@pytest.fixture
def world(tmp_path):
    with chunkserve.open(tmp_path / "world", create=True, terrain="void") as opened:
        yield opened


@pytest.fixture
def saved(tmp_path):
    def save(name, content):
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    return save


def described(world, at):
    names = {0: "air"} | {entry["id"]: entry["name"] for entry in world.palette}
    shape, rotation, material, fill = world.read(at, at).ravel().tolist()
    shapes = {each["id"]: each["name"] for each in world.shapes}
    return (
        (names[material], shapes[shape], rotation - 128, names[fill]) if rotation > 127 else names[material]
    )


@pytest.mark.parametrize("name", FORMATS)
def test_each_format_gives_the_same_cells_and_words_in_one_commit(world, saved, name):
    revision = world.revision
    answer = world.import_file(saved(name, FORMATS[name]), at=(-10, 5, 20))
    assert (answer["changed"], world.revision) == (5, revision + 1)
    assert described(world, (-10, 5, 20)) == "beach"
    assert described(world, (-8, 5, 20)) == ("oak_planks", "stairs", 0, "sea")
    assert described(world, (-10, 6, 23)) == ("short_grass", "cross", 0, "air")
    assert described(world, (-8, 6, 23)) == "mod:gadget"
    assert "Unknown blocks, which became cubes: mod:gadget" in answer["report"]
    [sign] = world.data((-10, 5, 20), (0, 9, 30))
    assert (list(sign["at"]), sign["data"]) == ([-9, 6, 22], {"text": "Inn 😀\n2"})
    assert [each["public"] for each in world.palette if each["name"] == "oak_sign"] == [["text"]]


def test_a_turn_takes_shapes_and_signs_along(world, saved):
    world.import_file(saved("a.schem", FORMATS["2.schem"]), at=(0, 0, 0), turn=1)
    assert described(world, (0, 0, 0)) == ("oak_planks", "stairs", 1, "sea")
    assert [list(each["at"]) for each in world.data((0, 0, 0), (9, 9, 9))] == [[2, 1, 1]]


def test_air_clears_the_ground_unless_it_is_kept_and_gaps_between_regions_never_do(world, saved):
    regions = (
        ({(0, 0, 0): "dirt"}, (2, 1, 1), (0, 0, 0), {}),
        ({(1, 0, 0): "dirt"}, (-2, 1, 1), (4, 0, 0), {}),
    )
    path = saved("a.litematic", files.litematic(*regions))
    for keep_ground, expected in ((True, [2, 3, 3, 3, 2]), (False, [2, 0, 3, 0, 2])):
        world.write((0, 0, 0), np.full((5, 1, 1), 3))
        world.import_file(path, at=(0, 0, 0), keep_ground=keep_ground)
        assert world.read((0, 0, 0), (4, 0, 0))[:, 0, 0, 2].tolist() == expected


def test_past_the_palettes_room_the_rarest_take_the_nearest_colour_of_their_group(world, saved):
    blocks = {(x, 0, z): f"mod:b{x}" for x in range(230) for z in range(2)} | {
        (230, 0, 0): "white_stained_glass"
    }
    report = world.import_file(saved("a.schem", files.sponge(blocks, (231, 1, 2))), at=(0, 0, 0))["report"]
    assert report[-1].endswith("nearest colour: white_stained_glass (glass)")
    assert described(world, (229, 0, 1)) == "mod:b229"


def test_a_map_goes_before_the_rules_and_a_bad_one_changes_nothing(world, saved):
    path = saved("a.schem", FORMATS["2.schem"])
    for text, cause in (('sand = "nope"', "no material is named 'nope'"), ("a:b = 1", "needs quotes")):
        with pytest.raises(chunkserve.Problem, match=cause):
            world.import_file(path, at=(0, 0, 0), map=saved("map.toml", text.encode()))
    assert not world.history()["entries"]
    text = b'"minecraft:sand" = "lamp"\n"mod:gadget" = {material = "brick", shape = "slab", rotation = 8}'
    text += b'\ngrass = "air"'
    world.import_file(path, at=(0, 0, 0), map=saved("map.toml", text))
    found = [described(world, at) for at in ((0, 0, 0), (2, 1, 3), (0, 1, 3))]
    assert found == ["lamp", ("brick", "slab", 8, "air"), "air"]


def test_a_resource_pack_gives_tinted_textures_and_the_rest_keep_a_colour(world, saved, tmp_path):
    Image.new("RGB", (16, 32), "white").save(png := io.BytesIO(), "PNG")
    with zipfile.ZipFile(tmp_path / "pack.zip", "w") as pack:
        for name in ("birch_leaves", "oak_log", "oak_log_top"):
            pack.writestr(f"assets/minecraft/textures/block/{name}.png", png.getvalue())
    blocks = {(0, 0, 0): "birch_leaves", (1, 0, 0): "oak_log[axis=x]", (2, 0, 0): "granite"}
    path = saved("a.schem", files.sponge(blocks, SIZE))
    report = world.import_file(path, at=(0, 0, 0), resource_pack=tmp_path / "pack.zip")["report"]
    entries = {each["name"]: each for each in world.palette}
    red, green, blue = Image.open(tmp_path / "world" / entries["birch_leaves"]["texture"]).getpixel((0, 0))[
        :3
    ]
    assert green > red > blue
    assert entries["oak_log"]["texture"]["top"] == "mc_oak_log_top.png"
    assert report[-1].endswith("no room for it: granite")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (gzip.compress(files.nbt({"Materials": "Alpha", "Width": files.Short(1)})), "before Minecraft 1.13"),
        (b"\n\0\0\x03\x0e\0format_version\1\0\0\0", "Bedrock"),
        (FORMATS["2.schem"][:-30], "cut short"),
        (files.sponge({}, SIZE, Width=files.Short(65535), Length=files.Short(65535)), "the limit is"),
        (files.sponge({}, SIZE, Width=files.Short(4)), "do not match"),
        (files.sponge({}, SIZE, Width="wide"), "wrong type"),
        (files.nbt({"other": 1}), "no Sponge schematic"),
        (b"\n\0\0\x0c\0\1a\xff\xff\xff\xff\0", "damaged"),
        (b"\n\0\0" * 5000 + b"\0" * 5000, "damaged"),
        (b"", "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_cause(content, cause):
    with pytest.raises(chunkserve.Problem, match=cause):
        read_schematic(content)


@pytest.mark.parametrize("name", FORMATS)
def test_a_changed_byte_is_read_or_refused_and_a_cut_is_always_refused(name):
    content, random = gzip.decompress(FORMATS[name]), np.random.default_rng(1)
    for at in range(len(content)):
        with pytest.raises(chunkserve.Problem):
            read_schematic(content[:at])
        with contextlib.suppress(chunkserve.Problem):
            read_schematic(content[:at] + random.bytes(1) + content[at + 1 :], max_cells=10_000)


def test_a_schematic_is_a_terrain_files_model(saved, tmp_path):
    saved("hut.schem", files.sponge({(0, 0, 0): "oak_slab[type=top]"}, (1, 1, 1)))
    text = b'[[layers]]\nmaterial = "stone"\nwhere = "y < 0"\n'
    text += b'[[structures]]\nmodel = "hut.schem"\nspacing = 16\n'
    with chunkserve.open(tmp_path / "w", create=True, terrain=saved("t.toml", text)) as world:
        cells = world.read((0, -2, 0), (63, 2, 63))
        x, y, z = np.argwhere(cells[..., 1] > 127)[0].tolist()
        assert described(world, (x, y - 2, z))[:2] == ("oak_planks", "slab")
