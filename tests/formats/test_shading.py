"""Light, textures and clean slopes in `.glb` and `.json`, against `.quads` and the manual."""

import itertools
import json
from collections import Counter

import numpy as np
import pytest

import chunkserve
from chunkserve.formats.glb import encode_glb
from chunkserve.meshes.box_mesh import mesh_within, regions_of
from chunkserve.voxels.coordinates import Box
from chunkserve.voxels.faces import MeshOptions
from chunkserve.voxels.stock import Stock
from chunkserve.world.config.schema import WorldOptions
from chunkserve.world.world import open_world
from tests.support.editing import fill, set_cell
from tests.support.gltf import read_glb, validator_complaints
from tests.support.light import corner_levels
from tests.support.slopes import diagonal_slope, terraces
from tests.support.surfaces import DIRECTIONS, random_cells, read_quads, shading_normals
from tests.support.textures import pixels_of

MIXED = (0, 20, 0)
NO_ENTRY = 200


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    return open_world(str(tmp_path_factory.mktemp("shading") / "world"), WorldOptions())


@pytest.fixture(scope="module")
def world(opened):
    """With a chunk of every render group and shape, under a roof."""
    materials = [0] * 9 + [Stock.GRASS, Stock.WOOD, Stock.LATTICE, Stock.GLASS, NO_ENTRY] * 2 + [Stock.LAMP]
    cells = random_cells(np.random.default_rng(5), (16, 16, 16), materials, 0.5)
    with chunkserve.World(opened) as world:
        world.write((0, 320, 0), np.ascontiguousarray(cells)[..., None].view(np.uint8))
        world.edit([fill((-20, 340, -20), (40, 340, 13), "stone")])
        yield world


def planes_of(world, level, chunk, **options):
    return read_quads(world.mesh(level, chunk, format="quads", **options))[0].planes


def vertices_of(world, level, chunk, **options):
    mesh = json.loads(world.mesh(level, chunk, format="json", **options))
    del mesh["indices"]
    return {name: np.reshape(values, (len(mesh["materials"]), -1)) for name, values in mesh.items()}


def primitives_of(content):
    gltf, array = read_glb(content)
    for primitive in (each for mesh in gltf["meshes"] for each in mesh["primitives"]):
        attributes = {name: array(number) for name, number in primitive["attributes"].items()}
        yield gltf["materials"][primitive["material"]], attributes


def linear(color):
    srgb = np.array(list(bytes.fromhex(color[1:]))) / 255
    return np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)


@pytest.mark.parametrize("ao", [False, True])
def test_json_has_the_light_of_quads_at_each_vertex(world, ao):
    planes, mesh = (
        planes_of(world, 0, MIXED, light=True, ao=ao),
        vertices_of(world, 0, MIXED, light=True, ao=ao),
    )
    corners = corner_levels(planes)
    points = np.concatenate([corners, np.floor(corners.mean(axis=1, keepdims=True) + 0.5)], axis=1)
    found, expected = np.hstack([mesh["sky"], mesh["lamp"]]).tolist(), []
    for levels, shape in zip(points.tolist(), (planes[5] % 9).tolist(), strict=True):
        j = (shape - 1) % 4
        picks = range(4) if not shape else (j, (j + 1) % 4, (j + 2) % 4 if shape < 5 else 4)
        expected.append(sorted(levels[pick] for pick in picks))
    assert {*range(9)} == set(planes[5] % 9)
    assert [sorted(found.pop(0) for _ in face) for face in expected] == expected


@pytest.mark.parametrize("textures", [False, True])
def test_a_glb_has_daylight_in_its_colours_and_carries_both_levels(world, textures):
    options = {"light": True, "ao": True, "textures": textures}
    mesh, entries = vertices_of(world, 0, MIXED, **options), {entry["id"]: entry for entry in world.palette}
    colours = np.tile(linear("#ff00ff"), (256, 1))
    for entry in entries.values():
        colours[entry["id"]] = 1 if textures else linear(entry["color"])
    daylight = np.where(
        mesh["materials"] == Stock.LAMP, 1, 0.8 ** (15 - np.maximum(mesh["sky"], mesh["lamp"]))
    )
    expected = {}
    for place, colour in zip(
        np.hstack([mesh["positions"], mesh["normals"].round(3), mesh["sky"], mesh["lamp"]]).tolist(),
        colours[mesh["materials"][:, 0]] * mesh["ao"] * daylight,
        strict=True,
    ):
        expected.setdefault(tuple(place), []).append(colour)
    seen = set()
    for _, attributes in primitives_of(world.mesh(0, MIXED, **options)):
        levels = attributes["TEXCOORD_2" if textures else "TEXCOORD_0"].astype(float) * 15 / 255
        places = np.hstack([attributes["POSITION"], attributes["NORMAL"].astype(float).round(3), levels])
        for place, colour in zip(map(tuple, places.tolist()), attributes["COLOR_0"] / 65535, strict=True):
            assert abs(np.array(expected[place]) - colour[:3]).max(axis=1).min() < 1e-4
            seen.add(place)
    assert seen == expected.keys()


def test_each_face_has_the_texture_of_its_side_in_a_named_material(world, opened):
    content, entries = world.view(MIXED, radius=0, near=0, textures=True), {e["id"]: e for e in world.palette}
    names = Counter()
    for material, attributes in primitives_of(content):
        names[material["name"]] += 1
        for material_id, up in np.unique(
            np.c_[attributes["TEXCOORD_1"][:, 0], attributes["NORMAL"][:, 1]], axis=0
        ):
            texture = entries.get(material_id, {}).get("texture", "opaque")
            if isinstance(texture, dict):
                texture = texture["top" if up > 0 else "bottom" if up < 0 else "side"]
            assert material["name"].split()[0] == texture.removesuffix(".png")
    assert {"grass_top", "grass_side", "dirt", "lattice (cutout)", "glass (translucent)", "opaque"} < set(
        names
    )

    gltf, _ = read_glb(content)
    kept = opened.read(lambda snapshot: {each.name: each.png for each in snapshot.palette.textures})
    binary = content[len(content) - gltf["buffers"][0]["byteLength"] :]
    for material in gltf["materials"][4:]:
        texture = gltf["textures"][material["pbrMetallicRoughness"]["baseColorTexture"]["index"]]
        view = gltf["bufferViews"][gltf["images"][texture["source"]]["bufferView"]]
        image = pixels_of(binary[view["byteOffset"] :][: view["byteLength"]])
        assert (image == pixels_of(kept[material["name"].split()[0] + ".png"])).all()
        assert material.get("alphaMode") == {"lattice (cutout)": "MASK", "glass (translucent)": "BLEND"}.get(
            material["name"]
        )
    assert len(gltf["images"]) == len(names) - 1


def test_far_ground_is_green_from_the_side(world):
    names = {material["name"] for material, _ in primitives_of(world.mesh(2, (0, 0, 0), textures=True))}
    assert "grass_top" in names
    assert not any(name.endswith("_side") for name in names)


@pytest.mark.slow
def test_the_validator_takes_light_and_textures_with_every_other_option(world, opened, tmp_path):
    for texture in opened.read(lambda snapshot: snapshot.palette.textures):
        (tmp_path / f"{texture.digest}.png").write_bytes(texture.png)
    for number, flags in enumerate(itertools.product((False, True), repeat=len(MeshOptions._fields) - 2)):
        options = MeshOptions(*flags, normals=number % 3 == 0, skirts=number % 5 == 0)._asdict()
        if options["light"] or options["textures"]:
            (tmp_path / f"{number}.glb").write_bytes(world.mesh(0, (0, 21, 0), **options))
    for compact, textures in itertools.product((False, True), repeat=2):
        options = {"light": True, "ao": True, "textures": textures, "compact": compact}
        files = [world.view(MIXED, radius=1, **options), world.view((0, 99, 0), radius=1, **options)]
        files += [world.mesh(level, (0, 0, 0), **options) for level in range(4)]
        for number, content in enumerate(files):
            (tmp_path / f"{compact}-{textures}-{number}.glb").write_bytes(content)
    assert validator_complaints(tmp_path.glob("*.glb")) == []


def levels_in_export(opened, box):
    def export(snapshot):
        options = MeshOptions(light=True)
        meshes = [mesh_within(snapshot, region, box, options) for region in regions_of(box)]
        return encode_glb(meshes, snapshot.palette, options).join()

    levels = [attributes["TEXCOORD_0"] // 17 for _, attributes in primitives_of(opened.read(export))]
    return set(map(tuple, np.concatenate(levels).tolist()))


def test_an_export_has_the_worlds_light_inside_and_daylight_on_its_cut_sides(world, opened):
    world.edit([fill((200, -200, 200), (209, -198, 202), "air"), set_cell((209, -199, 201), "lamp")])
    levels = levels_in_export(opened, Box((198, -202, 198), (205, -196, 204)))
    assert levels == {(15, 0), *((0, lamp) for lamp in range(3, 10))}
    assert levels_in_export(opened, Box((0, -5000, 0), (9, -4980, 9))) == {(15, 0)}


def upright_triangles(planes):
    return (planes[5] % 9 > 0) & np.isin(planes[5] // 9, (0, 1, 4, 5))


def test_teeth_name_their_ramp_and_all_formats_agree_on_the_normals_of_land(world):
    world.write((-16, 608, -16), diagonal_slope(Stock.DUNE, 48)[:, :16])
    chunk = 0, 38, 0
    planes = planes_of(world, 0, chunk, textures=True)
    assert (planes[:8] == planes_of(world, 0, chunk)).all()
    assert upright_triangles(planes).sum() > 50
    assert (DIRECTIONS[planes[8, upright_triangles(planes)], 0] == (1, 1, 0)).all()
    others = planes[:, ~upright_triangles(planes) & (planes[8] > 0)]
    assert (others[8] == others[5] // 9).all()
    assert not planes_of(world, 0, chunk, textures=True, collision=True)[8].any()

    shaded = planes_of(world, 0, chunk, normals=True)
    assert (shaded[:8] == planes[:8]).all()
    normals = shading_normals(shaded).repeat(np.where(planes[5] % 9, 3, 4), axis=0)
    for asked in (False, True):
        assert abs(vertices_of(world, 0, chunk, normals=asked)["normals"] - normals).max() < 0.005


def test_built_ramps_stay_crisp(world):
    x = np.indices((12, 5))[0]
    world.write((1, 704, 1), terraces(Stock.STONE, 11 - x, x >= 0))
    world.write((1, 704, 7), terraces(Stock.GRASS, np.minimum(11 - x, 2), x >= 9))
    world.write((16, 704, 0), diagonal_slope(Stock.BRICK, 16))
    planes = planes_of(world, 1, (0, 44, 0), textures=True)
    assert set(planes[6, upright_triangles(planes)]) == {Stock.STONE, Stock.GRASS, Stock.BRICK}
    assert not planes[8, upright_triangles(planes) | (planes[6] == Stock.BRICK)].any()


def test_hardly_any_tooth_is_left_in_a_landscape(world):
    regions = read_quads(world.view((10, 0, -33), format="quads", radius=8, textures=True))
    planes = np.hstack([region.planes for region in regions])
    assert upright_triangles(planes).sum() > 3000
    assert (planes[8, upright_triangles(planes)] == 0).mean() < 0.02
