"""The view option `caves`, against the cover of every column."""

import asyncio

import numpy as np
import pytest

from chunkserve.lod.regions import Region
from chunkserve.lod.view import ViewOptions, plan_view
from chunkserve.meshes.deep import dropped_regions
from chunkserve.voxels.coordinates import Grid
from chunkserve.voxels.stock import Stock
from tests.support.building import fill
from tests.support.cell_points import covered
from tests.support.terrains import layer, read_table

HILLS = "y < 30 * noise(x, z, size=64)"
CAVES = {"layers": [layer("stone", f"{HILLS} and noise(x, y, z, size=16) < 0.35")]}
VIEW = ViewOptions(radius=7, near=2, caves=1)
LOW_Y, REACH = -200, 200


def dropped(snapshot, regions, player_chunk, view):
    return asyncio.run(dropped_regions(snapshot, regions, player_chunk, view))


def highest_cover(snapshot):
    """[x, z], from −REACH."""
    cells = snapshot.sample(Grid((-REACH, LOW_Y, -REACH), (2 * REACH, 300, 2 * REACH)))
    kinds = np.unique(cells[..., :-1][np.diff(cells) != 0])
    stops = np.isin(
        cells, kinds[covered(kinds[:, None].view(np.uint8), snapshot.palette.hides)[:, 2:4].any(1)]
    )
    return LOW_Y + 299 - stops[..., ::-1].argmax(axis=2) - 300 * ~stops.any(axis=2)


@pytest.mark.parametrize(("seed", "slopes"), [(0, False), (1, True)])
def test_exactly_the_far_regions_under_cover_are_dropped(new_world, tmp_path, seed, slopes):
    table, rng = CAVES | {"slopes": slopes}, np.random.default_rng(seed)
    world = new_world(seed=seed, file=read_table(tmp_path, table))
    for x, z, depth in rng.integers((-120, -120, 20), 120, (5, 3)).tolist():
        fill(world, (x, -depth, z), (1, 200, 1), rng.choice([0, Stock.GLASS]))
    cover = highest_cover(world.snapshot())
    # Views at other heights ask about the same footprints, between the heights that were read before.
    own_lattice = ViewOptions(radius=9, near=2, caves=1, anchor="player")
    for view, player in ((VIEW, (0, 2, 0)), (own_lattice, (0, 1, 0)), (own_lattice, (0, 2, 0))):
        regions, expected = plan_view(player, view), []
        for region in map(Region._make, regions.tolist()):
            (x, y, z), size = np.add(region.origin_cell, (REACH, 0, REACH)), 16 * 3**region.level
            is_deep = cover[x - 15 : x + size + 15, z - 15 : z + size + 15].min() > y + size - 1 + 15
            distance = np.abs(np.subtract(region[1:], player)).max() - region.level
            expected.append(is_deep and distance > view.caves)
        assert 10 < sum(expected) < len(expected) / 2
        assert dropped(world.snapshot(), regions, player, view).tolist() == expected


@pytest.mark.parametrize(
    ("light", "player_chunk", "drops"),
    [({}, (0, 2, 0), True), ({}, (0, -6, 0), False), ({"least_sky": 1}, (0, 2, 0), False)],
)
def test_nothing_is_dropped_from_under_the_ground_or_where_it_is_never_dark(
    new_world, tmp_path, light, player_chunk, drops
):
    snapshot = new_world(file=read_table(tmp_path, CAVES | {"light": light})).snapshot()
    for view in (VIEW, ViewOptions(radius=60, detail=4, caves=4)):
        assert dropped(snapshot, plan_view(player_chunk, view), player_chunk, view).any() == drops
