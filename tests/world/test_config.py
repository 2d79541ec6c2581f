import codecs
import re

import numpy as np
import orjson
import pytest

from chunkserve.errors import Problem
from chunkserve.voxels.palette import Material, Palette
from chunkserve.world.config.editing import with_materials
from chunkserve.world.config.schema import WorldOptions, load_config, parse_config
from chunkserve.world.config.terrain_documents import HEIGHTMAP, fingerprint, load_generator, new_documents
from chunkserve_storage.formats import CONFIG, FORMAT, upgraded

LEVELS = np.array([[0, 1, 2], [3, 4, 65_535]], np.uint16)
DOCUMENTS = new_documents(WorldOptions(7, "heightmap", {"high": 90}, LEVELS))
TEXT = DOCUMENTS[CONFIG].decode()
INLINE = TEXT[: TEXT.index("[[palette]]")].replace(
    "[heightmap]", 'palette = [\n  {id = 1, name = "grass", color = "#74b04a"}, # lawn\n]\n[heightmap]'
)
TEAL = [Material(id=id, name=f"teal{id}", color="#008080") for id in (200, 201)]

SAVED_FORMS = {
    "as written": TEXT,
    "CRLF": TEXT.replace("\n", "\r\n"),
    "byte order mark": "\ufeff" + TEXT,
    "Notepad": "\ufeff" + TEXT.replace("\n", "\r\n").rstrip(),
    "comments": TEXT.replace("\nid =", "\n# für später\nid =").replace('"grass"', '"grass" # lawn') + "# end",
    "upper-case colours": re.sub("#[0-9a-f]{6}", lambda color: color[0].upper(), TEXT),
    "settings last": re.sub(r"(\[heightmap\].*?)(\[\[palette.*)", r"\2\n\1", TEXT, flags=re.DOTALL),
}


def load(document):
    return load_config({**DOCUMENTS, CONFIG: document}.get)


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_world_toml_loads_the_same_however_it_is_saved(form):
    assert load(SAVED_FORMS[form].encode()) == load(TEXT.encode())


def test_lone_carriage_returns_end_lines_too():
    document = upgraded(TEXT.replace(f"format = {FORMAT}", "format = 1").replace("\n", "\r").encode())
    assert load(document) == load(TEXT.encode())
    assert load(with_materials(document, TEAL)).palette[-2:] == TEAL


def test_a_name_is_found_by_how_it_looks_and_an_exact_one_comes_first():
    names = ["ros\xe9\xa0marble", "cafe\u0301", "m\xb2", "m2"]
    palette = Palette(Material(id=id, name=name, color="#008080") for id, name in enumerate(names, 1))
    assert [palette.id_of(name) for name in ("Ros\xe9 marble", "caf\xe9", "m\xb2", "m2")] == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("seed =", "sead =", "sead is unknown"),
        ("snow_line", "snowline", "heightmap.snowline is unknown"),
        ('color = "#86603f"', 'colour = "#86603f"', "palette[id=2].colour is unknown"),
        ("id = 2\n", "", "palette[name='dirt'].id is missing"),
        ('"#86603f"', '"86603f"', "palette[id=2].color: a colour is written \"#rrggbb\", not '86603f'"),
        ('"#86603f"', "#86603f", "in straight quotes)\n    color = #86603f"),
        ("seed = 7", "seed =\xa07", "line 4: this is no TOML: Invalid value\n    seed =\\xa07"),
        ("seed = 7", "seed = " + "[" * 5000, "nested too deeply"),
        ('"powder"', '"powdery"', "palette[id=7].motion"),
        ("id = 2\n", "id = 2\ndata.a = [nan]\n", "palette[id=2].data: JSON has no nan"),
        ("id = 2\n", f"id = 2\ndata.a = {2**64}\n", "palette[id=2].data: a whole number has more than 64"),
        ("id = 2\n", f"id = 2\ndata{'.a' * 33} = 1\n", "palette[id=2].data: it is nested more than 32 deep"),
        ("seed = 7", "seed = 8", "created with seed = 7"),
        ("high = 90", "high = 91", "created with heightmap.high = 90"),
        ("format = 3", "format = 4", "upgrade"),
    ],
)
def test_a_mistake_in_world_toml_is_named(old, new, cause):
    with pytest.raises(Problem, match=re.escape(cause)):
        load(TEXT.replace(old, new).encode())


def test_data_at_its_limits_can_be_sent():
    document = TEXT.replace("id = 2\n", f"id = 2\ndata{'.a' * 31} = [{2**64 - 1}, 09:30:00]\n")
    sent = orjson.dumps(load(document.encode()).palette[1].model_dump())
    assert b'{"a":[18446744073709551615,"09:30:00"]}' in sent


@pytest.mark.parametrize(("encoding", "line"), [("utf-16", 1), ("cp1252", 2)])
def test_another_encoding_is_named(encoding, line):
    with pytest.raises(Problem, match=f"line {line}: it is not UTF-8"):
        load(f"\n# für später\n{TEXT}".encode(encoding))


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_adding_materials_keeps_every_byte_that_the_user_wrote(form):
    before = SAVED_FORMS[form].encode()
    after = with_materials(before, TEAL)
    assert after.startswith(before)
    assert after.count(codecs.BOM_UTF8) == before.count(codecs.BOM_UTF8)
    assert after.count(b"\r\n") == (after.count(b"\n") if b"\r" in before else 0)
    assert load(after).palette == load(before).palette + TEAL


def test_materials_can_be_added_to_an_inline_palette():
    after = with_materials(INLINE.encode(), TEAL)
    assert b"# lawn" in after
    assert parse_config(after).palette[1:] == TEAL


def test_another_image_gives_another_fingerprint():
    other = new_documents(WorldOptions(7, "heightmap", {"high": 90}, LEVELS[::-1]))
    config = load(TEXT.encode())
    assert fingerprint(config, other.get) != fingerprint(config, DOCUMENTS.get)


@pytest.mark.parametrize(("content", "cause"), [(None, "has no"), (DOCUMENTS[HEIGHTMAP][:-9], "is damaged")])
def test_a_lost_or_damaged_heightmap_is_named(content, cause):
    with pytest.raises(Problem, match=cause):
        load_generator(load(TEXT.encode()), {**DOCUMENTS, HEIGHTMAP: content}.get)


def test_the_heightmap_generator_needs_an_image():
    with pytest.raises(Problem, match="init --heightmap"):
        new_documents(WorldOptions(generator="heightmap"))
