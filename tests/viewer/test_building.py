"""Digging and placing. The tests share one page, and each builds on a floor of its own in the sky."""

import itertools
from contextlib import closing

import numpy as np
import pytest

from chunkserve.voxels.cell import MATRICES, NORMALS
from chunkserve.voxels.stock import Stock
from tests.support.browser import Tab
from tests.support.daemons import eventually
from tests.support.editing import edit, fill, read_cell, set_cell
from tests.support.stream_client import token_for

MIDDLE = (240, 180)
RAMP = {"type": 1, "rotation": 4, "side_a": Stock.STONE, "side_b": 0}  # it rises towards +x
_FLOORS = itertools.count(1200, 64)


@pytest.fixture(scope="module")
def shared_tab(browser, meadow):
    tab = Tab(browser, f"{meadow.url}/?radius=1&quality=low", size=(480, 360))
    with closing(tab.page.context):
        tab.sign_in(token_for(meadow))
        yield tab


@pytest.fixture
def tab(shared_tab):
    shared_tab.page.get_by_label("brick").click()
    shared_tab.page.select_option("#shape", "cube")
    yield shared_tab
    shared_tab.page.unroute_all(behavior="ignoreErrors")
    errors, shared_tab.errors = shared_tab.errors, []
    assert [error for error in errors if "net::ERR_FAILED" not in error] == []


@pytest.fixture
def spot(meadow, tab):
    """The cell over the middle of a new floor, which the camera looks down on."""
    x = next(_FLOORS)
    edit(meadow, fill((x - 4, 99, -4), (x + 4, 99, 4), "snow"))
    tab.jump(x + 0.5, 104, 0.5, 0, -90)
    return x, 100, 0


def show(tab, server, *ops):
    tab.expect("#revision").to_have_text(str(edit(server, *ops)["revision"]))


def click_and_await_change(tab, button):
    revision = tab.page.text_content("#revision")
    tab.page.mouse.click(*MIDDLE, button=button)
    tab.expect("#revision").not_to_have_text(revision)


def sides(server, at):
    cell = read_cell(server, at)
    return cell["side_a"], cell["side_b"]


@pytest.mark.slow
def test_the_tools_say_how_to_build_and_mark_what_falls(tab):
    tab.expect("#tools").to_contain_text("Click to dig, right click to place", use_inner_text=True)
    badge = "(swatch) => getComputedStyle(swatch, '::after').content"
    labels = ["sand (falls)", "smoke (rises)", "brick"]
    assert [tab.page.get_by_label(label).evaluate(badge) for label in labels] == ['"↓"', '"↑"', "none"]


@pytest.mark.parametrize("shape", ["cube", "wedge"])
@pytest.mark.parametrize("aim", ["on", "beside"])
@pytest.mark.slow
def test_placing_on_or_beside_a_wedge_fills_its_open_half(tab, meadow, spot, aim, shape):
    x, y, z = spot
    show(tab, meadow, set_cell(spot, RAMP), set_cell((x, y, z - 1), "snow"))
    # From the side, the cube behind shows through the open half.
    tab.jump(*((x + 0.5, y + 4, z + 0.5, 0, -90) if aim == "on" else (x + 0.25, y + 0.75, z + 4, 0, 0)))
    if shape == "wedge":
        tab.page.keyboard.press("r")
    click_and_await_change(tab, "right")
    assert read_cell(meadow, spot) == RAMP | {"side_b": Stock.BRICK}


def test_the_cell_to_place_in_is_outlined(tab, meadow, spot):
    x, y, z = spot
    show(tab, meadow, fill((x - 4, y - 1, z - 4), (x + 4, y - 1, z + 4), "brick"))
    tab.page.mouse.move(*MIDDLE)
    white = tab.pixels()[110:250, 170:310].min(axis=2) == 255
    columns = np.flatnonzero(white.any(axis=0))
    # The top of that cell is three cells from the eye, and the view is 60 degrees high.
    assert np.ptp(columns) == pytest.approx(180 / np.tan(np.pi / 6) / 3, abs=3)
    # The cell to dig shares its top edges with that one, and they are dark.
    dark = tab.pixels()[MIDDLE[1], 170:310].max(axis=1) < 30
    assert np.ptp(np.flatnonzero(dark)) == pytest.approx(180 / np.tan(np.pi / 6) / 4, abs=3)


def test_a_click_removes_placed_water_and_leaves_the_ground(tab, meadow, spot):
    x, y, z = spot
    show(tab, meadow, fill((x - 1, y, z - 1), (x + 1, y, z + 1), "stone"), set_cell(spot, "water"))
    click_and_await_change(tab, "left")
    assert (sides(meadow, spot), sides(meadow, (x, y - 1, z))) == ((0, 0), (Stock.SNOW, Stock.SNOW))


def test_of_two_who_place_in_one_cell_the_second_is_told(tab, meadow, spot):
    def overtake(route):
        edit(meadow, set_cell(spot, "planks"))
        route.continue_()

    tab.page.route("**/v1/edits", overtake)
    tab.page.mouse.click(*MIDDLE, button="right")
    tab.expect("#message").to_contain_text("that cell is taken")
    assert sides(meadow, spot) == (Stock.PLANKS, Stock.PLANKS)


@pytest.mark.parametrize("fault", [pytest.param("it stalls", marks=pytest.mark.slow), "its answer is lost"])
def test_an_edit_in_trouble_is_shown_and_retried_and_later_clicks_follow(tab, meadow, spot, fault):
    x, y, z = spot
    held = []
    tab.page.route("**/v1/edits", lambda route: held.append(route))
    tab.page.mouse.click(*MIDDLE, button="right")
    tab.page.mouse.click(MIDDLE[0] + 160, MIDDLE[1], button="right")
    tab.expect("#message").to_contain_text("Saving")
    if fault == "its answer is lost":
        assert held[0].fetch().ok
        held[0].abort()
    tab.expect("#message").to_contain_text("has not confirmed your edit. Trying again")

    eventually(lambda: tab.await_frames() or len(held) > 1)
    tab.page.unroute_all()
    eventually(lambda: tab.await_frames() or sides(meadow, (x + 2, y, z))[0] == Stock.BRICK)
    assert sides(meadow, spot)[0] == Stock.BRICK
    tab.await_frames()
    assert "Nothing" not in tab.page.text_content("#message")
    tab.expect("#message").to_be_hidden()


def test_stairs_rise_away_from_the_player_and_are_previewed_drawn_and_dug(tab, meadow, spot):
    x, y, z = spot
    tab.page.select_option("#shape", "stairs")
    tab.jump(x - 2.5, y + 3, z + 0.5, 90, -45)
    tab.page.mouse.move(*MIDDLE)

    def previewed_rows():
        return np.flatnonzero(tab.pixels()[100:230, MIDDLE[0]].min(axis=1) == 255).tolist()

    rising = previewed_rows()
    tab.page.keyboard.press("r")
    assert rising and previewed_rows() != rising
    tab.page.keyboard.press("Shift+r")
    click_and_await_change(tab, "right")
    # The high half is at −z, and three quarter turns take it to +x.
    assert read_cell(meadow, spot) == {"type": 3, "rotation": 128 + 3, "side_a": Stock.BRICK, "side_b": 0}

    tab.jump(x + 0.5, y + 0.5, z + 3, 0, 0)
    red, _, blue = np.moveaxis(tab.pixels()[np.ix_([150, 210], [210, 270])], 2, 0)
    assert (red > blue + 20).tolist() == [[False, True], [True, True]]
    tab.page.mouse.click(MIDDLE[0] + 30, MIDDLE[1] + 30)
    eventually(lambda: sides(meadow, spot) == (0, 0))


@pytest.mark.slow
def test_a_torch_stands_out_from_the_clicked_wall(tab, meadow, spot):
    x, y, z = spot
    show(tab, meadow, set_cell((x, y, z - 1), "snow"))
    tab.page.select_option("#shape", "torch")
    tab.jump(x + 0.5, y + 0.5, z + 3, 0, 0)
    click_and_await_change(tab, "right")
    assert (MATRICES[read_cell(meadow, spot)["rotation"] - 128] @ [0, 1, 0]).tolist() == [0, 0, 1]


@pytest.mark.slow
def test_leaving_with_an_edit_that_waits_is_warned_of(tab, spot):
    is_warned = "!dispatchEvent(new Event('beforeunload', {cancelable: true}))"
    assert not tab.page.evaluate(is_warned)
    held = []
    tab.page.route("**/v1/edits", lambda route: held.append(route))
    tab.page.mouse.click(*MIDDLE)
    assert tab.page.evaluate(is_warned)
    eventually(lambda: tab.await_frames() or held)
    held[0].continue_()
    eventually(lambda: not tab.page.evaluate(is_warned))


def test_a_click_that_reaches_nothing_says_so(tab, spot):
    tab.jump(*spot, 0, 90)
    tab.page.mouse.click(*MIDDLE)
    tab.expect("#message").to_contain_text("nothing within reach")


@pytest.mark.parametrize(("key", "code"), [("Z", "KeyZ"), ("я", "KeyZ"), ("z", "KeyY")])
@pytest.mark.slow
def test_undo_works_with_caps_lock_and_in_other_layouts(tab, meadow, spot, key, code):
    click_and_await_change(tab, "right")
    tab.page.dispatch_event("body", "keydown", {"key": key, "code": code, "ctrlKey": True})
    eventually(lambda: sides(meadow, spot) == (0, 0))


def test_a_cube_in_the_cameras_cell_is_refused(tab, meadow, spot):
    x, y, z = spot
    tab.jump(x + 0.5, y + 0.7, z + 0.5, 0, -90)
    tab.page.mouse.click(*MIDDLE, button="right")
    tab.expect("#message").to_contain_text("You are in that cell")
    assert sides(meadow, spot) == (0, 0)


def test_undo_takes_back_edits_newest_first_but_not_what_others_changed(tab, meadow, spot):
    x, y, z = spot
    click_and_await_change(tab, "right")
    click_and_await_change(tab, "right")
    tab.page.keyboard.press("Control+z")
    eventually(lambda: sides(meadow, (x, y + 1, z)) == (0, 0))
    assert sides(meadow, spot)[0] == Stock.BRICK

    edit(meadow, set_cell(spot, "planks"))
    tab.page.click("#undo")
    tab.expect("#message").to_contain_text("changed again")
    assert sides(meadow, spot)[0] == Stock.PLANKS


@pytest.mark.slow
def test_undo_takes_back_what_fell_or_says_what_stayed(tab, meadow, spot):
    x, y, z = spot
    column = [(x, y + rise, z) for rise in range(2)]
    show(
        tab,
        meadow,
        fill((x - 1, y, z - 1), (x + 1, y + 1, z + 1), "stone"),
        set_cell(column[1], "sand"),
        set_cell((x, y, z + 1), "air"),
        set_cell((x, y + 1, z + 1), "stone"),
    )
    tab.jump(x + 0.5, y + 0.5, z + 3, 0, 0)
    before = [sides(meadow, cell) for cell in column]
    tab.page.mouse.click(*MIDDLE)
    eventually(lambda: sides(meadow, column[1]) == (0, 0))
    tab.page.click("#undo")
    tab.expect("#message").to_contain_text("with what had fallen")
    assert [sides(meadow, cell) for cell in column] == before

    show(tab, meadow, set_cell((x, y + 3, z), "snow"))
    tab.page.mouse.click(*MIDDLE)
    eventually(lambda: sides(meadow, column[1]) == (0, 0))
    edit(meadow, set_cell(column[1], "planks"))
    tab.page.click("#undo")
    tab.expect("#message").to_contain_text("stayed, because of later changes")


@pytest.mark.slow
def test_r_gives_four_ramps_first_and_then_every_other_wedge(tab, meadow, spot):
    tab.page.reload()
    tab.await_state()
    cuts = []
    for _ in range(12):
        tab.page.keyboard.press("r")
        click_and_await_change(tab, "right")
        cuts.append(tuple(NORMALS[read_cell(meadow, spot)["rotation"]]))
        show(tab, meadow, set_cell(spot, "air"))
    assert [y for _, y, _ in cuts[:4]] == [-1] * 4
    assert set(cuts) == set(map(tuple, NORMALS))


@pytest.mark.parametrize(("pixels", "material"), [([2] * 15, "planks"), ([-100] * 3, "needles")])
def test_a_short_swipe_or_a_notch_is_one_material(tab, pixels, material):
    scroll = (
        "(view, pixels) => pixels.forEach((deltaY) => view.dispatchEvent(new WheelEvent('wheel', {deltaY})))"
    )
    tab.page.locator("#view").evaluate(scroll, pixels)
    assert tab.page.inner_text("#material") == material
