"""The diff alone, on far more walks and cuts than a server could be put through."""

import os
import random

import numpy as np
import pytest

from chunkserve.lod.boxes import PADDED, placed_boxes
from chunkserve.lod.regions import Region
from chunkserve.lod.view import ViewOptions, plan_view, view_box
from chunkserve.stream.held_rows import COLUMNS, ETAG
from chunkserve.stream.holdings import Holdings
from tests.support.stream_client import check_no_gap, check_no_overlap

STEPS = 600 if os.environ.get("LONG_TESTS") else 25


NOTHING = np.empty((0, COLUMNS), np.int64)


def ids(regions):
    return [Region(*row).id for row in regions.tolist()]


@pytest.mark.parametrize(
    "options",
    [
        ViewOptions(radius=0, near=0),
        ViewOptions(radius=5, near=2),
        ViewOptions(radius=30, near=1, detail=4),
        ViewOptions(radius=6, anchor="player"),
    ],
    ids=str,
)
@pytest.mark.parametrize("start", [(0, 0, 0), (2**27, 124, -(2**27))], ids=["origin", "far-and-high"])
def test_updates_cut_short_at_random_leave_no_gap_or_overlap(options, start):
    chance = random.Random(1)
    chunk, holdings, client = start, Holdings(start, options, NOTHING), set()
    for step in range(STEPS):
        stride = chance.choice([1, 1, 3, 12, 600])
        chunk = tuple(at + chance.randint(-1, 1) * stride for at in (chunk[0], start[1], chunk[2]))
        view = plan_view(chunk, options)
        holdings = holdings.moved(chunk)
        boxes = placed_boxes(view, PADDED)[:, [0, 2, 3, 5]]
        low, high = view_box(chunk, options)
        assert (boxes[:, :2] >= low[::2]).all() and (boxes[:, 2:] <= high[::2]).all()
        finish = step == STEPS - 1 or chance.random() < 0.4
        for _ in range(len(view) + 1 if finish else chance.randrange(4)):
            batch = holdings.next_rows(only_urgent=holdings.urgent and chance.random() < 0.5).cut(
                chance.choice([1, 40, 256])
            )
            put = ids(view[batch.rows][holdings.held[batch.rows, ETAG] != 1])
            removed = ids(holdings.deliver(batch, np.ones_like(batch.rows)))
            assert client >= set(removed) and not client & set(put)
            client = client - set(removed) | set(put)
            check_no_overlap(put, client)
            check_no_gap(removed, put, chunk, options.radius)
            if not holdings.pending:
                break
        assert not finish or client == set(ids(view))


@pytest.mark.parametrize(
    "options",
    [ViewOptions(radius=4), ViewOptions(radius=7, detail=4), ViewOptions(radius=4, anchor="player")],
    ids=str,
)
def test_a_shared_first_view_or_step_is_the_one_that_the_player_would_have_got_alone(options):
    chance = random.Random(2)
    for _ in range(1500):
        x, z = (chance.randint(-1, 1) + 9 * chance.randint(-99, 99) for _ in range(2))
        y = chance.choice([-128, -119, -110, -2, 7, 106, 115, 124]) + chance.randint(0, 1)
        holdings, alone = Holdings.of_newcomer((x, y, z), options), Holdings((x, y, z), options, NOTHING)
        assert np.array_equal(holdings.held, alone.held)
        assert np.array_equal(holdings.next_rows().rows, alone.next_rows().rows)
        while holdings.pending:
            batch = holdings.next_rows()
            holdings.deliver(batch, batch.rows % 3)
        chunk = x + 1, y + chance.randint(-1, 1), z
        shared, alone = holdings.moved(chunk), Holdings(chunk, options, holdings.held)
        assert np.array_equal(shared.view, plan_view(chunk, options))
        assert np.array_equal(shared.held, alone.held)
        assert shared.next_rows().swaps == alone.next_rows().swaps
