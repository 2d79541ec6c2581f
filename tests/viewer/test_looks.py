"""Textures, light, the time of day, and what the camera is in. The tests share one page."""

import re
from contextlib import closing

import numpy as np
import pytest

import chunkserve
from chunkserve.voxels.stock import Stock
from tests.support.browser import Tab
from tests.support.editing import edit, fill, set_cell
from tests.support.slopes import diagonal_slope
from tests.support.textures import pixels_of


@pytest.fixture(scope="module")
def shared_tab(browser, meadow):
    tab = Tab(browser, f"{meadow.url}/?radius=3&quality=low&utm_source=x")
    with closing(tab.page.context):
        tab.await_state()
        tab.page.keyboard.press("h")
        yield tab


@pytest.fixture
def tab(shared_tab):
    set_hour(shared_tab, 15)
    yield shared_tab
    assert shared_tab.errors == []


def set_hour(tab, hour):
    tab.page.locator("#time").evaluate("(slider, hour) => { slider.value = hour; slider.oninput() }", hour)


def picture(tab, server, camera, *ops):
    if ops:
        edit(server, *ops)
    tab.jump(*camera)
    return tab.pixels()


def room(x, y, wall="planks"):
    """Seven cells wide inside, with its floor's middle under (x, y, 0)."""
    return fill((x - 4, y - 1, -4), (x + 4, y + 4, 4), wall), fill((x - 3, y, -3), (x + 3, y + 3, 3), "air")


@pytest.mark.slow
def test_a_wall_shows_its_side_texture_upright(tab, meadow):
    # One cell fills the picture's height.
    camera = (-300.5, 200.5, 1 + 0.5 / np.tan(np.pi / 6), 0, 0)
    shown = picture(tab, meadow, camera, set_cell((-301, 200, 0), "grass"))[7::15, 47:280:15]
    world = meadow.get("/v1/world").json()
    layer = next(entry for entry in world["palette"] if entry["name"] == "grass")["layers"]["side"]
    texture = pixels_of(meadow.get(world["textures"]["url"]).content)[16 * layer : 16 * layer + 16]
    assert np.corrcoef(shown[..., 1].ravel(), texture[..., 1].ravel())[0, 1] > 0.97


def test_far_textures_do_not_shimmer_as_the_camera_moves(tab, meadow):
    edit(meadow, fill((-440, 200, -40), (-360, 260, -40), "brick"))
    before, after = (picture(tab, meadow, (-400 + nudge, 230, -9, 0, 0))[100:140] for nudge in (0, 0.03))
    assert (before[..., 0] > before[..., 2] + 20)[:, 130:190].all()
    assert np.abs(before - after)[:, 130:190].mean() < 2


def test_a_closed_room_is_dark_until_a_lamp_lights_it_warmly(tab, meadow):
    camera = (-499.5, 202, 2.5, 0, -20)
    dark = picture(tab, meadow, camera, *room(-500, 200, "snow"))
    revision = edit(meadow, set_cell((-500, 203, 0), "lamp"))["revision"]
    tab.expect("#revision").to_have_text(str(revision))
    lit = tab.pixels()
    assert 20 < dark.mean() < 90 and lit.mean() > dark.mean() + 50
    assert lit[..., 0].mean() > lit[..., 2].mean() + 20


def test_night_darkens_sky_and_ground_but_not_lamplight_and_the_url_keeps_the_hour(tab, meadow):
    ops = fill((-640, 199, -40), (-560, 199, 40), "snow"), set_cell((-615, 200, 0), "lamp")
    day = picture(tab, meadow, (-600, 203, 0.5, 90, 0), *ops)
    for _ in range(8):
        tab.page.keyboard.press("t")
    night = tab.pixels()
    by_the_lamp = picture(tab, meadow, (-613, 201.5, 0.5, 90, -90))
    assert night[:100].mean() < day[:100].mean() / 3 and night[180:].mean() < day[180:].mean() / 2
    assert by_the_lamp.mean() > night[180:].mean() + 60
    tab.page.wait_for_url("**time=23*")


def test_a_diagonal_slope_has_no_dark_teeth(tab, meadow):
    with chunkserve.open(meadow.location) as world:
        world.write((-800, 200, 0), diagonal_slope(Stock.GRASS, 48))
    set_hour(tab, 9)  # the sun is on the ramps, and only grazes their teeth
    pixels = picture(tab, meadow, (-770, 214, 30, 315, -50))[60:180, 80:240]
    assert (pixels[..., 1] > pixels[..., 0]).all(), "a tooth has the top's texture"
    assert np.percentile(pixels[..., 1], 1) > 0.83 * np.median(pixels[..., 1])


def test_water_is_shown_by_the_cameras_own_cell(tab, meadow):
    pool = fill((-1004, 204, -4), (-996, 210, 4), "snow"), fill((-1003, 205, -3), (-997, 210, 3), "water")
    lamp = set_cell((-1000, 203, 3), "lamp")
    dry = picture(tab, meadow, (-999.5, 202, 0.5, 0, 0), *room(-1000, 200, "snow"), *pool, lamp)
    wet = picture(tab, meadow, (-999.5, 207, 0.5, 0, 0))
    assert dry[..., 0].mean() > dry[..., 2].mean() and wet[..., 0].mean() + 30 < wet[..., 2].mean()


@pytest.mark.slow
def test_a_plant_is_seen_through_and_is_as_bright_from_either_side(tab, meadow):
    plant = set_cell((-1700, 200, 0), {"material": "lattice", "shape": "cross"})

    def show(*ops):
        tab.expect("#revision").to_have_text(str(edit(meadow, *ops)["revision"]))

    shown = []
    for z, yaw in ((1.5, 0), (-0.5, 180)):
        tab.jump(-1699.5, 201.3, z, yaw, -45)
        show(set_cell((-1700, 200, 0), "air"), fill((-1704, 199, -4), (-1696, 199, 4), "snow"))
        bare = tab.pixels()[90:150, 110:210]
        show(plant)
        pixels = tab.pixels()[90:150, 110:210]
        is_plant = abs(pixels - bare).max(axis=2) > 40
        assert 0.2 < is_plant.mean() < 0.95
        shown.append(pixels[is_plant].mean())
    assert shown[0] == pytest.approx(shown[1], rel=0.12)


@pytest.mark.slow
def test_a_sealed_flooded_cave_is_dark(tab, meadow):
    cave = (
        fill((-1504, 200, -24), (-1496, 206, 4), "stone"),
        fill((-1503, 201, -23), (-1497, 205, 3), "water"),
    )
    assert picture(tab, meadow, (-1499.5, 203, 2.5, 0, 0), *cave)[100:140, 140:180, 2].mean() < 45


@pytest.mark.parametrize(("material", "above"), [("brick", 0), ("water", 0), ("water", 0.1)])
@pytest.mark.slow
def test_a_surface_at_the_eye_is_not_cut_open(tab, meadow, material, above):
    x = -1600 - 32 * (material == "water")
    basin = fill((x - 4, 197, -4), (x + 4, 200, 4), "snow"), fill((x - 3, 198, -3), (x + 3, 200, 3), material)
    red, _, blue = picture(tab, meadow, (x, 201 + above, 0.5, 0, -30), *basin)[200:].mean(axis=(0, 1))
    assert red > blue + 40 if material == "brick" else blue > red + 40


def test_in_the_ground_there_is_no_sky_and_the_page_says_where_you_are(tab, meadow):
    pixels = picture(tab, meadow, (-1100, 200, 0, 0, 20), fill((-1103, 197, -3), (-1097, 203, 3), "stone"))
    tab.expect("#message").to_contain_text("You are inside stone")
    assert pixels[120:].max() < 70


def test_a_tunnel_can_be_flown_slowly_and_its_wall_is_not_cut_open(tab, meadow):
    tunnel = (
        fill((-1201, 199, -24), (-1199, 201, 1), "brick"),
        fill((-1200, 200, -23), (-1200, 200, 0), "air"),
    )
    pixels = picture(tab, meadow, (-1199.9, 200.5, 0.5, 0, 0), *tunnel)
    assert pixels[..., 2].max() < 110, "no sky shows"
    for _ in range(2):
        tab.page.keyboard.press("v")
    start_ms = tab.page.evaluate("performance.now()")
    tab.page.keyboard.down("w")
    tab.expect("#position").not_to_have_text("-1200, 200, 0")
    tab.page.keyboard.up("w")
    z, now_ms = tab.page.evaluate("[position.textContent.split(',')[2], performance.now()]")
    assert -int(z) - 1 < 1.5 * (now_ms - start_ms) / 1000
    tab.page.keyboard.press("v")


def test_a_typed_place_may_have_spaces(tab):
    tab.page.evaluate("location.hash = '#100.5, 60, 100.5'")
    tab.expect("#position").to_have_text("100, 60, 100")


def test_the_levels_colours_have_a_legend(tab, meadow):
    tab.jump(1000, 12, 1000, 0, -90)
    for key in "hl":
        tab.page.keyboard.press(key)
    assert len(tab.page.inner_text("#legend").splitlines()) == 4
    swatch = tab.page.locator("#legend li").first.bounding_box()
    red, green, _ = tab.pixels()[int(swatch["y"] + 10), int(swatch["x"] + 5)]
    for key in "lh":
        tab.page.keyboard.press(key)
    assert red > green + 80


@pytest.mark.slow
def test_a_small_world_with_no_textures_is_drawn_across_its_wrap(start_server, open_tab, tmp_path):
    terrain = tmp_path / "small.toml"
    terrain.write_text(
        'size = 256\n[[layers]]\nmaterial = "teal"\nwhere = "y < 0"\n'
        '[[palette]]\nid = 40\nname = "teal"\ncolor = "#10a0a0"\n'
    )
    chunkserve.open(tmp_path / "world", create=True, terrain=terrain).close()
    settings = tmp_path / "world" / "world.toml"
    settings.write_text(re.sub(r"(?m)^texture = .*\n", "", settings.read_text()))
    server = start_server()
    assert server.get("/v1/world").json()["textures"] is None
    tab = open_tab(f"{server.url}/?radius=2&quality=low#128,6,-128,0,-90")
    tab.await_state()
    tab.page.keyboard.press("h")
    pixels = tab.pixels()
    assert (pixels[..., 1] > pixels[..., 0] + 50).all()


def test_docs_list_the_routes_without_internet(browser, meadow):
    with browser.new_page() as page:
        page.route(lambda url: not url.startswith(meadow.url), lambda route: route.abort())
        page.goto(f"{meadow.url}/docs")
        assert "POST /v1/edits" in page.inner_text("body")
