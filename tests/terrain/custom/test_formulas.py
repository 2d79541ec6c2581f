import os
import random

import numpy as np
import pytest

from chunkserve.terrain.classic import Classic
from chunkserve.terrain.custom.recipe import Mistake
from chunkserve.terrain.landscape.fields import FIELDS_SHAPE
from chunkserve.terrain.landscape.generator import Landscape
from chunkserve.terrain.landscape.recipe import LandscapeSettings
from chunkserve.voxels.coordinates import Grid
from tests.support.terrain_oracle import Oracle
from tests.support.terrains import IMAGES, PALETTE, assert_profile_holds, custom, flags, layer

ROUNDS = 12 if os.environ.get("LONG_TESTS") else 1
MATERIALS = ["stone", "dirt", "grass", "air", "sea", "glass"]
NUMBERS = ["0", "1", "2", "3", "7", "0.5", "0.01", "-4", "20", "1e17", "1e-20", "True"]


def random_formula(rng, names, size):
    def part(smaller=1):
        return random_formula(rng, names, rng.randrange(max(size - smaller + 1, 1)))

    def place():
        axes = rng.choice(["xz", "xyz", "xyz"])
        return ", ".join(rng.choice([axis, axis, axis, f"{axis} + 5 * {part(2)}", part(2)]) for axis in axes)

    if size == 0:
        return rng.choice(rng.choice([names, names, NUMBERS]))
    return rng.choice(
        [
            lambda: f"({part()} {rng.choice(['+', '-', '*', '/', '//', '%', 'and', 'or'])} {part()})",
            lambda: f"({part()} {rng.choice('+-*/%')} {rng.choice(NUMBERS)})",
            lambda: f"({part()} {rng.choice(['<', '<=', '>', '>=', '==', '!='])} {part()})",
            lambda: f"({part()} < {part()} <= {part()})",
            lambda: f"({rng.choice(['-', '+', 'not '])}{part()})",
            lambda: f"({part()} if {part()} else {part()})",
            lambda: f"{rng.choice(['abs', 'floor', 'sqrt'])}({part()})",
            lambda: f"(9 * {rng.choice(['sin', 'cos', 'exp', 'log', 'round', 'sign'])}({part()} / 7))",
            # A whole number's power may lie just between two floats, and then either is right.
            lambda: f"(({part()} / 7) ** {rng.choice([*NUMBERS, part()])})",
            lambda: f"{rng.choice(['min', 'max'])}({part()}, {part()})",
            lambda: f"{rng.choice(['min', 'clamp', 'mix', 'smoothstep'])}({part()}, {part()}, {part()})",
            lambda: (
                f"(9 * noise({place()}, size={rng.choice([1, 5, 20, 300])}, octaves={rng.randint(1, 3)}))"
            ),
            lambda: f"(20 * noise(x, y, z, size={rng.choice([9, 30, 64])}, seed={rng.randrange(3)}))",
            lambda: f"random({place()}, seed={rng.randrange(2)})",
            lambda: f"(9 * image('a.png', {part()}, {part()}))",
        ]
    )()


def random_terrain(rng, has_base):
    names, values = ["x", "y", "y", "z", "depth"] + ["ground"] * has_base, {}
    for name in "abc":
        values[name] = random_formula(rng, names, 2)
        names = [*names, name]
    layers = []
    for _ in range(rng.randint(1, 4)):
        formula = random_formula(rng, names, 3)
        where = rng.choice(
            [
                formula,
                f"y < {formula}",
                f"y < {formula}",
                f"{formula} % 1 < 0.5",
                f"depth < {rng.randrange(6)}",
            ]
        )
        layers.append(layer(rng.choice(MATERIALS), where, rng.choice([None, None, rng.sample(MATERIALS, 2)])))
    size = 4096 if has_base else rng.choice([256, 4096, 2**20])
    return {
        "size": size,
        "values": values,
        "layers": [layer("stone", f"y < {random_formula(rng, names, 2)}"), *layers],
    }


def random_grid(rng, size):
    x, z = (rng.choice([0, 0, size // 2, -3 * size, rng.randrange(size)]) - rng.randrange(12) for _ in "xz")
    y = rng.choice([-20, -20, -20, 0, 2030, -2060]) + rng.randrange(8)
    return Grid(
        (x, y, z), (rng.randint(1, 14), rng.randint(1, 40), rng.randint(1, 14)), rng.choice([1, 1, 3, 9])
    )


@pytest.mark.parametrize("batch", range(4 * ROUNDS))
def test_random_terrains_equal_the_oracle_and_their_profiles_never_contradict_them(batch):
    fields = np.zeros(FIELDS_SHAPE, np.int16)
    bases = [None, None, None, Classic(1), Landscape(1, LandscapeSettings(), fields)]
    varied = settled = 0
    for seed in range(100 * batch, 100 * batch + 100):
        rng = random.Random(seed)
        base = rng.choice(bases)
        table = random_terrain(rng, base is not None)
        generator, grid = custom(table, seed, base=base), random_grid(rng, table["size"])
        cells, expected = generator.sample(grid), Oracle(seed, table, PALETTE, IMAGES).cubes(grid, base)
        assert np.array_equal(cells, expected), (seed, table, grid)

        low_y, high_y = grid.origin_cell[1], grid.origin_cell[1] + grid.shape[1]
        taller = grid.between(low_y - rng.randrange(99), high_y + rng.randrange(99))
        for ask in (generator.classify, lambda asked, generator=generator: generator.classify_box(asked.box)):
            profile = ask(grid)
            assert_profile_holds(profile, cells)
            assert ask(taller).between(low_y, high_y) == profile, (seed, table, grid)
        varied += len(np.unique(cells >> 16)) > 1
        settled += bool(profile.air or profile.buried)
    assert varied > 25
    assert settled > 15


@pytest.mark.parametrize("noise", ["noise(0, y, 0, size=5)", "noise(y, 2 * y, y, size=5)"])
@pytest.mark.parametrize("height", [29, 32])
def test_noise_that_varies_with_the_height_alone_gives_strata(noise, height):
    table, grid = {"layers": [layer("stone", f"{noise} > 0")]}, Grid((0, -16, 0), (2, height, 2))
    assert np.array_equal(custom(table).sample(grid), Oracle(0, table, PALETTE).cubes(grid))


def holds(formula, cell=(0, 0, 0), **table):
    return bool(
        custom({"layers": [layer("stone", formula)], **table}).sample(Grid(cell, (1, 1, 1))).item() >> 16
    )


@pytest.mark.parametrize(
    "formula",
    [
        "(x + 7) / x == 0 and (x + 7) // x == 0 and (x + 7) % x == 0 and x / x == 0 and 1 / 0 == 0",
        "sqrt(x - 4) == 0 and sqrt(-1) == 0 and sqrt(x + 9) == 3",
        "(x - 7) % 3 == 2 and (x + 7) % -3 == -2 and (x - 7) // 2 == -4 and (x + 5.5) % 2 == 1.5",
        "x + 16777215 - 16777214 == 1 and (x + 16777215) % 1000 == 215 and (x - 16777215) % 1000 == 785",
        "(x + 16777213) // 2 == 8388606 and (x + 4095) * 4097 == 16777215",
        "(x or 5) == 5 and (x + 2 or 5) == 2 and (x + 2 and 5) == 5 and (x and 5) == 0",
        "(x + 1e30) * 1e30 - (x + 1e30) * 1e999 == 0",
        "smoothstep(2, 4, x + 3) == 0.5 and smoothstep(4, 2, x) == 1 and mix(2, 4, x + 0.5) == 3",
        "(x + 2) ** 10 == 1024 and pow(x + 10, 7) == 1e7 and (x + 81) ** 0.5 == 9 and (x + 4) ** -1 == 0.25",
        "(x - 2) ** 3 == -8 and (x - 2) ** 4 == 16 and (x - 8) ** 0.5 == 0 and -2 ** 2 == -4",
        "x ** 0 == 1 and x ** -1 == 0 and (x + 9) ** 1e30 == 2 ** 60 == exp(x + 1e30) and exp(x - 200) == 0",
        "log(x) == 0 and log(x - 1) == 0 and log(x + 1) == 0 and exp(x) == 1",
        "sin(x) == 0 and cos(x) == 1 and sin(x + pi / 2) == 1 and cos(x + pi) == -1",
        "round(x + 2.5) == 2 and round(x + 3.5) == 4 and round(x - 0.6) == -1 and round(x + 0.49999997) == 0",
        "sign(x) == 0 and sign(x + 1e-30) == 1 and sign(x - 7) == -1",
        "  x == 0  # a comment\n  and y == 0",
    ],
)
def test_arithmetic_gives_its_documented_results(formula):
    assert holds(formula)
    assert not holds(f"not ({formula}\n)")


def test_a_files_own_values_may_have_the_names_of_pi_and_of_functions():
    assert holds(
        "pi == 3 and sin == 5 and exp == 6 and sin(x) == 0", values={"pi": 3, "sin": 5, "exp": "sin + 1"}
    )


@pytest.mark.parametrize("size", [256, 2**20])
def test_x_and_z_are_wrapped_around_zero(size):
    half = size // 2
    assert holds(f"x == {half - 1} and z == {-half}", (half - 1 - 5 * size, 0, half), size=size)


def test_one_lamp_high_in_a_void_is_all_that_the_profile_leaves_open():
    generator = custom({"layers": [layer("lamp", "x == 5 and y == 1501 and z == -9")]})
    column = Grid((0, -2048, -16), (16, 4096, 16))
    assert np.argwhere(generator.sample(column) >> 16).tolist() == [[5, 7, 1501 + 2048]]
    for profile in (generator.classify(column), generator.classify_box(column.box)):
        assert np.flatnonzero(~flags(profile.air, 4096)).tolist() == [1501 + 2048]
    assert generator.classify(Grid((16, -2048, -16), (16, 4096, 16))).is_air


def test_a_crust_that_does_not_hide_leaves_the_rock_under_it_buried():
    generator = custom({"layers": [layer("stone", "y < 0"), layer("glass", "depth < 2", ["stone"])]})
    assert generator.classify(Grid((0, -500, 0), (8, 498, 8))).is_buried


def test_the_longest_formulas_and_chains_of_values_work_and_one_more_operation_is_refused():
    chain = {f"v{number}": f"v{number + 1} + 1" for number in range(1999)} | {"v1999": "x"}
    assert holds("v0 == 1999", values=chain)
    assert holds("x" + " + 1" * 1999 + " == 1999")
    for formula in ("x" + " + 1" * 2000 + " == 2000", "x" + " + 1" * 50_000, "-" * 9000 + "x"):
        with pytest.raises(Mistake, match="limit of 2,000 operations"):
            holds(formula)


def test_values_that_double_at_each_step_cost_only_their_own_operations():
    doubling = {f"v{number}": f"v{number + 1} + v{number + 1}" for number in range(900)} | {
        "v900": "depth + 1"
    }
    assert holds("v0 > 1e18", values=doubling)


@pytest.mark.parametrize("count", [450, pytest.param(3000 * ROUNDS, marks=pytest.mark.slow)])
def test_a_mangled_formula_gives_cells_or_a_mistake_inside_it(count):
    pieces = [
        *"()[]{}+-*/%<>=!,.:;#'\"\\\n\t\0 xyz0e_é√\ud800",
        "lambda",
        " if ",
        " for ",
        "**",
        "size=",
        "noise(",
    ]
    pieces += [
        "__import__('os')",
        "f'{x}'",
        "9" * 5000,
        "1j",
        "*x",
        "**x",
        ":=",
        "await ",
        "yield",
        "None",
        "image(",
    ]
    outcomes = {"cells": 0, "mistake": 0}
    for seed in range(count):
        rng = random.Random(seed)
        text = random_formula(rng, ["x", "y", "depth"], 2).replace("image('a.png',", "max(")
        for _ in range(rng.randint(1, 2)):
            at = rng.randrange(len(text) + 1)
            text = (
                text[:at] + rng.choice(pieces) * rng.choice([0, 1, 1, 1, 300]) + text[at + rng.randrange(3) :]
            )
        try:
            holds(text.encode(errors="replace").decode())
            outcomes["cells"] += 1
        except Mistake as mistake:
            assert mistake.place == ("layers", 0, "where")
            assert 0 <= (mistake.offset or 0) <= len(text)
            outcomes["mistake"] += 1
    assert min(outcomes.values()) > min(count // 15, 200)
