"""Nothing that moves gets from a player's box into the neighbour's cellar."""

import itertools
import time
from contextlib import closing

import numpy as np
import pytest

from chunkserve.voxels.stock import Stock
from chunkserve.world.world import open_world
from tests.support.daemons import eventually
from tests.support.editing import bearer, edit, fill, post_edits, set_cell
from tests.support.scenes import places

_plot_numbers = itertools.count()
MOVING = ["sand", "water", "sea"]


class Plot:
    """Stone astride the wrap. The box is its top from x = 0 on, and the cellar lies under its edge.

    A tank in the box stands over a plug, and under the plug a shaft leads to the cellar.
    """

    def __init__(self, server, world):
        self.server, self.world, self.y = server, world, 700 + 80 * next(_plot_numbers)
        self.plug = self.at(1, 13)
        edit(
            server,
            fill(self.at(-12, 0), self.at(24, 24, 4), "stone"),
            fill(self.at(-12, 0, -4), self.at(24, 24, -1), "stone"),
            fill(self.at(-8, 2, -2), self.at(3, 5, 2), "air"),
            fill(self.at(1, 6), self.at(1, 12), "air"),
        )

    def at(self, x, y, z=0):
        return [x, self.y + y, z]

    def fill_tank(self, material):
        edit(self.server, fill(self.at(1, 14), self.at(8, 16), material))

    def play(self, *ops, **claims):
        box = {"min": self.at(4096, 10, -4), "max": self.at(4096 + 24, 30, 4)}
        token = {"role": "player", "sub": "ada", "exp": time.time() + 600, "box": box, "rate": 1000} | claims
        return post_edits(self.server, *ops, headers=bearer(self.server, token))

    def count(self, material, low, high):
        return len(places(self.world, (np.array(low), np.array(high)), Stock[material.upper()]))

    def count_in_cellar(self, material):
        return self.count(material, self.at(-8, 2, -2), self.at(3, 5, 2))


@pytest.fixture
def plot(server):
    with closing(open_world(server.location)) as world:
        yield Plot(server, world)


@pytest.mark.parametrize("material", MOVING)
@pytest.mark.slow
def test_a_player_can_neither_pour_into_the_cellar_nor_pull_the_plug_over_it(plot, material):
    assert plot.play(set_cell(plot.at(1, 11), material)).status_code == 403
    plot.fill_tank(material)
    refusal = plot.play(set_cell(plot.plug, "air"))
    assert (refusal.status_code, refusal.json()["material"]) == (403, material)
    assert "leave this token's box" in refusal.json()["detail"]
    assert plot.count_in_cellar(material) == 0
    assert plot.play(set_cell(plot.plug, "air"), materials=[material]).status_code == 200
    eventually(lambda: plot.count_in_cellar(material))


@pytest.mark.parametrize("material", MOVING)
def test_a_player_may_let_it_run_within_the_box_but_not_open_the_last_wall(plot, material):
    plot.fill_tank(material)
    pit = plot.at(3, 11), plot.at(3, 13)
    assert plot.play(fill(*pit, "air")).status_code == 200
    assert plot.play(set_cell(plot.at(2, 11), "air"), set_cell(plot.at(2, 10), "air")).status_code == 403
    eventually(lambda: plot.count(material, *pit) == 3)
    assert plot.count_in_cellar(material) == 0


def test_a_drain_far_from_a_puddle_is_refused_too(plot):
    edit(plot.server, fill(plot.at(1, 14), plot.at(14, 14), "air"), set_cell(plot.at(14, 14), "water"))
    assert plot.play(set_cell(plot.plug, "air")).status_code == 403


def test_a_wedge_holds_the_sea_by_its_closed_face_only(plot):
    plot.fill_tank("sea")
    wedge = {"type": 1, "rotation": 5, "side_a": Stock.STONE, "side_b": 0}
    assert plot.play(set_cell(plot.plug, wedge)).status_code == 200
    upright = wedge | {"rotation": 0}
    assert plot.play(set_cell(plot.plug, upright)).status_code == 403


def test_a_player_whose_box_is_the_whole_world_digs_anywhere(plot):
    plot.fill_tank("water")
    everywhere = {"min": [0, -2048, 0], "max": [4095, 2047, 4095]}
    assert plot.play(fill(plot.at(9, 14), plot.at(24, 14), "air"), box=everywhere).status_code == 200
