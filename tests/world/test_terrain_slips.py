"""What a terrain file would ignore or misread is refused for a new world, and what is doubtful is named."""

import pytest

import chunkserve
from chunkserve.world.terrain_files.reading import PRESETS, find_terrain, read_terrain
from tests.support import server
from tests.support.terrains import terrain_file

STONE = '[[layers]]\nmaterial = "stone"\n'
GOLD = '[[palette]]\nid = 40\nname = "gold"\ncolor = "#e8c547"\n'
LANDSCAPE = 'base = "landscape"\n'
ON_TOP = "belongs above the first table"
NUMBER = "this is a number, and a condition belongs here"


def where(formula, head=""):
    return f"{head}\n{STONE}where = '{formula}'\n"


SLIPS = [
    ("[values]\nslopes = true", f"line 2: values.slopes: below .values. .* slopes {ON_TOP}"),
    ("[values]\n  'size'\t= 256", f"line 2: values.size: .* size {ON_TOP}"),
    ('[values]\nsize = "1000"', ON_TOP),
    ("[values]\nSlope = true", f"slopes {ON_TOP}"),
    (where("abs(x) < size / 2", "[values]\nsize = 256"), ON_TOP),
    (where("y < noise(x, z, size=9)  # size", "[values]\nsize = 64"), ON_TOP),
    (f"{LANDSCAPE}[values]\ntrees = 0", r"line 3: values.trees: .* below \[landscape\]"),
    ("[values]\nseed = 7", "as --seed"),
    (f'{STONE}[values]\nwhere = "y < 0"', r"below \[\[layers\]\]"),
    ("[values]\nspacing = 9", r"below \[\[structures\]\]"),
    (f"{LANDSCAPE}[landscape]\nslopes = true\n{STONE}", "line 3: landscape.slopes: .* changes nothing"),
    (f"{GOLD}[palette.data]\nworth = 9\nslopes = true", "line 7: data of palette entry 1: here slopes is"),
    (f"{GOLD}[[palette.data.drops]]\nsize = 256", "here size is the game's own data"),
    (where("6 + 20 * noise(x, z)"), f"line 4: where of layer 1, column 1: {NUMBER}"),
    (where("land", '[values]\nland = "6 + noise(x, z)"'), NUMBER),
    (f"{STONE}where = 0.5", NUMBER),
    (where("y < 0 and noise(x, z)"), f"column 11: {NUMBER}"),
    (where("y == 1 or 2"), f"column 11: {NUMBER}"),
    (where("x % 2 or y < 0"), f"column 1: {NUMBER}"),
    (where("not y"), f"column 5: {NUMBER}"),
    (where("y < 5 if x > 0 else 10"), NUMBER),
    (where("y < a", '[values]\na = "5 if noise(x, z) else 9"'), f"line 2: values.a, column 6: {NUMBER}"),
    (f'{STONE}[[structures]]\nmodel = "oak.npz"\nwhere = "random(x, z)"', f"structure 1, column 1: {NUMBER}"),
]


@pytest.mark.parametrize(("text", "message"), SLIPS)
def test_a_slip_is_refused_with_its_cause_and_makes_no_world(tmp_path, text, message):
    (tmp_path / "oak.npz").write_bytes(find_terrain("flat").with_name("oak.npz").read_bytes())
    with pytest.raises(chunkserve.Problem, match=message):
        chunkserve.open(tmp_path / "world", create=True, terrain=terrain_file(tmp_path, text))
    assert not (tmp_path / "world").exists()


@pytest.mark.parametrize(
    "text",
    [
        where("y < base + noise(x, z, size=size) + high", '[values]\nbase = "4"\nsize = 64\nhigh = 3'),
        where("abs(x) < size / 4", "size = 256\n[values]\nsize = 256"),
        '[values]\nrivers = "abs(noise(x, z))"\nsea_level = 3',
        f"{LANDSCAPE}[landscape]\nslopes = true",
        f"{LANDSCAPE}slopes = false\n[landscape]\nslopes = true\n{STONE}",
        f"{GOLD}data = {{ size = 256 }}",
        f"{GOLD}[palette.data]\nsize = 3\nbase = 'metal'",
        f"{STONE}where = true\n{STONE}where = 0",
        where("cave and not (y > 3 if x > 0 else False)", '[values]\ncave = "y < 0 or z == 1"'),
        where("min(x > 0, z > 0) * (1 - (y > 0))"),
        where("y < 9 * (x > 0)"),
    ],
)
def test_a_file_that_only_looks_like_a_slip_is_taken(tmp_path, text):
    assert read_terrain(terrain_file(tmp_path, text)).slip is None


@pytest.mark.parametrize("size", [256, 4096, 2**20])
@pytest.mark.parametrize(
    ("formula", "advice"),
    [
        ("noise(x / 30, z / 30)", ["size=30"]),
        ("noise(x * 0.01, y, z * 0.01, octaves=4)", ["size=30"]),
        ("noise(x, z, 30)", ["size=30"]),
        ("noise(x, z / 32, size=4)", ["size=30"]),
        ("sin(x / 10) + cos(z / 10 + 1)", ["2 * pi * x / 128"] * 2),
        ("noise(x + 20 * sin(z / 10), z)", ["2 * pi * x / 128"]),
        ("noise(x * 3, y / 30, z - x, size=5) + noise(x // 8 * 8, z) + noise(x, depth, z)", []),
        ("noise(x + 20 * noise(x, y, z), y, z + 4 * random(x, z), size=8)", []),
        ("sin(2 * pi * x / 128) + cos(pi * (x + z) / 8) + sin(y / 7) + sin(sqrt(x * x + z * z) / 9)", []),
    ],
)
def test_a_noise_or_a_wave_with_a_step_at_the_wrap_gets_a_warning(tmp_path, size, formula, advice):
    warnings = read_terrain(terrain_file(tmp_path, where(f"y < {formula}", f"size = {size}"))).warnings
    assert len(warnings) == len(advice)
    assert all(part in warning for part, warning in zip(advice, warnings, strict=True))


@pytest.mark.parametrize("preset", PRESETS)
def test_the_presets_have_no_slip_and_get_no_warning(preset):
    file = read_terrain(find_terrain(preset))
    assert (file.slip, file.warnings) == (None, [])


def test_init_names_size_for_a_scaled_noise_and_makes_the_world(tmp_path):
    file = terrain_file(tmp_path, where("y < 20 * noise(x / 30, z / 30)"))
    done = server.chunkserve("init", "--terrain", file.name, cwd=tmp_path)
    assert (done.returncode, "Created a custom world" in done.stdout) == (0, True)
    assert done.stderr.startswith("chunkserve: warning: terrain.toml, line 4: where of layer 1, column 10: ")
    assert "noise(x, z, size=30)" in done.stderr
