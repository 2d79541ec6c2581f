import numpy as np
from pyglm import glm

from chunkserve.terrain.classic import Classic
from chunkserve.voxels.coordinates import Grid
from tests.support.programs import reference_data

TOLERANCE = 2e-5


def check_column(generator, x, z, height):
    assert abs(generator.heights((x, z, 1, 1, 1)).item() - height) < TOLERANCE
    if height == round(height) or abs(height - round(height)) > TOLERANCE:
        sides = generator.sample(Grid((x, -6, z), (1, 12, 1))).ravel() >> 16
        assert sides.tolist() == [0x0101 if y < height else 0 for y in range(-6, 6)]


def test_heights_and_cells_match_the_reference_values():
    generator = Classic(seed=9)
    rows = np.loadtxt(reference_data("classic_heights.csv"), delimiter=",", skiprows=1)
    assert len(rows) > 100
    for x, z, height in rows:
        check_column(generator, int(x), int(z), height)


def test_heights_and_cells_match_glm():
    generator, rng = Classic(seed=0), np.random.default_rng(0)
    columns = np.concatenate(
        [rng.integers(0, 4096, (1500, 2)), 4 * rng.integers(0, 1024, (1500, 2)), [(4095, 4095)]]
    )
    for x, z in columns.tolist():
        wide = glm.perlin(glm.vec2(x / 16, z / 16), glm.vec2(256))
        check_column(generator, x, z, 2 * wide + 2 * glm.perlin(glm.vec2(x / 8, z / 8), glm.vec2(512)))


def test_heights_span_the_documented_range():
    heights = Classic(seed=0).heights((0, 0, 4096, 4096, 1))
    assert (round(float(heights.min()), 4), round(float(heights.max()), 4)) == (-3.3303, 3.4914)


def test_the_seed_changes_rotations_alone_and_they_are_uniform():
    first, second = (Classic(seed).sample(Grid((-30, -30, -30), (60, 60, 60))) for seed in (1, 2))
    assert (first >> 16 == second >> 16).all()
    assert (first & 255 == 1).all()
    assert 0.03 < (first == second).mean() < 0.055
    shares = np.bincount((first >> 8 & 255).ravel()) / first.size * 24
    assert len(shares) == 24
    assert np.abs(shares - 1).max() < 0.05
