"""Terrain files as people write them, and every kind of mistake in one."""

import codecs

import numpy as np
import pytest
from PIL import Image

from chunkserve.errors import Problem
from chunkserve.formats.clip import Clip, encode_clip, read_clip
from chunkserve.voxels.palette import Palette
from chunkserve.world.terrain_files.reading import (
    PRESET_FOLDER,
    PRESETS,
    copy_preset,
    find_terrain,
    read_terrain,
)
from tests.support.server import chunkserve
from tests.support.terrain_oracle import cube
from tests.support.terrains import terrain_file
from tools.make_models import PALETTE, models

STONE = '[[layers]]\nmaterial = "stone"\n'
HUT = '[[structures]]\nmodel = "hut.npz"\n'
GOLD = '[[palette]]\nid = 40\nname = "gold"\ncolor = "#e8c547"\n'


def where(formula):
    return f"{STONE}where = '{formula}'\n"


MISTAKES = [
    (
        f'[values]\nland = "4"\n{where("y < lnad")}',
        "line 5: where of layer 1, column 5: unknown name 'lnad'; did you mean 'land'?",
    ),
    (where("Y < 0"), "line 3: where of layer 1, column 1: unknown name 'Y'; did you mean 'y'?"),
    (where("y < nois(x, z)"), "column 5: unknown function 'nois'; did you mean 'noise'?"),
    (where("y < SIN(x)"), "unknown function 'SIN'; did you mean 'sin'?"),
    (where("y < asin(x)"), "unknown function 'asin'; there are noise, "),
    (where("y < man(x)"), "unknown function 'man'; there are noise, "),
    (where("y < tan(x)"), "unknown function 'tan': write sin(a) / cos(a)"),
    (where("y < Math.sin(x)"), "column 5: leave out 'Math.'"),
    (where("y < PI"), "did you mean 'pi'?"),
    (where("y < noise"), "'noise' is a function"),
    (where("y < ground"), "this file has no base"),
    (
        '[values]\na = "b + 1"\n\nb = "2 * c"\nc = "a"',
        "line 5: values.c, column 1: these values form a cycle: a → b → c → a",
    ),
    ('[values]\nunused = "1 + oops"', "line 2: values.unused, column 5: unknown name 'oops'"),
    ('[values]\n"höhe" = "1"\nb = "höhe + é"', "line 3: values.b, column 8: unknown name 'é'"),
    ('[values]\na = """\n  1 +  # one\n  2 * oops\n"""', "line 4: values.a, column 7: unknown name"),
    ('[values]\ny = "1"', "line 2: values.y: 'y' has a meaning already"),
    ('[values]\nsea-level = "1"', "line 2: values.sea-level: a name has letters"),
    (
        f'# where = "x"\n{STONE}{HUT}{STONE}over = [\n"air", # a = b\n]\nwhere = "("',
        "line 11: where of layer 2, column 1: '(' was never closed",
    ),
    (
        'layers = [\n{material = "stone"},\n{material = "dirt", where = "y <"},\n]',
        "line 3: where of layer 2, column 4: invalid syntax",
    ),
    (where("y = 0"), "column 3: write == to compare"),
    (where(""), "line 3: where of layer 1: the formula is empty"),
    (where("y < x ^ 2"), "column 7: formulas have no ^: write ** for a power"),
    (where("y != 0 && x < 0"), "column 8: formulas have no &&: write and"),
    (where("y < 0 || x < 0"), "column 7: formulas have no ||: write or"),
    (where("(y < 0) & (x < 0)"), "column 9: formulas have no &: write and"),
    (where("!(y < 0)"), "column 1: formulas have no !: write not"),
    (where("y !== 0"), "column 3: formulas have no !==: write !="),
    (where("y < 0 AND x < 0"), "column 7: formulas have no AND: write and"),
    (where("y < 0 or NOT(x < 0)"), "column 10: formulas have no NOT: write not"),
    (where("y < (x > 0 ? 4 : 8)"), "column 12: formulas have no ?: write a if condition else b"),
    (where('y < image("a&b!.png", x, z) +  # and? no!'), "invalid syntax"),
    ('[values]\nbase = "landscape"', "line 2: values.base: below [values] this only names a formula"),
    (
        '[values]\nlayers = [{ material = "stone" }]',
        "line 2: values.layers: this belongs above the first table",
    ),
    (where("x.__class__"), "this is not allowed"),
    (where('__import__("os")'), "unknown function '__import__'"),
    (where("noise(x)"), "noise is written noise(x, z, size="),
    (where("noise(x, z, octave=2)"), "column 13: noise takes no octave=; did you mean 'octaves'?"),
    (where("noise(x, z, size=y)"), "column 18: size must be a number from 0.125"),
    (where("noise(x, z, size=0)"), "size must be a number from"),
    (where("noise(x, z, octaves=2.5)"), "octaves must be a whole number from 1 to 16"),
    (where("noise(x, z, seed=1, seed=2)"), "no second seed="),
    (where("image(x, x, z)"), "column 7: this must be a file's name"),
    (where('image("hil.png", x, z)'), "column 7: there is no file 'hil.png' in"),
    (where('image("hut.npz", x, z)'), "hut.npz"),
    (
        where('image("../outside.png", x, z)'),
        "column 7: '../outside.png' is outside the terrain file's folder",
    ),
    (where('image("link.png", x, z)'), "'link.png' is outside the terrain file's folder"),
    (where(" + ".join(["noise(x, z, octaves=16)"] * 118)), "more than the limit of 2,000 operations"),
    (
        '[[layers]]\nmaterial = "stoen"',
        "line 2: material of layer 1: no material is named 'stoen'; did you mean 'stone'?",
    ),
    (f'{STONE}over = ["air", "xyzzy"]', "line 3: over of layer 1: no material is named 'xyzzy'; add it"),
    (
        '[[layers]]\nmaterial = "water"',
        "line 2: material of layer 1: 'water' moves, and generated cells must lie still: use 'sea'",
    ),
    (f'{STONE}\n[[layers]]\nwhere = "1"', "line 5: material of layer 2: this key is missing"),
    (
        '[[layers]]\nmatrial = "stone"',
        "line 2: matrial of layer 1: this key is unknown; did you mean 'material'?",
    ),
    (f"{STONE}size = 256", "line 3: size of layer 1: this key is unknown; it belongs above the first table"),
    ('[layers]\nmaterial = "stone"', "line 2: layers: each of these starts with [[layers]]"),
    (STONE * 65, "line 130: layer 65: the file has 65 layers, and the limit is 64"),
    (HUT * 65, "line 130: structure 65: the file has 65 structures, and the limit is 64"),
    ("#" * (256 * 1024 + 1), "more than the limit of 256 kB"),
    ("\nsize = 1000", "line 2: size: it must be a power of two from 256 to 1,048,576, not 1000"),
    ("size = 128", "power of two from 256"),
    ("size = 2097152", "power of two from 256"),
    ('base = "landscape"\nsize = 256', "line 2: size: with a base the size is 4096"),
    ('base = "moon"', "line 1: base: Input should be 'landscape', 'classic' or 'heightmap'"),
    ("[landscape]\ntrees = 0", 'line 2: landscape: these settings need base = "landscape"'),
    ('base = "landscape"\n[landscape]\ntrees = 7', "line 3: landscape.trees: Input should be less than"),
    ('base = "heightmap"', "line 1: base: it needs a table [heightmap]"),
    ('[[structures]]\nmodel = "hat.npz"', "line 2: model of structure 1: there is no file 'hat.npz' in"),
    ('[[structures]]\nmodel = "hat.npz"', "did you mean 'hut.npz'?"),
    ('[[structures]]\nmodel = "/outside.png"', "is outside the terrain file's folder"),
    ('[[structures]]\nmodel = "a\\u0000.vox"', "line 2: model of structure 1: "),
    ('[[structures]]\nmodel = "hill.png"', "hill.png: a model is a .vox file or an .npz clip"),
    ('[[structures]]\nmodel = "empty.vox"', "line 2: model of structure 1: empty.vox: "),
    ('[[structures]]\nmodel = "long.npz"', "long.npz: it measures 257×1×1, and the limit is 256 a side"),
    ('[[structures]]\nmodel = "sandy.npz"', "'sand' moves"),
    (
        f"{HUT}spacing = 1",
        "line 3: spacing of structure 1: with a model 9 cells wide, 81 structures could overlap",
    ),
    (f"{HUT}chance = 50", "line 3: chance of structure 1: Input should be less than or equal to 1"),
    (f'{HUT}on = ["sea"]', "line 3: on of structure 1: 'sea' is not solid"),
    (f'{HUT}where = "y > hi"', "line 3: where of structure 1, column 5: unknown name 'hi'"),
    (GOLD.replace("40", "3"), "line 2: palette entry 1: id 3 is the stock material 'stone'; 26 is free"),
    (GOLD + GOLD.replace("gold", "tin"), "line 6: palette entry 2: the palette has two entries with id 40"),
    (GOLD.replace("#e8c547", "gold"), 'line 4: color of palette entry 1: a colour is written "#rrggbb"'),
    (f'{GOLD}texture = "gold.png"', "palette entry 1: there is no file 'gold.png'"),
    (
        GOLD.replace("40", "3").replace("gold", "stone") + "solid = false",
        "keeps how it blocks, hides and moves",
    ),
    (
        f"{STONE}where = y < 0",
        "line 3: this is no TOML: Invalid value (a formula, a name or a colour goes in straight quotes)",
    ),
    (f"{STONE}where = “y < 0”", "straight quotes"),
    ('a = """', "line 1: this is no TOML"),
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("terrain") / "mine"
    folder.mkdir()
    for path in (folder / "hill.png", folder.parent / "outside.png"):
        Image.new("L", (2, 2)).save(path)
    (folder / "link.png").symlink_to(folder.parent / "outside.png")
    (folder / "empty.vox").touch()
    for name, shape, material in (("hut", (9, 9, 2), 3), ("long", (257, 1, 1), 3), ("sandy", (1, 1, 1), 7)):
        (folder / f"{name}.npz").write_bytes(encode_clip(Clip.of(np.full(shape, cube(material)), Palette())))
    return folder


@pytest.mark.parametrize(("text", "message"), MISTAKES, ids=[message[:60] for _, message in MISTAKES])
def test_a_mistake_is_named_with_its_file_line_and_place(folder, text, message):
    with pytest.raises(Problem) as raised:
        read_terrain(path := terrain_file(folder, text))
    assert str(raised.value).startswith(str(path))
    assert message in str(raised.value)


def test_a_file_at_every_limit_is_taken(folder):
    text = where("x" + " + 1" * 2000) + STONE * 63 + HUT * 64
    assert len(read_terrain(terrain_file(folder, text.ljust(256 * 1024))).recipe.layers) == 64


def test_init_points_at_a_mistake_and_makes_no_world(tmp_path):
    done = chunkserve("init", "--terrain", terrain_file(tmp_path, where("y < 3 * hight")).name, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr == (
        "chunkserve: terrain.toml, line 3: where of layer 1, column 9: unknown name 'hight'\n"
        "    y < 3 * hight\n"
        "            ^\n"
    )
    assert [path.name for path in tmp_path.iterdir()] == ["terrain.toml"]


def test_line_ends_and_byte_order_marks_change_nothing(tmp_path):
    text = f'# Höhe\n[values]\na = """\n1 +\n2"""\n{where("y < a")}'
    forms = [text.replace("\n", end).encode() for end in ("\n", "\r\n", "\r")]
    digests = set()
    for content in (*forms, codecs.BOM_UTF8 + forms[1], text.encode("utf-16")):
        (tmp_path / "a.toml").write_bytes(content)
        digests.add(read_terrain(tmp_path / "a.toml").digest)
    assert len(digests) == 1
    (tmp_path / "a.toml").write_bytes(text.encode("latin-1"))
    with pytest.raises(Problem, match="line 1: it is not UTF-8"):
        read_terrain(tmp_path / "a.toml")


@pytest.mark.parametrize("preset", PRESETS)
def test_a_copy_of_a_preset_works_on_its_own(tmp_path, preset):
    copy_preset(preset, tmp_path / "mine.toml")
    assert read_terrain(tmp_path / "mine.toml").documents == read_terrain(find_terrain(preset)).documents


def test_an_unknown_name_lists_the_presets():
    with pytest.raises(Problem, match="no terrain file island, and the presets are flat, void, islands"):
        find_terrain("island")


def test_the_presets_models_are_those_that_the_script_builds():
    built = {name: Clip.of(cells, PALETTE) for name, cells in models().items()}
    assert built.keys() == {path.stem for path in PRESET_FOLDER.glob("*.npz")}
    for name, clip in built.items():
        with (PRESET_FOLDER / f"{name}.npz").open("rb") as file:
            kept = read_clip(file)
        assert np.array_equal(kept.cells, clip.cells)
        assert [entry.name for entry in kept.materials] == [entry.name for entry in clip.materials]
