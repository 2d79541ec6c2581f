"""A chunk that comes to equal the generator's stops being edited."""

from pathlib import Path

import numpy as np
import pytest

from chunkserve.simulation.simulator import Simulator
from tests.support.editing import fill, set_cell
from tests.support.opened import open_library, opened_by


def edited_count(world):
    return opened_by(world).read(lambda snapshot: len(snapshot.edits))


def turned_cube(world):
    """The place and the bytes of a generated cube of ground whose rotation is not 0."""
    cells = world.read((0, -16, 0), (15, 47, 15))
    x, y, z = np.argwhere((cells[..., 1] > 0) & (cells[..., 2] > 0) & (cells[..., 2] == cells[..., 3]))[0]
    return (x, y - 16, z), cells[x, y, z].tolist()


@pytest.mark.parametrize("generator", ["classic", "landscape"])
@pytest.mark.slow
def test_ground_that_is_dug_and_put_back_by_name_is_not_edited(store_location, generator):
    with open_library(store_location, generator=generator) as world:
        at, cell = turned_cube(world)
        for put_back in (
            lambda: world.edit([set_cell(at, cell[2])]),
            lambda: world.edit([fill(at, at, cell[2])]),
            lambda: world.write(at, [[[cell[2]]]]),
            lambda: world.edit([{"op": "reset", "min": at, "max": at}]),
        ):
            world.edit([set_cell(at, "air")])
            with open_library(store_location) as other:  # whose close writes the chunk's file
                assert edited_count(other) == 1
            assert put_back()["changed"] == 1
            assert (edited_count(world), world.read(at, at).ravel().tolist()) == (0, cell)
    with open_library(store_location) as world:
        assert edited_count(world) == 0
    if "://" not in store_location:
        assert not list(Path(store_location).glob("*/*/*.bytes.lz4"))


def test_a_cell_object_is_kept_exactly_even_if_only_its_rotation_or_tag_differs(tmp_path):
    with open_library(tmp_path, generator="classic") as world:
        at, (_, rotation, side, _) = turned_cube(world)
        for cell in ([1, 0, side, side], [7, rotation, side, side]):
            world.edit([set_cell(at, dict(zip(("type", "rotation", "side_a", "side_b"), cell, strict=True)))])
            assert (edited_count(world), world.read(at, at).ravel().tolist()) == (1, cell)


@pytest.mark.parametrize("generator", ["classic", "landscape"])
@pytest.mark.slow
def test_a_grain_leaves_only_the_chunk_edited_in_which_it_comes_to_rest(tmp_path, generator):
    with open_library(tmp_path, generator=generator) as world:
        world.edit([set_cell((3, 700, 3), "sand")])
        simulator = Simulator(opened_by(world))
        while not simulator.is_idle:
            simulator.tick()
        assert np.count_nonzero(world.read((-30, -60, -30), (30, 120, 30))[..., 2] == 7) == 1
        assert edited_count(world) == 1
