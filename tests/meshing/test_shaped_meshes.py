"""Meshes of shapes, against what lies at each sixteenth."""

import io
import itertools
import json
from collections import Counter

import numpy as np
import pytest
from PIL import Image

from chunkserve import Problem
from chunkserve.formats.glb import encode_glb
from chunkserve.formats.mesh_json import mesh_json_pieces
from chunkserve.formats.quads import encode_quads
from chunkserve.lod.regions import Region
from chunkserve.voxels.faces import MeshOptions
from chunkserve.voxels.shapes import StockShape
from chunkserve.voxels.stock import Stock
from chunkserve.world.terrain_files.reading import read_terrain
from tests.support.building import PLAIN, placed, put
from tests.support.cell_points import MIDDLES, SHAPES, Sixteenths, in_side_a, with_shapes
from tests.support.editing import set_cell
from tests.support.gltf import read_glb, validator_complaints
from tests.support.opened import open_library, opened_by
from tests.support.surfaces import pack, random_cells

# Where a sixteenth is sampled: off all of its diagonals.
OFF_MIDDLE = np.array([0.07, -0.19, 0.31])
BOXY = [shape for shape in SHAPES if shape != StockShape.CROSS]


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    with open_library(tmp_path_factory.mktemp("shapes") / "world", generator="classic") as world:
        yield opened_by(world)


def as_json(world, region, options=PLAIN):
    return json.loads(
        b"".join(mesh_json_pieces(placed(world, region, options), world.snapshot().palette.shapes, options))
    )


def materials_at_sixteenths(cells, solid):
    """For cells [x, y, z], and a layer of air around them. A wedge is sampled next to each of its sides."""
    oracle = Sixteenths((0, 0, 0), cells, [], np.flatnonzero(solid))
    sampled = [oracle.materials.copy() for _ in range(3)]
    for at in np.argwhere((oracle.cells[..., 1] < 128) & (oracle.cells[..., 2] != oracle.cells[..., 3])):
        _, rotation, side_a, side_b = oracle.cells[tuple(at)].tolist()
        for axis, materials in enumerate(sampled):
            points = MIDDLES + OFF_MIDDLE / 16
            points[:, axis] = np.rint(points[:, axis])
            inside = in_side_a(0, rotation, points).reshape(16, 16, 16)
            materials[tuple(slice(16 * index, 16 * index + 16) for index in at)] = np.where(
                inside, side_a, side_b
            )
    return oracle.cells, sampled


def true_faces(cells, hides, solid, only=None):
    """Returns (axis, sign, sixteenth, material) for what must be drawn, and what is at each sixteenth."""
    bytes_, sampled = materials_at_sixteenths(cells, solid)
    is_shaped = np.kron(bytes_[..., 1] >= 128, np.ones((16, 16, 16), bool))
    fills = np.kron(bytes_[..., 3], np.ones((16, 16, 16), np.uint8))
    faces = set()
    for axis, sign in itertools.product(range(3), (1, -1)):
        own = sampled[axis] if only is None else sampled[axis] * only[sampled[axis]]
        ahead = np.roll(own, -sign, axis)
        is_outermost = np.indices(own.shape, sparse=True)[axis] % 16 == (15 if sign > 0 else 0)
        shows = (own != 0) & (own != ahead) & (hides[ahead] == 0) & (is_outermost | is_shaped)
        # What fills a cell has no face towards the shape that stands in it.
        shows &= ~(np.roll(is_shaped, -sign, axis) & (np.roll(fills, -sign, axis) == own))
        faces |= {(axis, sign, *at, own[tuple(at)]) for at in np.argwhere(shows).tolist()}
    return faces, sampled


def drawn_faces(mesh, corner):
    """Counts the sixteenths' sides that the triangles cover. `corner` is where the count starts."""
    positions = (np.reshape(mesh["positions"], (-1, 3)) + corner) * 16
    drawn = Counter()
    for indices in np.reshape(mesh["indices"], (-1, 3)):
        a, b, c = triangle = positions[indices]
        normal = np.cross(b - a, c - a)
        if np.count_nonzero(normal) > 1:
            continue
        axis = int(np.argmax(np.abs(normal)))
        sign, low, high = int(np.sign(normal[axis])), triangle.min(axis=0), triangle.max(axis=0)
        low[axis] -= sign > 0
        high[axis] = low[axis] + 1
        at = np.indices((high - low).astype(int)).reshape(3, -1).T + low.astype(int)
        points = at + 0.5 + OFF_MIDDLE
        inside = np.all([np.cross(q - p, points - p) @ normal > 0 for p, q in ((a, b), (b, c), (c, a))], 0)
        drawn.update((axis, sign, *each, mesh["materials"][indices[0]]) for each in at[inside].tolist())
    return drawn


@pytest.mark.parametrize("seed", range(12))
def test_random_cells_show_all_that_can_be_seen_and_nothing_that_is_not_there(world, seed):
    rng, palette = np.random.default_rng(seed), world.snapshot().palette
    options = [PLAIN, MeshOptions(collision=True), MeshOptions(ao=True, light=True)][seed % 3]
    materials = [Stock.STONE, Stock.PLANKS, Stock.GLASS, Stock.LATTICE]
    cells = random_cells(rng, (4, 4, 4), [0, 0, Stock.WATER, *materials], 0.2 * (seed % 2))
    shapes = tuple(SHAPES) if options.collision else BOXY
    cells = with_shapes(rng, cells, 0.6, materials, (0, 0, Stock.WATER), shapes)
    # Around a corner of eight chunks, some of them across the wrap.
    origin = np.array([-2, 638 + 48 * seed, -2])
    put(world, origin.tolist(), cells.transpose(0, 2, 1))
    hides, only = (palette.solid, palette.solid) if options.collision else (palette.hides, None)
    expected, sampled = true_faces(cells, hides, palette.solid, only)

    drawn = Counter()
    for offset in itertools.product((0, 3), repeat=3):
        region = Region(0, *((origin + offset) // 16).tolist())
        drawn += drawn_faces(as_json(world, region, options), np.subtract(region.origin_cell, origin) + 1)
    assert expected - drawn.keys() == set()
    assert max(drawn.values()) == 1
    # A side is drawn whole if some of it shows. So the rest is on the cell's border, with its material.
    extras = drawn.keys() - expected
    assert all(at[axis] % 16 == (15 if sign > 0 else 0) for axis, sign, *at, _ in extras)
    assert all(sampled[axis][tuple(at)] == material for axis, _, *at, material in extras)


def shaped(shape, turn, material, fill=0):
    return np.uint32(shape | 128 + turn << 8 | material << 16 | fill << 24)


def alone(world, cells, options=PLAIN):
    """Meshes cells [x, z, y] in a chunk that is otherwise air."""
    chunk = np.full((16, 16, 16), pack(0, 0, 0))
    chunk[tuple(slice(1, 1 + size) for size in np.shape(cells))] = cells
    put(world, (80, 640, 0), chunk)
    return Region(0, 5, 40, 0), options


SLAB, STONE = shaped(StockShape.SLAB, 0, Stock.STONE), pack(0, Stock.STONE, Stock.STONE)


@pytest.mark.parametrize(
    ("cells", "rectangles"),
    [
        ([[[SLAB]]], 6),
        ([[[SLAB]], [[SLAB]]], 10),
        ([[[STONE, SLAB]]], 10),
        ([[[SLAB, STONE]]], 12),
        ([[[STONE]], [[SLAB]]], 11),
        ([[[shaped(StockShape.CROSS, 0, Stock.LATTICE)]]], 4),
        (np.pad([[[SLAB]]], 1, constant_values=STONE), 6 + 6),
    ],
)
def test_a_face_that_is_wholly_hidden_is_dropped(world, cells, rectangles):
    region, _ = alone(world, cells)
    assert (
        len(as_json(world, region)["indices"]) == 6 * rectangles == 3 * placed(world, region).mesh.triangles
    )


def test_quads_is_version_3_only_with_a_shape(world):
    versions = [
        encode_quads([placed(world, *alone(world, [[[cell]]]))], PLAIN).join()[4] for cell in (SLAB, STONE)
    ]
    assert versions == [3, 1]


def test_the_validator_takes_every_shape_with_every_option(world, tmp_path):
    rng = np.random.default_rng(0)
    cells = with_shapes(rng, np.full((9, 9, 9), STONE), 0.8, [Stock.GRASS, Stock.GLASS], (0, Stock.WATER))
    for name, cells_ in (("mixed", cells), ("only", [[[SLAB]]])):
        region, _ = alone(world, cells_)
        for flags in itertools.product((False, True), repeat=4):
            options = MeshOptions(**dict(zip(("ao", "uv", "light", "compact"), flags, strict=True)))
            mesh = placed(world, region, options)
            data = encode_glb([mesh], world.snapshot().palette, options, translated=False).join()
            (tmp_path / f"{name}-{options.flags}-{options.compact}.glb").write_bytes(data)
            assert triangles_in(data) == mesh.mesh.triangles
    assert validator_complaints(tmp_path.glob("*.glb")) == []


def triangles_in(data):
    gltf = read_glb(data)[0]
    primitives = [primitive for mesh in gltf["meshes"] for primitive in mesh["primitives"]]
    return sum(gltf["accessors"][primitive["indices"]]["count"] for primitive in primitives) // 3


@pytest.fixture
def lawn(tmp_path):
    """Grass up to y = 0, and a material 40 that is cutout and not solid."""
    terrain = tmp_path / "lawn.toml"
    terrain.write_text(
        '[[layers]]\nmaterial = "grass"\nwhere = "y < 1"\n'
        '[[palette]]\nid = 40\nname = "reed"\ncolor = "#00ff00"\ngroup = "cutout"\nsolid = false\n'
    )
    with open_library(tmp_path / "world", file=read_terrain(terrain)) as world:
        yield world


def top_of(world, level):
    """The heights and the materials of what faces up."""
    mesh = json.loads(world.mesh(level, (0, 0, 0), format="json"))
    is_up = np.reshape(mesh["normals"], (-1, 3))[:, 1] == 1
    heights = np.reshape(mesh["positions"], (-1, 3))[is_up, 1]
    return set(heights.tolist()), set(np.array(mesh["materials"])[is_up].tolist())


@pytest.mark.parametrize("level", [2, 3])
@pytest.mark.parametrize("plant", [pack(0, 40, 40), shaped(StockShape.CROSS, 0, 40)])
def test_plants_do_not_change_a_lawn_from_afar(lawn, level, plant):
    bare = top_of(lawn, level)
    cells = np.where(np.random.default_rng(0).random((100, 100, 1)) < 0.3, plant, pack(0, 0, 0))
    put(opened_by(lawn), (-50, 1, -50), cells)
    assert top_of(lawn, level) == bare


@pytest.mark.parametrize("level", [2, 3])
def test_a_layer_of_snow_whitens_a_lawn_from_afar_and_does_not_raise_it(lawn, level):
    heights, _ = top_of(lawn, level)
    put(opened_by(lawn), (-50, 1, -50), np.full((100, 100, 1), shaped(StockShape.LAYER, 0, Stock.SNOW)))
    assert top_of(lawn, level) == (heights, {Stock.GRASS, Stock.SNOW})


@pytest.mark.parametrize(("turn", "top_faces"), [(0, [0, 1, 0]), (4, [0, 0, 1]), (16, [-1, 0, 0])])
def test_a_block_takes_its_top_texture_with_it(tmp_path, turn, top_faces):
    with open_library(tmp_path / "world", generator="classic") as world:
        files = {f"{name}.png": png_of(shade) for shade, name in enumerate(("rings", "bark"))}
        texture = {"top": "rings.png", "side": "bark.png", "bottom": "bark.png"}
        world.put_textures(files, materials={"planks": texture})
        world.edit([set_cell((1, 641, 1), {"material": "planks", "shape": "block", "rotation": turn})])
        gltf, array = read_glb(world.mesh(0, (0, 40, 0), format="glb", textures=True))
    (rings,) = (
        primitive
        for primitive in gltf["meshes"][0]["primitives"]
        if gltf["materials"][primitive["material"]]["name"] == "rings"
    )
    assert array(rings["attributes"]["NORMAL"]).tolist() == [top_faces] * 4


def png_of(shade):
    Image.new("RGB", (4, 4), (shade,) * 3).save(file := io.BytesIO(), "png")
    return file.getvalue()


def test_a_dense_field_of_shapes_counts_by_its_rectangles(lawn):
    put(opened_by(lawn), Region(1, 0, 3, 0).origin_cell, np.full((48, 48, 48), shaped(11, 0, Stock.PLANKS)))
    with pytest.raises(Problem, match="most densely in region 1/0/3/0"):
        lawn.view((0, 0, 0), format="quads", radius=6, near=0)
    with pytest.raises(Problem, match="level 0"):
        lawn.mesh(1, (0, 3, 0), format="json")
