"""The viewer on a phone."""

import itertools

import pytest

from chunkserve.voxels.stock import Stock
from tests.support.daemons import eventually
from tests.support.editing import edit, fill, read_cell
from tests.support.stream_client import token_for

PANELS = ["#stats", "#switches", "#help", "#stick", "#lift", "#building"]


def check_layout(tab):
    """Every panel and control is on screen, and no panel covers another."""
    screen = tab.page.viewport_size
    boxes = {name: tab.page.locator(name).bounding_box() for name in PANELS}
    controls = tab.page.locator("#hud :is(button, a, input):visible:not(#palette *)").all()
    for box in [*boxes.values(), *(control.bounding_box() for control in controls)]:
        assert 0 <= box["x"] <= screen["width"] - box["width"]
        assert 0 <= box["y"] <= screen["height"] - box["height"]
    cut_off = "(all) => all.filter((each) => each.scrollWidth > each.clientWidth + 1).map(({id}) => id)"
    assert tab.page.locator("#stats, #switches, #tools, #material").evaluate_all(cut_off) == []
    for (name, a), (other, b) in itertools.permutations(boxes.items(), 2):
        overlaps = [
            a[at] < b[at] + b[size] and b[at] < a[at] + a[size]
            for at, size in (("x", "width"), ("y", "height"))
        ]
        assert not all(overlaps), (name, other)


@pytest.mark.slow
def test_a_phone_can_fly_look_dig_and_place_with_no_panel_over_another(open_tab, meadow):
    edit(meadow, fill((-904, 99, -4), (-896, 99, 4), "snow"))
    url = f"{meadow.url}/?radius=1&quality=low#-899.5,104,0.5,0,-90"
    tab = open_tab(url, size=(390, 664), has_touch=True, is_mobile=True)
    tab.await_state()
    check_layout(tab)
    tab.sign_in(token_for(meadow))
    tab.page.tap("#help summary")
    tab.expect("#help").to_contain_text("dig or place", use_inner_text=True)
    check_layout(tab)
    tab.page.tap("#help summary")

    tab.page.get_by_label("dirt").tap()
    tab.page.tap("#place")
    tab.page.touchscreen.tap(195, 332)
    eventually(lambda: read_cell(meadow, (-900, 100, 0))["side_a"] == Stock.DIRT)
    tab.page.tap("#dig")
    tab.page.touchscreen.tap(195 + 144, 332)
    eventually(lambda: read_cell(meadow, (-899, 99, 0))["side_a"] == 0)

    fingers = tab.page.context.new_cdp_session(tab.page)

    def touch(kind, *points):
        touches = [{"x": x, "y": y, "id": number} for number, (x, y) in enumerate(points)]
        fingers.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": touches})

    def point_of(name, across=0.5):
        box = tab.page.locator(name).bounding_box()
        return box["x"] + across * box["width"], box["y"] + box["height"] / 2

    def camera():
        return [float(part) for part in tab.page.evaluate("location.hash")[1:].split(",")]

    revision = meadow.get("/v1/world").json()["revision"]
    touch("Start", (195, 332), (230, 332))
    touch("Move", (195, 332), (290, 332))
    touch("End")
    touch("Start", point_of("#rise"))
    eventually(lambda: camera()[1] > 105)
    touch("End")
    # One thumb flies to the right while the other looks up.
    stick = point_of("#stick", 0.9)
    touch("Start", stick, (250, 330))
    touch("Move", stick, (250, 230))
    eventually(lambda: camera()[0] > -898 and camera()[4] == -60)
    touch("End")

    assert meadow.get("/v1/world").json()["revision"] == revision, "a pinch is no tap"

    for width, height in [(844, 390), (740, 360), (568, 320), (320, 568)]:
        tab.page.set_viewport_size({"width": width, "height": height})
        check_layout(tab)
