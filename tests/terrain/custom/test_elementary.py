"""The functions that a C library would give: their accuracy, their bounds and their bits."""

import hashlib
import os
import subprocess
import sys

import numpy as np
import pytest

from chunkserve.terrain.custom.assembler import Assembler
from chunkserve.terrain.custom.functions import call_function
from chunkserve.terrain.custom.program import LANES, X, Z
from chunkserve.terrain.custom.surveying import run_survey
from chunkserve.voxels.coordinates import Grid
from tests.support.terrain_oracle import FUNCTIONS, Oracle, held
from tests.support.terrains import PALETTE, assert_profile_holds, custom, layer

# Stored worlds rely on these. If one changes, the function has broken them.
HASHES = {
    "sin": "d63a4997bf214e7f",
    "cos": "0dfcbdf180393c09",
    "exp": "e567329968a2b454",
    "log": "13f1e6f112fb950c",
    "pow": "c9696769310cca97",
    "round": "cb1be22fa40705df",
    "sign": "5c8c61bf71afd8b6",
}


def numbers(purpose):
    """Of every size that a formula can hold, of the usual sizes, and at the edges."""
    words = np.frombuffer(hashlib.shake_128(purpose).digest(4 << 16), "<u4").reshape(4, -1)
    of_any_size = held(np.nan_to_num(words[0].view("<f4")))
    usual = (words[1:].view("<i4") / [[2**17], [2**26], [2**30]]).astype(np.float32)
    usual[1, ::2] = np.round(2 * usual[1, ::2]) / 2
    usual[0, :999] = np.arange(999) * (np.pi / 2)
    of_any_size[:6] = 0, 1, -1, 2.0**-149, 2.0**60, -(2.0**60)
    return np.concatenate([of_any_size, *usual])


def arguments_of(name):
    return [numbers(b"a"), np.roll(numbers(b"b").reshape(-1, 4).T.ravel(), 1)][: 1 + (name == "pow")]


def computed(name):
    assembler, arguments = Assembler(0, 4096), arguments_of(name)
    inputs = np.zeros((4, len(arguments[0])), np.float32)
    axes = [X, Z][: len(arguments)]
    inputs[axes] = arguments
    result = call_function(assembler, name, [assembler.input(axis) for axis in axes], {})
    return run_survey(assembler.computing([result]), inputs.reshape(4, -1, LANES))[0].ravel()


def hashes():
    return {name: hashlib.sha256(computed(name)).hexdigest()[:16] for name in HASHES}


@pytest.mark.parametrize("name", HASHES)
def test_a_function_gives_the_nearest_float_nearly_always_and_else_the_next(name):
    results, expected = computed(name), FUNCTIONS[name](*arguments_of(name))
    assert np.isfinite(results).all()
    assert (np.abs(results - expected) <= np.spacing(np.abs(expected))).all()
    assert (results != expected).mean() < 0.001


def test_the_bits_of_each_function_are_fixed():
    assert hashes() == HASHES


@pytest.mark.skipif(not os.environ.get("LONG_TESTS"), reason="it compiles a kernel again")
def test_a_cpu_with_no_extensions_gives_the_same_bits():
    script = f"from {__name__} import HASHES, hashes; assert hashes() == HASHES"
    environment = os.environ | {"NUMBA_CPU_NAME": "generic", "PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)


@pytest.mark.parametrize(
    "formula",
    [
        "sin(y / 40 + x / 90)",
        "cos(y / 9 - z / 50)",
        "sin(y * 1e6)",
        "exp(y / 90 + x / 500) - 1",
        "log(y / 50 + x / 70)",
        "-log(y / 50 + x / 70)",
        "(y / 70 + x / 200) ** 3",
        "(y / 70) ** -1",
        "(y / 70) ** 1.5",
        "abs(x / 9) ** (y / 99) - 1",
        "abs(y / 50) ** (z / 9) - 1",
        "round(y / 40 + x / 60)",
        "sign(y + x)",
    ],
)
def test_bounds_hold_for_every_cell_and_settle_many_heights(formula):
    rng, settled = np.random.default_rng(0), 0
    for threshold in (-0.999, -0.5, 0, 0.3, 0.999):
        table = {"layers": [layer("stone", f"{formula} > {threshold}")]}
        generator, oracle = custom(table), Oracle(0, table, PALETTE)
        for x, z in rng.integers(-30, 30, (8, 2)).tolist():
            grid = Grid((x, -200, z), (4, 400, 4))
            cells, profile = generator.sample(grid), generator.classify_box(grid.box)
            assert np.array_equal(cells, oracle.cubes(grid))
            assert_profile_holds(profile, cells)
            settled += (profile.air | profile.buried).bit_count()
    assert settled > 0.8 * 40 * 400
