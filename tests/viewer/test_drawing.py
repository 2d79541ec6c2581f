"""What the viewer puts on screen."""

from contextlib import closing

import numpy as np
import pytest

from tests.support.browser import Tab
from tests.support.daemons import eventually
from tests.support.editing import edit, fill, set_cell

LATTICE_PERIOD_CELLS = 3 * 4096  # the wrap, and the lattice of level 1


@pytest.fixture(scope="module")
def shared_tab(browser, meadow):
    tab = Tab(browser, f"{meadow.url}/?radius=4&quality=low#4070,14,8,0,-90")
    with closing(tab.page.context):
        tab.await_state()
        tab.page.keyboard.press("h")
        yield tab


@pytest.fixture
def tab(shared_tab):
    yield shared_tab
    assert shared_tab.errors == []


def is_ground(pixels):
    """Grass or the soil on its sides, as against the blue of the sky."""
    return pixels[..., 1] > pixels[..., 2]


def view_from(open_tab, server, query, camera, **options):
    tab = open_tab(f"{server.url}/?{query}#{','.join(map(str, camera))}", **options)
    tab.await_state()
    tab.page.keyboard.press("h")
    return tab


def picture_from(tab, camera):
    tab.jump(*camera)
    return tab.pixels()


@pytest.mark.slow
def test_page_draws_ground_under_sky_and_loads_nothing_from_elsewhere(open_tab, shared_server):
    tab = open_tab(f"{shared_server.url}/?radius=4")
    tab.await_state()
    x, y, z = map(int, tab.page.inner_text("#position").split(","))
    regions = shared_server.get(f"/v1/lod/{x >> 4}/{y >> 4}/{z >> 4}", radius=4).json()["regions"]
    assert tab.page.inner_text("#regions") == str(len(regions))
    assert int(tab.page.inner_text("#draws")) > 0

    tab.page.keyboard.press("h")
    pixels = tab.pixels()
    assert (pixels[:20, :, 2] > 200).mean() > 0.7
    assert (pixels[-30:, :, 2] < 200).mean() > 0.7
    loaded = tab.page.evaluate("performance.getEntriesByType('resource').map((entry) => entry.name)")
    assert len(loaded) > 10 and all(url.startswith(shared_server.url) for url in loaded)


@pytest.mark.slow
def test_flying_across_the_wrap_shows_no_hole(tab):
    tab.jump(4070, 14, 8, 0, -90)
    tab.page.keyboard.down("d")

    def has_crossed():
        assert is_ground(tab.pixels()).all()
        return int(tab.page.text_content("#position").split(",")[0]) > 4125

    try:
        eventually(has_crossed, 120)
    finally:
        tab.page.keyboard.up("d")


@pytest.mark.slow
def test_a_billion_cells_away_the_picture_is_the_same_and_moves_as_smoothly(open_tab, meadow):
    tab = view_from(open_tab, meadow, "radius=3", (10**9, 9, -(10**9), 40, -35))
    far, far_nudged, near, near_nudged = (
        picture_from(tab, (x + nudge, 9, -x, 40, -35))
        for x in (10**9, 10**9 % LATTICE_PERIOD_CELLS)
        for nudge in (0, 0.05)
    )

    def changed_share(before, after):
        return (np.abs(before - after).max(axis=2) > 8).mean()

    assert is_ground(far[120:]).all()
    assert changed_share(far, far_nudged) > 0.01
    assert changed_share(far, near) < 0.001 and changed_share(far_nudged, near_nudged) < 0.001


@pytest.mark.slow
def test_merged_faces_leave_no_pinholes(open_tab, meadow):
    # A floor in the sky, with inlays that cut it into rectangles of every size.
    inlays = np.random.default_rng(3).integers(-60, 60, (700, 2)).tolist()
    edit(
        meadow,
        fill((-80, 500, -80), (80, 500, 80), "grass"),
        *(set_cell((x, 500, z), "moss") for x, z in inlays),
    )
    tab = view_from(open_tab, meadow, "radius=8&quality=low", (0.3, 512, 0.7, 0, -55), size=(640, 480))
    for yaw in (17, 103, 229):
        assert is_ground(picture_from(tab, (0.3, 512, 0.7, yaw, -55))).all()


def test_levels_and_borders_can_be_shown(tab):
    plain = picture_from(tab, (1000, 30, 1000, 0, -90))
    tab.page.keyboard.press("b")
    with_borders = tab.pixels()
    tab.page.keyboard.press("l")
    with_levels = tab.pixels()
    for key in "bl":
        tab.page.keyboard.press(key)
    assert (plain.max(axis=2) > 50).all() and 0.005 < (with_borders.max(axis=2) < 50).mean() < 0.2
    assert (with_levels[..., 0] > plain[..., 0] + 30).mean() > 0.7


@pytest.mark.slow
def test_coarse_levels_lie_where_the_fine_ones_do(open_tab, meadow):
    edit(meadow, fill((2000, 900, 2000), (2107, 917, 2107), "brick"))
    camera = (2054, 1150, 2054, 0, -90)
    outlines = []
    for detail in (24, 5, 4):  # levels 1, 2 and 3
        tab = view_from(open_tab, meadow, f"radius=24&detail={detail}&quality=low", camera)
        pixels = tab.pixels()
        tab.page.close()
        outlines.append(pixels[..., 0] > pixels[..., 2])
    assert 0.05 < outlines[0].mean() < 0.2
    assert all((outline != outlines[0]).mean() < 0.02 for outline in outlines[1:])


def test_files_outside_the_viewer_are_not_served(shared_server):
    assert shared_server.http.get("/viewer/%2e%2e/settings.py").status_code == 404
    assert shared_server.http.get("/viewer/%00").status_code == 404
