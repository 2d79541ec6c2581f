"""Textures as real packs have them: animated, partly clear, with colour keys, and under any name."""

import json
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

import chunkserve
from chunkserve.formats.height_image import read_height_image
from chunkserve.formats.texture_images import read_texture
from chunkserve.world.config.texture_editing import put_textures
from chunkserve.world.world import open_world
from chunkserve_storage.formats import CONFIG
from tests.support import server as cli
from tests.support.gltf import read_glb
from tests.support.textures import pixels_of, png, saved

RED, STONE, SNOW = (200, 0, 0, 255), (0x8B, 0x8A, 0x8C, 255), (0xF2, 0xF6, 0xFA, 255)
ON_DIRT = ("dirt", "grass", "dry_grass", "moss", "tundra")
NOISE = np.random.default_rng(0).integers(0, 256, (64, 16, 3), np.uint8)
# Clear, half clear, and two red pixels.
HOLED = saved(Image.fromarray(np.uint8([[(0, 0, 0, 0), (0, 0, 0, 128)], [RED, RED]])))


def run(*arguments):
    done = cli.chunkserve(*arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout


def bottoms(location, *names):
    """The pixels of each material's bottom texture."""
    world = open_world(str(location))
    palette = world.snapshot().palette
    world.close()
    return [pixels_of(palette.textures_of(palette.id_of(name))[2].png) for name in names]


@pytest.fixture
def folder(tmp_path):
    chunkserve.open(tmp_path / "world", create=True, generator="classic").close()
    return tmp_path / "world"


def keyed_png(depth, channels):
    """2×2 pixels. The left ones have the key's value, and the right ones differ from it in the lowest bit."""

    def chunk(tag, content):
        return struct.pack(">I", len(content)) + tag + content + struct.pack(">I", zlib.crc32(tag + content))

    key = 0x0101 & 2**depth - 1
    bits = "".join(f"{value:0{depth}b}" * channels for value in (key, key ^ 1)).ljust(8, "0")
    row = b"\0" + int(bits, 2).to_bytes(len(bits) // 8)
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        [
            chunk(b"IHDR", struct.pack(">IIBBBBB", 2, 2, depth, channels - 1, 0, 0, 0)),
            chunk(b"tRNS", key.to_bytes(2) * channels),
            chunk(b"IDAT", zlib.compress(2 * row)),
            chunk(b"IEND", b""),
        ]
    )


@pytest.mark.parametrize("frames", [NOISE, NOISE.swapaxes(0, 1)])
def test_an_animation_gives_its_first_frame(frames):
    texture = read_texture("a.png", saved(Image.fromarray(frames)))
    assert texture.size_pixels == 16
    assert np.array_equal(pixels_of(texture.png)[..., :3], frames[:16, :16])


@pytest.mark.parametrize(("depth", "channels"), [(1, 1), (2, 1), (4, 1), (8, 1), (16, 1), (8, 3), (16, 3)])
def test_a_colour_key_of_any_depth_is_clear(folder, tmp_path, depth, channels):
    content = keyed_png(depth, channels)
    assert pixels_of(read_texture("a.png", content).png)[..., 3].tolist() == [[0, 255], [0, 255]]
    with chunkserve.open(folder) as world:
        world.put_textures({"a.png": content, "b.png": content}, materials={"lattice": "a.png"})
    for name in ("a.png", "b.png"):
        assert (folder / name).read_bytes() == content
    (tmp_path / "heights.png").write_bytes(content)
    assert read_height_image(tmp_path / "heights.png").notes == ["Its transparency is ignored."]


@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
def test_a_jpeg_is_read_upright(mode):
    image, exif = Image.new("L", (32, 32), 40), Image.Exif()
    image.paste(220, (0, 0, 16, 32))
    exif[274] = 6  # turned clockwise, which brings the left half to the top
    pixels = pixels_of(read_texture("a.jpg", saved(image.convert(mode), "JPEG", exif=exif)).png)
    assert np.allclose(pixels[:12], (220, 220, 220, 255), atol=3)
    assert np.allclose(pixels[20:], (40, 40, 40, 255), atol=3)


@pytest.mark.parametrize("way", ["textures", "by hand", "terrain file", "clip"])
@pytest.mark.slow
def test_a_jpeg_strip_with_spaces_in_its_name_gets_in_and_through_a_backup(folder, tmp_path, way):
    name, strip = "Mossy Stone (1).JPG", Image.new("RGB", (16, 64), "blue")
    strip.paste(RED, (0, 0, 16, 32))
    strip.save(file := (folder if way == "by hand" else tmp_path) / name)
    entry = f'\n[[palette]]\nid = 40\nname = "mossy"\ncolor = "#102030"\ntexture = "{name}"\n'
    material = "stone" if way == "textures" else "mossy"
    if way == "textures":
        assert f"{name}: stone" in run("textures", file, "--material", "stone", "--world", folder)
    elif way == "by hand":
        (folder / CONFIG).write_text((folder / CONFIG).read_text() + entry)
    else:
        (terrain := tmp_path / "t.toml").write_text(f'{entry}[[layers]]\nmaterial = "mossy"\nwhere = "y < 0"')
        chunkserve.open(source := tmp_path / "custom", create=True, terrain=terrain).close()
        if way == "clip":
            run("export", tmp_path / "a.npz", "--min=0,-1,0", "--max=0,-1,0", "--world", source)
            run("import", tmp_path / "a.npz", "--at=0,50,0", "--world", folder)
        else:
            folder = source
    run("backup", tmp_path / "backup", "--world", folder)
    run("restore", tmp_path / "backup", "--world", tmp_path / "restored")
    assert np.allclose(bottoms(tmp_path / "restored", material)[0], RED, atol=3)
    assert json.loads((tmp_path / "backup/manifest.json").read_text())["format"] > 2


def test_clear_pixels_show_each_hiding_materials_colour_and_stay_holes_in_the_others(folder):
    names = ("stone", "snow", "lamp", "lattice", "glass")
    with chunkserve.open(folder) as world:
        world.put_textures({"a.png": HOLED}, materials=dict.fromkeys(names, "a.png"))
        world.edit([{"op": "set", "at": [2 * x, 50, 0], "cell": name} for x, name in enumerate(names)])
        glb = world.view((0, 3, 0), radius=1, textures=True)
    stone, snow, lamp, lattice, glass = bottoms(folder, *names)
    assert [tuple(each[0, 0]) for each in (stone, snow, lamp)] == [STONE, SNOW, (0xFF, 0xE2, 0x9A, 255)]
    assert np.allclose(snow[0, 1], (121, 123, 125, 255), atol=1)
    assert np.all(snow[1] == RED)
    assert np.array_equal(lattice, pixels_of(HOLED))
    assert np.array_equal(glass, pixels_of(HOLED))

    gltf, _ = read_glb(glb)
    binary = glb[len(glb) - gltf["buffers"][0]["byteLength"] :]
    views = [gltf["bufferViews"][image["bufferView"]] for image in gltf["images"] if image["name"] == "a"]
    embedded = {pixels_of(binary[view["byteOffset"] :][: view["byteLength"]]).tobytes() for view in views}
    assert embedded == {each.tobytes() for each in (stone, snow, lamp, lattice)}


def test_a_new_colour_gives_a_new_strip_and_a_clip_keeps_the_clear_pixels(folder, tmp_path, start_server):
    with chunkserve.open(folder) as world:
        world.put_textures({"a.png": HOLED}, materials={"stone": "a.png"})
        world.edit([{"op": "set", "at": [0, 50, 0], "cell": "stone"}])
    server = start_server(location=folder)
    old_url = server.get("/v1/world").json()["textures"]["url"]
    (tmp_path / "new.toml").write_text((folder / CONFIG).read_text().replace("#8b8a8c", "#010203"))
    run("config", "--replace", tmp_path / "new.toml", "--world", folder)
    described = server.get("/v1/world").json()
    assert described["textures"]["url"] != old_url
    strip = pixels_of(server.get(described["textures"]["url"]).content)
    assert tuple(strip[16 * described["palette"][2]["layers"]["top"], 0]) == (1, 2, 3, 255)
    run("export", tmp_path / "a.npz", "--min=0,50,0", "--max=0,50,0", "--world", folder)
    assert np.array_equal(pixels_of(np.load(tmp_path / "a.npz")["a.png"].tobytes()), pixels_of(HOLED))


def test_a_palette_with_a_full_strip_still_opens_and_keeps_its_holes(new_world):
    world = new_world(generator="classic")
    sharing = ("stone", "snow", "lattice")
    names = [each.name for each in world.snapshot().palette.materials if each.name not in sharing]
    files = {f"{number}.png": png(size=256) for number in range(62)} | {"a.png": HOLED}
    materials = {
        name: {
            side: f"{(3 * number + place) % 62}.png" for place, side in enumerate(("top", "side", "bottom"))
        }
        for number, name in enumerate(names)
    }
    put_textures(world.store, files, materials | dict.fromkeys(sharing, "a.png"))
    assert len(world.snapshot().palette.textures) == 64
    stone, lattice = bottoms(world.store.folder, "stone", "lattice")
    assert (tuple(stone[0, 0]), lattice[0, 0, 3]) == (STONE, 0)


@pytest.mark.parametrize("name", ["dirt.png", "Dirt.png"])
def test_a_file_for_one_material_changes_no_other(store_location, tmp_path, name):
    place = "--store" if "://" in store_location else "--world", store_location
    chunkserve.open(store_location, create=True, generator="classic").close()
    before = bottoms(store_location, *ON_DIRT)
    (tmp_path / name).write_bytes(png(RED))
    said = run("textures", tmp_path / name, "--material", "snow", *place)
    snow, *after = bottoms(store_location, "snow", *ON_DIRT)
    assert np.array_equal(after, before)
    assert np.all(snow == RED)
    assert f"Other materials keep their {name}" in said
    assert said.endswith(".png: snow\n")


def test_a_terrain_files_texture_changes_no_other_material(folder, tmp_path):
    (tmp_path / "dirt.png").write_bytes(png(RED))
    (terrain := tmp_path / "t.toml").write_text(
        '[[palette]]\nid = 40\nname = "clay"\ncolor = "#102030"\ntexture = "dirt.png"\n'
    )
    chunkserve.open(tmp_path / "custom", create=True, terrain=terrain).close()
    clay, *others = bottoms(tmp_path / "custom", "clay", *ON_DIRT)
    assert np.array_equal(others, bottoms(folder, *ON_DIRT))
    assert np.all(clay == RED)


def test_a_materials_own_file_is_replaced_under_its_name(folder):
    with chunkserve.open(folder) as world:
        for color in ("blue", RED):
            world.put_textures({"stone.png": png(color)}, materials={"stone": "stone.png"})
        assert world.palette[2]["texture"] == "stone.png"
    assert np.all(bottoms(folder, "stone")[0] == RED)


def test_stock_brings_a_replaced_file_back_and_loses_nothing(folder):
    before = bottoms(folder, *ON_DIRT)
    with chunkserve.open(folder) as world:
        world.put_textures(materials={"snow": "dirt.png"})
        world.put_textures({"dirt.png": png(RED), "brick.png": png("blue")})
    assert np.all(np.array(bottoms(folder, "snow", *ON_DIRT)) == RED)
    said = run("textures", "--stock", "--world", folder)
    snow, *after = bottoms(folder, "snow", *ON_DIRT)
    assert np.array_equal(after, before)
    assert np.all(snow == RED)
    [kept] = folder.glob("brick-*.png")
    assert kept.read_bytes() == png("blue")
    assert kept.name in said
