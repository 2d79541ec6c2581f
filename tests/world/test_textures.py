"""Textures in the palette, in both stores, and over HTTP."""

import struct
import tomllib
import zlib
from contextlib import closing

import numpy as np
import pytest
from PIL import Image

from chunkserve.errors import Problem
from chunkserve.formats.texture_images import read_texture
from chunkserve.world.config.editing import with_textures
from chunkserve.world.config.schema import WorldOptions
from chunkserve.world.config.texture_editing import put_textures
from chunkserve.world.world import open_world
from chunkserve_storage.formats import CONFIG
from tests.support.textures import pixels_of, png, saved
from tools.draw_textures import draw_all


def test_a_new_world_has_the_textures_that_the_script_draws(new_world):
    palette = new_world(generator="classic").snapshot().palette
    kept, drawn = {texture.name: pixels_of(texture.png) for texture in palette.textures}, draw_all()
    assert kept.keys() == drawn.keys()
    assert all(abs(kept[name].astype(int) - drawn[name]).max() <= 1 for name in drawn)
    layers = {entry["name"]: entry["layers"] for entry in palette.describe()}
    assert all(layers.values())
    assert layers["grass"]["top"] != layers["grass"]["side"]
    assert layers["grass"]["bottom"] == layers["dirt"]["side"]
    assert set(kept["lattice.png"][..., 3].flat) == {0, 255}


def claiming(width, height):
    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 6, 0, 0, 0)
    return png()[:12] + header + struct.pack(">I", zlib.crc32(header)) + png()[33:]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not a PNG"),
        (saved(Image.new("RGB", (16, 16)), "GIF"), "not a PNG or JPEG"),
        (saved(Image.new("RGB", (16, 16)), "JPEG")[:-20], "damaged"),
        (saved(Image.new("RGB", (16, 40))), "16×40 pixels; a texture is square"),
        (claiming(256, 256_000), "the limit is 8,388,608 for all frames"),
        (png(size=257), "at most 256 pixels"),
        (claiming(100_000, 100_000), "100,000×100,000"),
        (claiming(0, 0), "damaged"),
        (png() + bytes(1 << 20), "1,048,576 bytes"),
    ],
    ids=range(9),
)
def test_a_bad_image_is_refused_with_its_cause_and_nothing_changes(new_world, content, cause):
    world = new_world(generator="classic")
    with pytest.raises(Problem, match=f"stone.png .*{cause}"):
        put_textures(world.store, {"dirt.png": png(), "stone.png": content}, {})
    assert world.snapshot().revision == 0


def test_no_cut_or_changed_byte_gives_other_pixels():
    whole = saved(Image.fromarray(draw_all()["stone.png"]))
    changed = (whole[:at] + bytes([whole[at] ^ 16]) + whole[at + 1 :] for at in range(len(whole)))
    refused = 0
    for content in (*changed, *(whole[:length] for length in range(len(whole)))):
        try:
            assert read_texture("a.png", content) == read_texture("a.png", whole)
        except Problem:
            refused += 1
    assert refused > 1.9 * len(whole)


@pytest.mark.parametrize(
    ("content", "pixel"),
    [
        (saved(Image.new("L", (3, 3), 90)), (90, 90, 90, 255)),
        (saved(Image.new("I;16", (3, 3), 90 * 257)), (90, 90, 90, 255)),
        (saved(Image.new("LA", (3, 3), (90, 7))), (90, 90, 90, 7)),
        (saved(Image.new("RGB", (3, 3), (9, 8, 7)).quantize(), transparency=0), (9, 8, 7, 0)),
        (saved(Image.new("RGB", (3, 3), (9, 8, 7)), icc_profile=b"none", dpi=(72, 90)), (9, 8, 7, 255)),
    ],
    ids=range(5),
)
def test_every_kind_of_png_becomes_plain_rgba(content, pixel):
    assert read_texture("a.png", content).png == png(pixel, size=3)


@pytest.mark.parametrize(
    ("files", "materials", "cause"),
    [
        ({"../stone.png": png()}, {}, "with no folder"),
        ({"world.toml": png()}, {}, "named like"),
        ({}, {"stone": "absent.png"}, "'stone' names the texture absent.png, which the world does not have"),
        ({}, {"stone": {"top": "dirt.png"}}, "has `side`"),
        ({}, {"marble": "dirt.png"}, "no material is named 'marble'"),
        ({}, {"air": "dirt.png"}, "air has no texture"),
    ],
)
def test_a_wrong_name_is_refused(new_world, files, materials, cause):
    with pytest.raises(Problem, match=cause):
        put_textures(new_world(generator="classic").store, files, materials)


def test_the_strip_is_bounded(new_world):
    world = new_world(generator="classic")
    names = [material.name for material in world.snapshot().palette.materials]
    materials = {name: {side: f"{name}-{side}.png" for side in ("top", "side", "bottom")} for name in names}
    files = {name: png() for sides in materials.values() for name in sides.values()}
    with pytest.raises(Problem, match="with 75 textures the limit is 218"):
        put_textures(world.store, files | {"sea-top.png": png(size=219)}, materials)
    put_textures(world.store, files | {"sea-top.png": png(size=218)}, materials)


def test_another_process_sees_textures_added_and_replaced(store_location):
    with (
        closing(open_world(store_location, WorldOptions(generator="classic"))) as writer,
        closing(open_world(store_location)) as reader,
    ):
        files = {"stone.png": png((1, 2, 3, 255)), "Hay-2.PNG": png((4, 5, 6, 255), size=32)}
        put_textures(writer.store, files, {"Sand": {"side": "Hay-2.PNG", "top": "stone.png"}})
        palette = reader.catch_up().palette
        top, side, bottom = (pixels_of(texture.png) for texture in palette.textures_of(palette.id_of("sand")))
        assert np.all(top == (1, 2, 3, 255))
        assert np.all(side == (4, 5, 6, 255))
        assert np.all(bottom == side)


@pytest.mark.parametrize(
    "entries",
    [
        '[[palette]]\nid = 3 # mine\nname = "stone"\n\n# next\n[[palette]]\nid = 4\n',
        '[[palette]]\nid = 3 # mine\n[palette.texture]\nside = "old.png"\n[[palette]]\nid = 4\n',
        '[[palette]]\nid = 3 # mine\ntexture.side = "old.png"\ntexture.top = "a.png"\n[[palette]]\nid = 4\n',
        "[[palette]]\nid = 3 # mine\n[palette.data]\nhard = 2\n[other]\n[[palette]]\nid = 4",
        "palette = [\n  { id = 3 }, # mine\n  { id = 4 },\n]\n",
    ],
)
@pytest.mark.parametrize("texture", ["a.png", {"side": "a.png", "top": "b.png"}])
def test_giving_a_texture_keeps_the_rest_of_the_file(entries, texture):
    document = b"\xef\xbb\xbf" + entries.replace("\n", "\r\n").encode()
    edited, expected = with_textures(document, {3: texture, 4: texture}), tomllib.loads(entries)
    for entry in expected["palette"]:
        entry["texture"] = texture
    assert tomllib.loads(edited.decode("utf-8-sig")) == expected
    assert edited.startswith(b"\xef\xbb\xbf")
    assert b"# mine\r\n" in edited


def test_a_lost_texture_is_named_and_the_stock_set_mends_it(new_world):
    world = new_world(generator="classic")
    before = world.store.document(CONFIG)
    (world.store.folder / "brick.png").unlink()
    with pytest.raises(Problem, match=r"chunkserve textures brick\.png"):
        open_world(str(world.store.folder))
    put_textures(world.store, {}, {}, stock=True)
    assert world.store.document("brick.png")
    assert world.store.document(CONFIG) == before
