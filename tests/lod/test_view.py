import numpy as np
import pytest

from chunkserve.errors import Problem
from chunkserve.lod.view import ViewOptions, plan_view


def reach(regions):
    return (3 ** regions[:, :1] - 1) // 2


def distances(regions, player):
    return np.maximum(np.abs(regions[:, 1:] - player) - reach(regions), 0).max(axis=1)


@pytest.mark.parametrize(
    ("radius", "counts"), [(4, [27, 26]), (15, [27, 1330]), (127, [27, 3374, 3250, 1206])]
)
def test_views_at_the_origin_have_the_documented_counts(radius, counts):
    assert np.bincount(plan_view((0, 0, 0), ViewOptions(radius))[:, 0]).tolist() == counts


def cases():
    rng = np.random.default_rng(2)
    players = [
        (-1, -1, -1),
        (255, 0, 255),
        (256_000_000, 3, -256_000_000),
        (2**31, 127, -(2**31)),
        (5, -130, 14),
    ]
    for player in players + [tuple(row) for row in rng.integers(-140, 140, (25, 3)).tolist()]:
        radius, near, detail = rng.integers((0, 0, 4), (45, 5, 25)).tolist()
        yield player, ViewOptions(radius, near, detail)
        yield player, ViewOptions(min(radius, detail), near, detail, anchor="player")
    yield (13, 0, -14), ViewOptions(127, 4, 4)


@pytest.mark.parametrize(("player", "options"), list(cases()))
def test_a_view_has_no_gap_and_no_overlap(player, options):
    regions, half = plan_view(player, options), options.radius + 27
    covered = np.zeros((2 * half + 1,) * 3, np.uint8)
    for corner, level in zip(regions[:, 1:] - player + half - reach(regions), regions[:, 0], strict=True):
        covered[tuple(slice(low, low + 3**level) for low in corner)] += 1
    heights = np.arange(-options.radius, options.radius + 1) + player[1]
    assert covered.max(initial=0) <= 1
    assert covered[27:-27, 27:-27, 27:-27][:, (heights >= -128) & (heights <= 127)].all()

    distance = distances(regions, player)
    assert (np.diff(distance) >= 0).all()
    assert (distance <= options.radius).all()
    assert (distance > np.array([-1, options.near, options.detail, 3 * options.detail])[regions[:, 0]]).all()
    anchor = player if options.anchor_player else 0
    assert not ((regions[:, 1:] - anchor) % 3 ** regions[:, :1]).any()


def test_a_view_far_above_the_world_is_empty():
    assert len(plan_view((0, 2**31, 0), ViewOptions(127))) == 0


def test_anchoring_on_the_player_needs_a_small_radius():
    with pytest.raises(Problem, match=r"radius \(17\).*detail \(16\)"):
        ViewOptions(radius=17, anchor="player").check()
