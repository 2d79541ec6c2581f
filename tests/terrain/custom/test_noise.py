"""Qualities of the noise, measured on the kernels' own output."""

import numpy as np
import pytest

from chunkserve.terrain.custom.assembler import Assembler
from chunkserve.terrain.custom.formulas import Formulas
from chunkserve.terrain.custom.inputs import lanes_of_list
from chunkserve.terrain.custom.layers import tile_list
from chunkserve.terrain.custom.program import Y
from chunkserve.terrain.custom.surveying import run_survey


def values_of(formula, x, y, z, seed=0, size=4096):
    assembler = Assembler(seed, size)
    program = assembler.computing([Formulas(assembler, {}, None, has_base=False).read(formula, ())])
    x, y, z = np.broadcast_arrays(x, y, z)
    tiles = tile_list(x.size)
    inputs = lanes_of_list(np.column_stack([x.ravel(), z.ravel()]), tiles, size)
    inputs[Y] = y.take(tiles)
    values, _ = run_survey(program, inputs)
    return values.ravel()[: x.size].reshape(x.shape).astype(float)


def scattered(count=200_000):
    return np.random.default_rng(0).integers(-2048, 2048, (3, count))


@pytest.mark.parametrize("axes", ["x, z", "x, y, z"])
def test_noise_fills_its_range_evenly_about_zero_and_keeps_its_sign_for_about_its_size(axes):
    x, y, z = scattered()
    here = values_of(f"noise({axes}, size=24)", x, y, z)
    assert abs(here.mean()) < 0.01
    assert 0.27 < here.std() < 0.34
    assert 0.95 < abs(here).max() <= 1
    assert (abs(here) == 1).mean() < 0.001
    for dx, dy, dz in np.eye(3, dtype=int)[:: 1 if "y" in axes else 2]:
        changes = (values_of(f"noise({axes}, size=24)", x + dx, y + dy, z + dz) * here < 0).mean()
        assert 0.75 < 1 / changes / 24 < 1.25


def test_noise_is_equally_steep_in_every_direction():
    x, y, z = scattered()
    here = values_of("noise(x, z, size=40)", x, y, z)
    offsets = [(5, 0), (4, 3), (3, 4), (0, 5), (-3, 4), (-4, 3)]
    rises = [(values_of("noise(x, z, size=40)", x + dx, y, z + dz) - here).std() for dx, dz in offsets]
    assert max(rises) / min(rises) < 1.06


def test_noise_is_no_weaker_at_its_lattice_than_between():
    """With size 64/3 the lattice repeats every 16 cells along x and y, so a weak place would show."""
    i, j, z = np.ogrid[:16, :16, :3000]
    strengths = values_of("noise(x, y, z, size=64 / 3)", i + 16 * (z % 251), j + 16 * (z % 97), 13 * z).std(
        axis=2
    )
    assert strengths.max() / strengths.min() < 1.25


@pytest.mark.parametrize("size", [256, 4096, 2**20])
@pytest.mark.parametrize("feature", [9, 100, 5000])
def test_noise_is_as_smooth_across_the_wrap_as_beside_it(size, feature):
    formula = f"noise(x + 7 * noise(x, z, size=50), y, z, size={feature}, octaves=2)"
    across, along, y = np.ogrid[size // 2 - 6 : size // 2 + 6, :256, :3000:250]
    for x, z in ((across, along), (along, across)):
        steps = abs(np.diff(values_of(formula, x, y, z, size=size), axis=0)).mean(axis=(1, 2))
        assert steps[5] < 1.15 * max(steps[4], steps[6])


@pytest.mark.parametrize("call", ["noise(x, z, size=8{})", "noise(x, y, z, size=8{})", "random(x, y, z{})"])
def test_other_seeds_and_far_places_are_unrelated(call):
    x, y, z = scattered(50_000)
    first = values_of(call.format(""), x, y, z, size=2**20)
    others = [
        values_of(call.format(", seed=1"), x, y, z, size=2**20),
        values_of(call.format(""), x, y, z, 1, 2**20),
    ]
    others += [
        values_of(call.format(""), x + far, y, z + far * (far % 3), size=2**20)
        for far in (4096, 2**16, 2**19, 24)
    ]
    assert abs(np.corrcoef([first, *others])[0, 1:]).max() < 0.03


def test_random_is_uniform_and_neighbours_are_independent():
    values = values_of("random(x, y, z)", *np.ogrid[-32:32, -32:32, -32:32])
    assert 0 <= values.min() <= values.max() < 1
    for axis in range(3):
        pairs = np.histogram2d(values.ravel(), np.roll(values, 1, axis).ravel(), 16, [(0, 1), (0, 1)])[0]
        assert ((pairs - pairs.mean()) ** 2 / pairs.mean()).sum() < 340  # χ² with 255 degrees of freedom
