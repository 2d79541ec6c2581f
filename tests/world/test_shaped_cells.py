"""Placing shapes, and keeping them in chunks, summaries, clips and history."""

import numpy as np
import pytest

from chunkserve import Conflict, Problem
from chunkserve.formats.clip import Clip
from chunkserve.voxels.cell import MATRICES
from chunkserve.voxels.coordinates import Grid
from chunkserve.voxels.shapes import StockShape
from chunkserve.voxels.stock import Stock
from chunkserve.voxels.volume import Detail
from chunkserve.world.config.accepting import Proposal
from chunkserve.world.edits.importing import import_clip
from tests.support.editing import fill, set_cell
from tests.support.opened import open_library, opened_by

AT = (3, 300, -2)
STAIRS = {"material": "planks", "shape": "stairs", "rotation": 2}
TABLE = '\n[[shapes]]\nid = 64\nname = "table"\nboxes = [[0, 13, 0, 16, 16, 16], [6, 0, 6, 10, 13, 10]]\n'
FLOWER = '\n[[palette]]\nid = 40\nname = "poppy"\ncolor = "#ff0000"\ngroup = "cutout"\nshape = "cross"\n'


def configure(world, more):
    opened = opened_by(world)
    original = opened.store.document("world.toml")
    opened.replace_config(Proposal(original + more.encode()))
    return original


@pytest.fixture
def world(tmp_path):
    with open_library(tmp_path / "world", generator="classic") as world:
        yield world


def cell_at(world, at=AT):
    return world.read(at, at).ravel().tolist()


def exact(*numbers):
    return dict(zip(("type", "rotation", "side_a", "side_b"), numbers, strict=True))


@pytest.mark.parametrize(
    ("given", "stored"),
    [
        (STAIRS, [3, 130, 23, 0]),
        ("poppy", [10, 128, 40, 0]),
        ({"material": 40, "shape": "Cube", "type": 7}, [7, 0, 40, 40]),
        ({"material": "stone", "shape": "wedge", "rotation": 4}, [1, 4, 3, 0]),
        ({"material": "stone", "shape": "table"}, [64, 128, 3, 0]),
        (exact(2, 128, "brick", "sea"), [2, 128, 22, 5]),
    ],
)
def test_each_way_to_give_a_cell_stores_its_four_bytes(world, given, stored):
    configure(world, TABLE + FLOWER)
    world.edit([set_cell(AT, given)])
    assert cell_at(world) == stored
    world.edit([set_cell(AT, "air", expect=given)])
    with pytest.raises(Conflict):
        world.edit([set_cell(AT, "air", expect=given)])


@pytest.mark.parametrize(
    ("numbers", "cause"),
    [
        ((19, 128, 3, 0), "shape 19"),
        ((2, 152, 3, 0), "151"),
        ((2, 24, 3, 0), "23"),
        ((2, 128, 0, 5), "shape of air"),
        ((2, 128, 6, 3), "'stone', which would hide"),
        ((2, 128, 6, 6), "its own material"),
    ],
)
def test_a_bad_cell_is_refused_with_its_cause_and_changes_nothing(world, numbers, cause):
    with pytest.raises(Problem, match=cause):
        world.edit([set_cell(AT, "brick"), set_cell(AT, exact(*numbers))])
    with pytest.raises(Problem, match=f"cell 1,0,0 .*{cause}"):
        world.write(AT, np.array([(1, 0, 3, 3), numbers]).reshape(2, 1, 1, 4))
    assert world.revision == 0


def test_a_shape_counts_as_one_cell_and_replace_keeps_its_form(world):
    assert world.edit([set_cell(AT, STAIRS)])["placed"] == {"planks": 1}
    answer = world.edit([fill(AT, AT, "brick") | {"replace": ["planks"]}])
    assert (answer["removed"], answer["placed"], cell_at(world)) == (
        {"planks": 1},
        {"brick": 1},
        [3, 130, 22, 0],
    )
    assert world.edit([fill(AT, AT, "stone") | {"replace": ["air"]}])["changed"] == 0
    assert world.edit([fill(AT, AT, "sea") | {"replace": ["air"]}])["placed"] == {}
    assert world.edit([fill(AT, AT, "air") | {"replace": ["brick"]}])["removed"] == {"brick": 1}
    assert cell_at(world) == [1, 0, Stock.SEA, Stock.SEA]


def test_a_turned_copy_turns_each_shape_with_the_box(world):
    world.write(AT, np.array([(StockShape.STAIRS, 128 + r, 3, 0) for r in range(24)]).reshape(1, 24, 1, 4))
    world.edit([{"op": "copy", "min": AT, "max": (3, 323, -2), "to": (9, 300, 9), "turn": 1}])
    turned = world.read((9, 300, 9), (9, 323, 9))[0, :, 0, 1] - 128
    assert np.array_equal(MATRICES[turned], MATRICES[1] @ MATRICES)


def test_summaries_give_back_every_shape(world):
    rng = np.random.default_rng(0)
    kinds = np.array(
        [(1, 0, 0, 0), (1, 4, 3, 0), (2, 128, 3, 0), (3, 128, 3, 0), (18, 151, 3, 5), (1, 0, 3, 3)]
    )
    world.write((-8, 296, -8), kinds[rng.integers(len(kinds), size=(24, 12, 24)).repeat(2, axis=1)])
    snapshot, grid = opened_by(world).snapshot(), Grid((-9, 295, -9), (26, 26, 26))
    drawn, stored = snapshot.sample(grid, Detail.DRAWN), snapshot.sample(grid)
    is_air = stored >> 16 == 0
    assert np.array_equal(drawn[~is_air], stored[~is_air]) and not (drawn[is_air] >> 16).any()


def test_a_shape_in_cells_or_in_history_cannot_be_dropped(world):
    original = configure(world, TABLE)
    for cell in ({"material": "stone", "shape": "table"}, "air"):
        world.edit([set_cell(AT, cell)])
        with pytest.raises(Problem, match=r"the shape 'table' .* is dropped"):
            opened_by(world).replace_config(Proposal(original))


def test_a_clip_brings_its_shapes_and_takes_a_free_id(world, tmp_path):
    configure(world, TABLE)
    world.edit([set_cell(AT, {"material": "stone", "shape": "table", "rotation": 5})])
    snapshot = opened_by(world).snapshot()
    clip = Clip.of(snapshot.sample(Grid(AT, (1, 1, 1))), snapshot.palette)
    with open_library(tmp_path / "other", generator="classic") as other:
        configure(other, TABLE.replace("table", "stool"))
        import_clip(opened_by(other), clip, AT, lambda _: None)
        assert (cell_at(other), other.shapes[-1]["name"]) == ([65, 133, 3, 0], "table")
        with pytest.raises(Problem, match="shape 66"):
            import_clip(opened_by(other), Clip(clip.cells + 2, None), AT, lambda _: None)
