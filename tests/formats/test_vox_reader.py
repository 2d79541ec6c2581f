import itertools

import numpy as np
import pytest

from chunkserve.errors import Problem
from chunkserve.formats.vox_raster import rasterize
from chunkserve.formats.vox_reader import read_vox
from tests.support.programs import reference_data
from tests.support.vox_files import (
    chunk,
    dictionary,
    group,
    ints,
    layer,
    model,
    palette,
    rotation_byte,
    shape,
    transform,
    vox_file,
)

TURNS_AND_MIRRORS = [
    np.diag(signs)[list(order)]
    for order in itertools.permutations(range(3))
    for signs in itertools.product((1, -1), repeat=3)
]
DOT = model((1, 1, 1), [(0, 0, 0, 1)])


def cells_of(data, at=(0, 0, 0)):
    """{world cell: colour index}"""
    raster = rasterize(read_vox(data), at, max_chunks=4096)
    return {
        tuple((16 * np.array(raster.chunks[slot]) + (x, y, z)).tolist()): int(raster.indices[slot, x, z, y])
        for slot, x, z, y in np.argwhere(raster.indices)
    }


def expected_cells(placements, at):
    """Moves each voxel's centre as a point, and takes the cell that it ends in."""
    centers, colors = [], []
    for size, voxels, steps in placements:
        points = voxels[:, :3] + 0.5 - np.array(size) // 2
        for rotation, translation in steps:
            points = points @ rotation.T + translation
        centers += [(x, z, -y) for x, y, z in points]
        colors += voxels[:, 3].tolist()
    cells = np.floor(centers).astype(int)
    return dict(zip(map(tuple, (cells - cells.min(axis=0) + at).tolist()), colors, strict=True))


def speckled(size, random):
    cells = np.argwhere(np.ones(size))
    return np.column_stack([cells, random.integers(2, 256, len(cells))])


@pytest.mark.parametrize(
    ("name", "count", "extent"),
    [
        ("chr_sol.vox", 294, (11, 7, 16)),
        ("deer.vox", 355, None),
        ("test_multiple_model_scene.vox", 12_926, (106, 106, 16)),
        ("test_meta_chunk.vox", 64_000, (40, 40, 40)),
    ],
)
def test_reference_files_give_their_cells_and_extents(name, count, extent):
    cells = np.array(list(cells_of(reference_data(f"vox/{name}").read_bytes(), at=(-7, 3, 9))))
    assert len(cells) == count
    assert cells.min(axis=0).tolist() == [-7, 3, 9]
    x, y, z = np.ptp(cells, axis=0) + 1
    assert extent in (None, (x, z, y))


def test_an_asymmetric_model_stands_up_and_is_not_mirrored():
    corner = model((2, 2, 2), [(0, 0, 0, 1), (1, 0, 0, 2), (0, 1, 0, 3), (0, 0, 1, 4)])
    cell_of = {color: np.array(cell) for cell, color in cells_of(vox_file(corner)).items()}
    along_x, along_y, along_z = (cell_of[color] - cell_of[1] for color in (2, 3, 4))
    assert along_x.tolist() == [1, 0, 0]
    assert along_z.tolist() == [0, 1, 0]
    assert np.cross(along_x, along_y).tolist() == along_z.tolist()


def test_the_rotation_in_the_specification_moves_a_voxel_as_worked_out_on_paper():
    assert rotation_byte(np.array([[0, 1, 0], [0, 0, -1], [-1, 0, 0]])) == 105
    # The pivot is (1, 2, 0), so the centre is (1.5, −1.5, 0.5) from it, and turns to (−1.5, −0.5, −1.5).
    # That is cell (−2, −1, −2): from the dot, 2 to the left, 2 down and 1 towards the viewer.
    data = vox_file(
        DOT,
        model((3, 4, 1), [(2, 0, 0, 2)]),
        *(transform(0, 1), group(1, 2, 3), shape(2, 0), transform(3, 4, rotation=105), shape(4, 1)),
    )
    assert cells_of(data) == {(2, 2, 0): 1, (0, 0, 1): 2}


@pytest.mark.parametrize("size", [(3, 5, 1), (2, 4, 6), (3, 2, 5)])
def test_every_rotation_of_odd_and_even_sizes_lands_on_the_right_cell(size):
    voxels = speckled(size, np.random.default_rng(1))
    for rotation in TURNS_AND_MIRRORS:
        # The dot stays still, so that moving the whole scene to its corner cannot hide a shift.
        data = vox_file(
            DOT,
            model(size, voxels),
            *(transform(0, 1), group(1, 2, 3), shape(2, 0), transform(3, 4, (9, -8, 7), rotation)),
            shape(4, 1),
        )
        placements = [((1, 1, 1), np.array([(0, 0, 0, 1)]), []), (size, voxels, [(rotation, (9, -8, 7))])]
        assert cells_of(data, at=(-5, 14, 30)) == expected_cells(placements, (-5, 14, 30))


@pytest.mark.parametrize("seed", range(12))
def test_random_nested_scenes_match_moving_each_voxel_alone(seed):
    random = np.random.default_rng(seed)
    sizes = [tuple(random.integers(1, 8, 3)) for _ in range(3)]
    voxels = [speckled(size, random) for size in sizes]
    nodes, placements, numbers = [], [], itertools.count()

    def branch(outer_steps):
        node, child = next(numbers), next(numbers)
        rotation, translation = TURNS_AND_MIRRORS[random.integers(48)], random.integers(-9, 10, 3)
        steps = [(rotation, translation), *outer_steps]
        nodes.append(transform(node, child, translation, rotation))
        if len(steps) == 1 or (len(steps) < 4 and random.random() < 0.6):
            nodes.append(group(child, branch(steps), branch(steps)))
        else:
            number = random.integers(3)
            nodes.append(shape(child, number))
            placements.append((sizes[number], voxels[number], steps))
        return node

    branch([])
    at = tuple(random.integers(-99, 99, 3).tolist())
    data = vox_file(*map(model, sizes, voxels), *nodes, version=200)
    assert cells_of(data, at) == expected_cells(placements, at)


def test_hidden_layers_nodes_and_groups_are_left_out():
    data = vox_file(
        *(DOT, transform(0, 1, layer=-1), group(1, 2, 3, 4, 5, 8), shape(9, 0)),
        transform(2, 9),
        transform(3, 9, (1, 0, 0), layer=1),
        transform(4, 9, (2, 0, 0), _hidden=1),
        *(transform(5, 6, layer=1), group(6, 7), transform(7, 9, (3, 0, 0))),
        transform(8, 9, (4, 0, 0), layer=2, _hidden=0),
        *(layer(1, _hidden=1), layer(2, _hidden=0)),
    )
    assert set(cells_of(data)) == {(0, 0, 0), (4, 0, 0)}


def test_an_animation_shows_its_earliest_frame():
    moves = dictionary(_f=5, _t="9 0 0") + dictionary(_f=2, _t="3 0 0")
    models = ints(0) + dictionary(_f=5) + ints(1) + dictionary(_f=0)
    data = vox_file(
        *(DOT, model((1, 1, 1), [(0, 0, 0, 2)]), transform(0, 1), group(1, 2, 3), shape(2, 0)),
        chunk(b"nTRN", ints(3) + dictionary() + ints(4, -1, 0, 2) + moves),
        chunk(b"nSHP", ints(4) + dictionary() + ints(2) + models),
    )
    assert cells_of(data) == {(0, 0, 0): 1, (3, 0, 0): 2}


def test_unknown_chunks_are_skipped_with_their_children():
    unknown = chunk(b"\xffNEW", b"abc", children=model((2, 1, 1), [(0, 0, 0, 7), (1, 0, 0, 7)]))
    assert cells_of(vox_file(unknown, DOT)) == {(0, 0, 0): 1}


def test_a_file_with_no_palette_gets_the_default_one():
    colors = read_vox(vox_file(DOT)).colors
    from_the_specification = {
        **{1: "ffffff", 2: "ffffcc", 7: "ffccff", 36: "ff0000", 37: "ccffff", 215: "000033", 216: "ee0000"},
        **{218: "bb0000", 226: "00ee00", 236: "0000ee", 245: "000011", 246: "eeeeee", 255: "111111"},
    }
    assert {index: bytes(colors[index]).hex() for index in from_the_specification} == from_the_specification


def test_colours_glass_and_lights_belong_to_their_indices():
    glass = chunk(b"MATL", ints(2) + dictionary(_type="_glass"))
    old_light = chunk(b"MATT", ints(3, 3, 0, 0))
    scene = read_vox(vox_file(DOT, palette("#102030", "#405060"), glass, old_light))
    assert scene.colors[1:3].tobytes().hex() == "102030405060"
    assert scene.groups[1:4] == ["opaque", "translucent", "emissive"]


@pytest.mark.parametrize("kind", ["_blend", "_media"])
@pytest.mark.parametrize(
    ("amounts", "expected"),
    [
        ({"_trans": 0.4}, "translucent"),
        ({"_alpha": 0.4, "_metal": 0.2}, "translucent"),
        ({"_trans": 0, "_emit": 0.7}, "emissive"),
        ({"_trans": 0, "_alpha": 0, "_emit": 0, "_metal": 1}, "opaque"),
    ],
)
def test_a_mixed_material_goes_by_its_amounts(kind, amounts, expected):
    mixed = chunk(b"MATL", ints(1) + dictionary(_type=kind, **amounts))
    # The editor keeps the amounts of a type that is no longer chosen.
    diffuse = chunk(b"MATL", ints(2) + dictionary(_type="_diffuse", **amounts))
    assert read_vox(vox_file(DOT, mixed, diffuse)).groups[1:3] == [expected, "opaque"]


def test_voxels_outside_their_model_are_left_out_and_counted():
    scene = read_vox(vox_file(model((2, 2, 2), [(2, 0, 0, 1), (1, 1, 1, 5), (0, 2, 0, 1), (0, 0, 255, 1)])))
    assert scene.stray_count == 3
    assert [instance.voxels.T.tolist() for instance in scene.instances] == [[[1, 1, 1, 5]]]


def doubling_graph(levels):
    return [*(group(node, node + 1, node + 1) for node in range(levels)), shape(levels, 0)]


BAD_FILES = {
    "does not start with 'VOX '": b"\x89PNG\r\n",
    "version 300": vox_file(DOT, version=300),
    "holds no model": vox_file(),
    "empty or hidden": vox_file(DOT, transform(0, 1, _hidden=1), shape(1, 0)),
    "limit is 256 a side": vox_file(model((1, 2**30, 1), [(0, 0, 0, 1)])),
    "_trans is no number: 'much'": vox_file(
        DOT, chunk(b"MATL", ints(1) + dictionary(_type="_blend", _trans="much"))
    ),
    "XYZI chunk is cut short": vox_file(chunk(b"SIZE", ints(1, 1, 1)), chunk(b"XYZI", ints(2**31 - 1))),
    "no SIZE chunk": vox_file(chunk(b"XYZI", ints(0))),
    "cycle: node 0": vox_file(DOT, transform(0, 1), group(1, 0)),
    "lacks node 1": vox_file(DOT, transform(0, 1)),
    "two nodes numbered 0": vox_file(DOT, shape(0, 0), shape(0, 0)),
    "shows model -1": vox_file(DOT, shape(0, -1)),
    "rotation 0": vox_file(DOT, transform(0, 1, rotation=0), shape(1, 0)),
    "translation that cannot be read: '1 two 3'": vox_file(DOT, transform(0, 1, (1, "two", 3)), shape(1, 0)),
    "deeper than": vox_file(DOT, *(transform(node, node + 1) for node in range(2000))),
    "expands to more than": vox_file(DOT, *doubling_graph(40)),
    "134,217,728 voxels": vox_file(model((1, 1, 1), [(0, 0, 0, 1)] * 2**15), *doubling_graph(12)),
    "5,001 cells across": vox_file(DOT, group(0, 1, 2), shape(1, 0), transform(2, 1, (5000, 0, 0))),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file_is_refused_with_its_cause(cause):
    with pytest.raises(Problem, match=cause):
        read_vox(BAD_FILES[cause])


def test_a_file_cut_at_any_length_is_refused():
    data = vox_file(DOT, transform(0, 1), shape(1, 0), palette("#102030"))
    for length in range(4, len(data)):
        with pytest.raises(Problem, match="file is cut short"):
            read_vox(data[:length])


def test_a_scene_in_too_many_chunks_is_refused():
    scene = read_vox(vox_file(model((33, 1, 1), [(0, 0, 0, 1), (16, 0, 0, 1), (32, 0, 0, 1)])))
    assert len(rasterize(scene, (0, 0, 0), max_chunks=3).chunks) == 3
    with pytest.raises(Problem, match="limit of 2 chunks"):
        rasterize(scene, (0, 0, 0), max_chunks=2)
