import itertools
import os
import subprocess
import sys

import numpy as np
import pytest

from chunkserve.meshing.mesher import Mesher
from chunkserve.meshing.solids import keep_solid
from chunkserve.voxels.cell import MATRICES, NORMALS
from chunkserve.voxels.faces import FACE_BYTES, MeshOptions
from chunkserve.voxels.palette import Palette
from chunkserve.voxels.stock import Stock
from tests.support.surfaces import (
    DIRECTIONS,
    PRISM_NORMALS,
    corners_of,
    pack,
    random_cells,
    surface_of,
    triangles_of,
    true_surface,
)

PALETTE = Palette()
MATERIALS = [0, 0, 0, Stock.GRASS, Stock.STONE, Stock.GLASS, Stock.WATER, Stock.LAMP, Stock.LATTICE, 255]
SHAPES = [
    (3, 3, 3),
    (10, 9, 11),
    (4, 5, 64),
    (64, 4, 5),
    (5, 64, 4),
    (6, 7, 18),
    (17, 4, 4),
    (9, 8, 16),
    (3, 5, 3),
]


def mesher_that(hides, *, ao=False, greedy=True):
    mesher = Mesher(PALETTE, MeshOptions(ao=ao, greedy=greedy))
    mesher.hides = hides
    return mesher


def mesh(cells, *, ao=False, greedy=True, hides=PALETTE.hides):
    return mesher_that(hides, ao=ao, greedy=greedy).mesh(cells).faces[:FACE_BYTES]


def some_cells(seed):
    rng = np.random.default_rng(seed)
    materials = rng.choice(MATERIALS, rng.integers(2, 8)).tolist() + [0, 1]  # noqa: RUF005
    return random_cells(rng, SHAPES[seed % len(SHAPES)], materials, rng.choice([0, 0.1, 0.5, 1]))


def test_rotations_give_the_documented_normals():
    assert [tuple(normal) for normal in NORMALS.tolist()] == PRISM_NORMALS
    assert len({matrix.tobytes() for matrix in MATRICES}) == 24


@pytest.mark.parametrize("seed", range(36))
def test_random_cells_have_exactly_the_true_surface(seed):
    cells = some_cells(seed)
    expected = true_surface(cells, PALETTE.hides)
    for ao, greedy in ((False, True), (True, True), (False, False)):
        assert surface_of(mesh(cells, ao=ao, greedy=greedy)) == expected


@pytest.mark.parametrize("seed", range(6))
def test_large_bodies_that_are_seen_through_have_exactly_the_true_surface(seed):
    """Their cells are known to be clear only by way of their neighbours."""
    rng, cells = np.random.default_rng(seed), np.full((19, 7, 9), pack(0, Stock.STONE, Stock.STONE))
    for material in rng.choice([0, Stock.WATER, Stock.WATER, Stock.GLASS, Stock.GRASS], 12):
        box = tuple(slice(*np.sort(rng.integers(0, size + 1, 2))) for size in cells.shape)
        cells[box] = pack(0, material, material)
    assert surface_of(mesh(cells)) == true_surface(cells, PALETTE.hides)


def test_like_faces_lie_together():
    planes = mesh(some_cells(1)).astype(int)
    assert len(set(planes[6])) > 1 and (np.diff(planes[6]) >= 0).all()
    kinds = planes[6] * 256 + planes[5]
    # Whole faces between cubes, and those on the walls of wedges, may each have a run.
    assert np.unique(kinds[np.diff(kinds, prepend=-1) != 0], return_counts=True)[1].max() <= 2


@pytest.mark.parametrize("cubes", [1, 63, 64, 65, 128])
def test_every_material_keeps_all_of_its_faces(cubes):
    """Around the counts that fill a bin's pages exactly."""
    cells = np.zeros((64, 64, 64), np.uint32)
    apart = np.argwhere(np.indices((62, 62, 62)).sum(axis=0) % 2)[: 255 * cubes] + 1
    materials = np.arange(len(apart)) % 255 + 1
    cells[tuple(apart.T)] = pack(0, materials, materials)
    planes = mesh(cells)
    assert planes[6].tolist() == np.arange(1, 256).repeat(6 * cubes).tolist()
    assert (cells[planes[0] + 1, planes[2] + 1, planes[1] + 1] >> 24 == planes[6]).all()


def test_every_pair_of_wedges_meets_exactly():
    rotations = np.array(list(itertools.product(range(24), repeat=2))).reshape(18, 64)[:, :, None]
    row = np.pad(pack(rotations[:, :62], Stock.STONE, 0), 1)
    for cells in (row, row.transpose(1, 0, 2), row.transpose(0, 2, 1)):
        cells = np.ascontiguousarray(cells)
        assert surface_of(mesh(cells)) == true_surface(cells, PALETTE.hides)


def test_triangles_wind_counter_clockwise_and_are_counted():
    cells = some_cells(7)
    faces, count, _ = mesher_that(PALETTE.hides).mesh(cells)
    planes = faces[:FACE_BYTES]
    triangles, faces = triangles_of(planes)
    normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    assert count == len(triangles) > 0
    assert (np.sign(normals) == DIRECTIONS[planes[5, faces] // 9, 0]).all()


@pytest.mark.parametrize("cell", [pack(0, 3, 3), pack(0, 5, 5)])
def test_a_box_merges_into_six_faces_whatever_its_rotations(cell):
    rotations = np.random.default_rng(0).integers(0, 24, (48, 48, 48), np.uint32) << 8
    assert mesh(np.pad(cell | rotations, 1)).shape[1] == 6


def test_a_row_of_wedges_has_one_slope():
    planes = mesh(np.pad(np.full((1, 40, 1), pack(7, 1, 0)), 1))
    assert planes[3, planes[5] >= 54].tolist() == [40]


def test_the_fullest_region_fits():
    x, z, y = np.indices((50, 50, 50))
    odd = (x + y + z) % 2
    hides = np.zeros(256, np.uint8)
    assert mesh(pack(0, 1 + 2 * odd, 2 + 2 * odd), hides=hides).shape[1] == 1_105_920


@pytest.mark.parametrize("shape", [(2, 5, 5), (5, 5, 65), (65, 5, 5)])
def test_a_grid_of_the_wrong_size_is_refused(shape):
    with pytest.raises(ValueError, match="size"):
        mesh(np.zeros(shape, np.uint32))


@pytest.mark.skipif(sys.platform != "linux" or "NUMBA_BOUNDSCHECK" in os.environ, reason="caps memory")
def test_a_lack_of_memory_is_an_error_and_the_mesher_goes_on():
    script = """if True:
        import resource, numpy as np
        from chunkserve.meshing.mesher import Mesher
        from chunkserve.voxels.faces import MeshOptions
        from chunkserve.voxels.palette import Palette
        cells, mesher = np.zeros((64, 64, 64), np.uint32), Mesher(Palette(), MeshOptions())
        mesher.mesh(cells[:3, :3, :3].copy())
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        before = resource.getrlimit(resource.RLIMIT_AS)
        resource.setrlimit(resource.RLIMIT_AS, (used + 2**21, before[1]))
        try:
            mesher.mesh(cells)
        except MemoryError:
            resource.setrlimit(resource.RLIMIT_AS, before)
            print(mesher.mesh(cells)[1])
    """
    mesh(some_cells(0))  # so that it is not compiled there, which would leave memory to spare
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "0\n"


def darkness(cells):
    """At each corner [x, y, z] of the inner cells."""
    prisms = (PALETTE.hides[cells >> 16 & 255] + PALETTE.hides[cells >> 24]).transpose(0, 2, 1).astype(int)
    around = np.lib.stride_tricks.sliding_window_view(prisms, (2, 2, 2)).sum(axis=(3, 4, 5))
    return np.clip((around - 8) // 2, 0, 3)


@pytest.mark.parametrize("seed", range(24))
def test_occlusion_is_right_at_every_corner_that_a_face_spans(seed):
    cells = some_cells(seed)
    planes, expected = mesh(cells, ao=True), darkness(cells)
    for face, corners in zip(planes.T.tolist(), corners_of(planes), strict=True):
        a, b, c, d = (face[7] >> 2 * corner & 3 for corner in range(4))
        for i, j in itertools.product(range(face[3] + 1), range(face[4] + 1)):
            s, t = i / face[3], j / face[4]
            point = np.rint(corners[0] + s * (corners[1] - corners[0]) + t * (corners[3] - corners[0]))
            blended = (a + s * (b - a)) * (1 - t) + (d + s * (c - d)) * t
            assert blended == pytest.approx(expected[tuple(point.astype(int))])


def test_a_collider_is_the_boundary_of_what_is_solid():
    cells = some_cells(13)
    cells[2:5, 2:5, 2:5] = pack(3, Stock.GLASS, Stock.WATER)
    sides = [np.where(PALETTE.solid[side], side, 0) for side in (cells >> 16 & 255, cells >> 24)]
    expected = true_surface(pack(cells >> 8 & 255, *sides), PALETTE.solid)
    keep_solid(cells, PALETTE.solid)
    assert surface_of(mesh(cells, hides=PALETTE.solid)) == expected
    materials = {material for _, _, material in expected}
    assert Stock.GLASS in materials
    assert Stock.WATER not in materials
