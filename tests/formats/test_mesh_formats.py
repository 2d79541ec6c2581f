import io
import itertools
import json
from collections import Counter

import numpy as np
import pytest
import trimesh

from chunkserve.formats.glb import encode_glb
from chunkserve.formats.mesh_json import mesh_json_pieces
from chunkserve.formats.quads import encode_quads
from chunkserve.lod.regions import Region
from chunkserve.lod.view import ViewOptions
from chunkserve.resources.meshes import ViewResource
from chunkserve.voxels.cell import MATRICES
from chunkserve.voxels.faces import MeshOptions
from chunkserve.voxels.stock import Stock
from tests.support.building import PLAIN, fill, placed, put, rendered
from tests.support.gltf import read_glb, validator_complaints
from tests.support.surfaces import pack, random_cells, read_quads, shading_normals, triangles_of

EVERY_OPTION = [MeshOptions(*flags) for flags in itertools.product((False, True), repeat=4)]
SKY = Region(0, 0, 20, 0)


@pytest.fixture
def world(new_world):
    """With a chunk of every render group and every shape at SKY."""
    world = new_world()
    materials = [0, 0, Stock.GRASS, Stock.LAMP, Stock.LATTICE, Stock.GLASS, Stock.WATER, 200]
    put(world, SKY.origin_cell, random_cells(np.random.default_rng(5), (16, 16, 16), materials, 0.6))
    return world


def glb(world, region, options=PLAIN):
    encoded = encode_glb(
        [placed(world, region, options)], world.snapshot().palette, options, translated=False
    )
    data = encoded.join()
    assert len(data) == encoded.length
    return data


def as_json(world, region, options=PLAIN):
    return json.loads(
        b"".join(mesh_json_pieces(placed(world, region, options), world.snapshot().palette.shapes, options))
    )


@pytest.mark.slow
def test_the_validator_and_trimesh_take_every_kind_of_mesh(world, tmp_path):
    x, z, y = np.indices((48, 48, 48))
    checkerboard, wedges = Region(1, 0, 30, 0), Region(0, 0, 40, 0)
    put(world, checkerboard.origin_cell, pack(0, 3 * ((x + y + z) % 2), 3 * ((x + y + z) % 2)))
    put(world, wedges.origin_cell, pack((x + 5 * y + 7 * z)[:16, :16, :16] % 24, 1, 0))
    files = {
        "air": glb(world, Region(0, 0, 100, 0)),
        "buried": glb(world, Region(1, 0, -30, 0)),
        "checkerboard": glb(world, checkerboard),
        "wedges": glb(world, wedges),
        "view": rendered(world, ViewResource((0, 0, 0), ViewOptions(), PLAIN, "glb")),
        "empty view": rendered(world, ViewResource((0, 100, 0), ViewOptions(), PLAIN, "glb")),
        "view of empties": rendered(world, ViewResource((0, 0, 0), ViewOptions(2), PLAIN, "glb", empty=True)),
    }
    triangles = {}
    for name, data in files.items():
        (tmp_path / f"{name}.glb").write_bytes(data)
        scene = trimesh.load_scene(io.BytesIO(data), "glb", process=False)
        triangles[name] = sum(len(mesh.faces) for mesh in scene.geometry.values())
    assert validator_complaints(tmp_path.glob("*.glb")) == []
    assert triangles["air"] == triangles["buried"] == triangles["empty view"] == 0
    assert triangles["checkerboard"] == 48**3 // 2 * 12
    assert min(triangles["view"], triangles["wedges"]) > 10_000


def test_the_validator_takes_every_combination_of_options_at_every_level(world, tmp_path):
    for options, region in itertools.product(
        EVERY_OPTION, [SKY, *(Region(level, 0, 0, 0) for level in (1, 2, 3))]
    ):
        (tmp_path / f"{options.flags}-{region.level}.glb").write_bytes(glb(world, region, options))
    assert validator_complaints(tmp_path.glob("*.glb")) == []


def summary(triangles):
    """Area and its first moment for each direction, which do not depend on how rectangles are split."""
    normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    totals = Counter()
    for normal, corners in zip(normals.tolist(), triangles.sum(axis=1).tolist(), strict=True):
        for name, weight in enumerate([1, *corners]):
            totals[tuple(np.sign(normal)), name] += max(map(abs, normal)) * weight
    return totals


@pytest.mark.parametrize("region", [SKY, Region(2, 0, 0, 0)])
@pytest.mark.parametrize(
    "options",
    [MeshOptions(normals=True), MeshOptions(ao=True, uv=True), MeshOptions(greedy=False, collision=True)],
)
def test_every_format_holds_the_same_triangles(world, region, options):
    shaded = options._replace(normals=True)
    (decoded,) = read_quads(encode_quads([placed(world, region, shaded)], shaded).join())
    expected = summary(triangles_of(decoded.planes)[0] * region.step)

    mesh = as_json(world, region, options)
    positions, indices = np.reshape(mesh["positions"], (-1, 3)), np.reshape(mesh["indices"], (-1, 3))
    assert summary(positions[indices]) == expected
    assert ("ao" in mesh, "uvs" in mesh) == (options.ao, options.uv)
    counts = np.where(decoded.planes[5] % 9, 3, 4)
    assert mesh["materials"] == decoded.planes[6].repeat(counts).tolist()
    normals = shading_normals(decoded.planes).repeat(counts, axis=0)
    assert abs(np.reshape(mesh["normals"], (-1, 3)) - normals).max() < 0.005

    gltf, array = read_glb(glb(world, region, options))
    parts = [
        array(each["attributes"]["POSITION"])[array(each["indices"]).reshape(-1, 3)]
        for each in gltf["meshes"][0]["primitives"]
    ]
    assert summary(np.concatenate(parts).astype(float)) == expected


def test_each_render_group_is_one_primitive_with_linear_colours(world):
    gltf, array = read_glb(glb(world, SKY))
    colours = {}
    for primitive in gltf["meshes"][0]["primitives"]:
        material = gltf["materials"][primitive["material"]]
        linear = np.unique(array(primitive["attributes"]["COLOR_0"]), axis=0)[:, :3] / 65535
        srgb = np.where(linear < 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
        colours[material["name"]] = {bytes(row).hex() for row in np.rint(255 * srgb).astype(int).tolist()}
        assert material.get("doubleSided", False) == (material["name"] == "translucent")
    assert colours == {
        "opaque": {"74b04a", "ff00ff"},
        "emissive": {"ffe29a"},
        "cutout": {"4c4f55"},
        "translucent": {"cfeaf2", "3d96e0"},
    }
    assert "extensionsRequired" not in gltf


def test_with_uvs_the_colour_is_only_shading_and_the_material_is_a_coordinate(world):
    gltf, array = read_glb(glb(world, SKY, MeshOptions(ao=True, uv=True)))
    attributes = gltf["meshes"][0]["primitives"][0]["attributes"]
    colours = array(attributes["COLOR_0"]) / 65535
    assert (colours[:, :3] == colours[:, :1]).all()
    assert {1, 0.8, 0.6, 0.4} <= set(colours[:, 0].round(3).tolist())
    assert set(array(attributes["TEXCOORD_1"])[:, 0].tolist()) == {Stock.GRASS, 200}


def textured_vertices(world, region, options):
    mesh = as_json(world, region, options)
    return np.concatenate(
        [np.reshape(mesh[name], (len(mesh["materials"]), -1)) for name in ("positions", "normals", "uvs")], 1
    )


@pytest.mark.parametrize("level", [0, 2])
def test_uvs_tile_once_a_cell_upright_and_unmirrored(new_world, level):
    world, region = new_world(), Region(level, 0, 20, 0)
    fill(world, np.add(region.origin_cell, 3), (6, 3, 9), Stock.WOOD)
    vertices = textured_vertices(world, region, MeshOptions(uv=True))
    for normal, right, down in [
        ((0, 0, 1), (1, 0, 0), (0, -1, 0)),
        ((1, 0, 0), (0, 0, -1), (0, -1, 0)),
        ((0, 1, 0), (1, 0, 0), (0, 0, 1)),
    ]:
        face = vertices[(vertices[:, 3:6] == normal).all(axis=1)]
        along = face[:, :3] @ np.transpose([right, down])
        assert (face[:, 6:] == along - along.min(axis=0)).all()


def test_a_turn_maps_uvs_as_the_manual_says(new_world):
    world, options, tops = new_world(), MeshOptions(uv=True, greedy=False), {}
    for rotation in range(4):
        put(world, SKY.origin_cell, pack(rotation, Stock.BRICK, Stock.BRICK).reshape(1, 1, 1))
        planes, vertices = placed(world, SKY, options).mesh.faces(), textured_vertices(world, SKY, options)
        tops[int(planes[3, planes[5] == 18][0]) >> 6] = vertices[vertices[:, 4] == 1, 6:]
    for turn in range(3):
        u, v = tops[turn].T
        assert (tops[turn + 1] == np.transpose([1 - v, u])).all()


@pytest.mark.parametrize("side_b", [Stock.BRICK, 0])
def test_unmerged_uvs_turn_with_the_cell(new_world, side_b):
    world, options = new_world(), MeshOptions(uv=True, greedy=False)
    unturned = set()
    for matrix, rotation in zip(MATRICES, range(24), strict=True):
        put(world, SKY.origin_cell, pack(rotation, Stock.BRICK, side_b).reshape(1, 1, 1))
        vertices = textured_vertices(world, SKY, options)
        local = np.concatenate(
            [(vertices[:, :3] - 0.5) @ matrix, vertices[:, 3:6] @ matrix, vertices[:, 6:]], 1
        )
        unturned.add(frozenset(map(tuple, local.round(3).tolist())))
    assert len(unturned) == 1
