"""A clone with a new terrain, against a plain three-way merge of the cells."""

import os
import random
from pathlib import Path

import numpy as np
import pytest
from starlette.testclient import TestClient

import chunkserve
from chunkserve_storage.chunk_files import encode

# Across the wrap of a world of 256 cells, and of any other.
LOW, HIGH = np.array([-40, -40, -24]), np.array([39, 39, 23])
TABLE = 'name = "table"\nboxes = [[0, 13, 0, 16, 16, 16]]'
SHELF = 'name = "shelf"\nboxes = [[0, 7, 0, 16, 9, 8]]'


def entry(material_id, name):
    return f'[[palette]]\nid = {material_id}\nname = "{name}"\ncolor = "#{material_id:06x}"\n'


def layer(material, where, more=""):
    return f'[[layers]]\nmaterial = "{material}"\nwhere = "{where}"\n{more}\n'


def random_terrain(choose):
    """The same names have other ids in each."""
    names = choose.sample(["marble", "ore", "basalt"], 2)
    first_shape, second_shape = choose.sample([TABLE, SHELF], 2)
    top = f"{choose.randint(-3, 3)} + {choose.choice([0, 5])} * noise(x, z, size=32)"
    return "".join(
        [
            f"size = 256\n[[shapes]]\nid = 64\n{first_shape}\n[[shapes]]\nid = 65\n{second_shape}\n",
            *map(entry, choose.sample(range(100, 103), 2), names),
            layer(names[0], f"y < {top}"),
            layer(names[1], f"y < -8 and noise(x, y, z, size=8, seed={choose.randrange(9)}) > 0.3"),
            layer("planks", f"y == 30 and x == {choose.randrange(9)}", 'shape = "table"'),
        ]
    )


def random_op(choose, materials):
    low = [choose.randint(a + 9, b - 14) for a, b in zip(LOW.tolist(), HIGH.tolist(), strict=True)]
    if choose.random() < 0.3:
        return {
            "op": "set",
            "at": low,
            "cell": {"material": "planks", "shape": choose.choice(["table", "shelf"])},
        }
    high = [each + choose.randint(0, 5) for each in low]
    return {"op": "fill", "min": low, "max": high, "cell": choose.choice(["air", "brick", *materials])}


def by_name(world, low=LOW, high=HIGH):
    """Each cell as one number that is the same in any world for the same shape, rotation and materials."""
    cells = world.read(low, high).astype(np.int64)
    materials, shapes = np.zeros((2, 256), np.int64)
    for table, entries in ((materials, world.palette), (shapes, world.shapes)):
        for each in entries:
            table[each["id"]] = NUMBERS.setdefault(each["name"], len(NUMBERS) + 1)
    kind = np.where(cells[..., 1] >= 128, shapes[cells[..., 0]], cells[..., 0])
    return kind << 48 | cells[..., 1] << 32 | materials[cells[..., 2]] << 16 | materials[cells[..., 3]]


NUMBERS = {}


def create(location, text, path, seed=3):
    path.write_text(text)
    return chunkserve.open(location, create=True, terrain=path, seed=seed)


@pytest.mark.parametrize("seed", range(40 if os.environ.get("LONG_TESTS") else 3))
def test_clone_is_a_three_way_merge_and_its_old_history_rolls_back(seed, tmp_path):
    choose, new_file = random.Random(seed), tmp_path / "new.toml"
    with create(tmp_path / "plain", random_terrain(choose), new_file) as plain:
        new = by_name(plain)
    with create(tmp_path / "source", random_terrain(choose), tmp_path / "old.toml") as source:
        old = by_name(source)
        own = [each["name"] for each in source.palette if each["id"] >= 100]
        for _ in range(8):
            source.edit([random_op(choose, own)], author="ada")
        # In a chunk that no edit reaches, and on the terrain's own cell.
        source.edit([{"op": "data", "at": [-31, -31, 20], "data": {"mark": seed}}])
        built, history = by_name(source), source.history()
        is_kept = built != old
        is_kept[tuple([-31, -31, 20] - LOW)] = True

        is_shifted = (old & 0xFFFFFFFF == 0) != (new & 0xFFFFFFFF == 0)
        at_risk = {
            tuple((cell + LOW) // 16 * 16)
            for cell in np.argwhere(is_kept)
            if is_shifted[tuple(slice(max(each - 8, 0), each + 9) for each in cell)].any()
        }
        foreseen = source.clone(tmp_path / "clone", terrain=new_file, dry_run=True)
        assert {tuple(box["min"]) for box in foreseen["boxes_at_risk"]} == at_risk
        if at_risk:
            with pytest.raises(chunkserve.Conflict, match=f"in {len(at_risk)} chunk"):
                source.clone(tmp_path / "clone", terrain=new_file)
        assert not (tmp_path / "clone").exists()
        assert source.clone(tmp_path / "clone", terrain=new_file, force=bool(at_risk)) == foreseen
        assert (by_name(source) == built).all()

    with chunkserve.open(tmp_path / "clone", terrain=new_file) as clone:
        merged = np.where(is_kept, built, new)
        assert (by_name(clone) == merged).all()
        assert [cell["data"] for cell in clone.data(LOW, HIGH)] == [{"mark": seed}]
        assert clone.history() == history
        assert clone.rollback(author="ada")["changed"]
        is_kept[tuple([-31, -31, 20] - LOW)] = False
        assert (by_name(clone) == old)[is_kept].all()


FLAT = layer("stone", "y < 0")
WITH_ORE = entry(100, "ore") + FLAT + layer("ore", "y == -5")
BRICK = {"op": "set", "at": [0, 0, 0], "cell": "brick"}


@pytest.mark.parametrize(("x", "count"), [(-9, 0), (-8, 1), (8, 1), (9, 0)])
def test_ground_that_changes_is_a_risk_up_to_eight_cells_away(x, count, tmp_path):
    (file := tmp_path / "new.toml").write_text(FLAT + layer("stone", f"x == {x} and y == 8 and z == -8"))
    with create(tmp_path / "source", FLAT, tmp_path / "old.toml") as source:
        source.edit([BRICK])
        assert source.clone(tmp_path / "clone", terrain=file, dry_run=True)["chunks_at_risk"] == count


def test_a_new_material_keeps_off_an_id_that_cells_use_with_no_entry(tmp_path):
    (file := tmp_path / "new.toml").write_text(WITH_ORE)
    with create(tmp_path / "source", "size = 512\n" + FLAT, tmp_path / "old.toml") as source:
        source.edit([BRICK])
    # A file that is copied in has no entry in history.
    cells = np.tile(np.array([1, 0, 100, 100], np.uint8), 4096).tobytes()
    (tmp_path / "source/edited/000/000-009-000.bytes.lz4").write_bytes(encode(cells))
    with chunkserve.open(tmp_path / "source") as source:
        assert source.clone(tmp_path / "clone", terrain=file)["added_materials"] == ["ore"]
    with chunkserve.open(tmp_path / "clone") as clone:
        names = {each["id"]: each["name"] for each in clone.palette}
        assert clone.read((0, 150, 0), (0, 150, 0))[0, 0, 0, 2] == 100 and 100 not in names
        assert names[clone.read((0, -5, 0), (0, -5, 0))[0, 0, 0, 2]] == "ore"
        assert names[clone.read((512, 0, 0), (512, 0, 0))[0, 0, 0, 2]] == "brick"


@pytest.mark.slow
def test_etags_differ_where_the_new_terrain_does(tmp_path):
    (file := tmp_path / "new.toml").write_text(WITH_ORE)
    with create(tmp_path / "source", FLAT, tmp_path / "old.toml") as source:
        source.edit([{"op": "fill", "min": [2, -9, 2], "max": [4, -1, 4], "cell": "air"}])
        source.clone(tmp_path / "clone", terrain=file)
    paths = ["/v1/world", "/v1/chunks/0/-1/0.bytes", "/v1/chunks/5/-1/0.bytes", "/v1/meshes/0/0/-1/0.quads"]
    answers = []
    for name in ("source", "clone"):
        with TestClient(chunkserve.create_app(tmp_path / name, tick_rate=0)) as client:
            answers.append([client.get(path).raise_for_status() for path in paths])
    for old, new in zip(*answers, strict=True):
        assert old.content != new.content
        assert old.headers.get("etag", 0) != new.headers.get("etag", 1)


@pytest.mark.slow
def test_landscape_takes_other_settings_and_then_a_file_and_keeps_its_owners_comments(tmp_path):
    low, high = (-60, -20, -60), (60, 90, 60)
    with chunkserve.open(tmp_path / "first", create=True, seed=5) as first:
        first.edit([{"op": "set", "at": [0, 900, 0], "cell": "lamp"}])
    config = tmp_path / "first/world.toml"
    config.write_text("# Ours.\n" + config.read_text())
    with chunkserve.open(tmp_path / "first") as first:
        first.clone(tmp_path / "second", set={"slopes": False})
        with pytest.raises(chunkserve.Problem, match="caves_ is unknown"):
            first.clone(tmp_path / "never", set={"caves_": 1})
        cells = first.read(low, high)
        assert (cells[..., 2] != cells[..., 3]).any()
    with chunkserve.open(tmp_path / "second") as second:
        cells = second.read(low, high)
        assert (cells[..., 2] == cells[..., 3]).all()
        second.clone(tmp_path / "third", terrain="villages")
    with (
        chunkserve.open(tmp_path / "third") as third,
        chunkserve.open(tmp_path / "plain", create=True, seed=5, terrain="villages") as plain,
    ):
        assert (by_name(third, low, high) == by_name(plain, low, high)).all()
        assert third.read((0, 900, 0), (0, 900, 0)).any(where=[False, False, True, True])
    assert Path(tmp_path / "third/world.toml").read_text().startswith("# Ours.")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"terrain": "size = 512\n" + FLAT}, "keeps its source's, 4096"),
        ({"set": {"trees": 0}}, "settings are in its terrain file"),
        ({"terrain": FLAT, "set": {"trees": 0}}, "takes no --set"),
    ],
)
def test_a_terrain_that_cannot_be_had_is_named_and_makes_nothing(options, cause, tmp_path):
    if "terrain" in options:
        (file := tmp_path / "new.toml").write_text(options["terrain"])
        options = options | {"terrain": file}
    source = create(tmp_path / "source", FLAT, tmp_path / "old.toml")
    with source, pytest.raises(chunkserve.Problem, match=cause):
        source.clone(tmp_path / "clone", **options)
    assert not (tmp_path / "clone").exists()
