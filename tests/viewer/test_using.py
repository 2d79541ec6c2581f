"""Building, sharing a place, and what the viewer says when something is wrong."""

import re
from contextlib import closing
from pathlib import Path

import pytest
from starlette.applications import Starlette
from starlette.routing import Mount

from chunkserve import create_app
from tests.support.daemons import eventually
from tests.support.editing import edit, fill, read_cell
from tests.support.host import Site, hosted
from tests.support.server import chunkserve
from tests.support.stream_client import token_for
from tests.support.vox_files import model, palette, vox_file

ROOMY = (480, 420)
MIDDLE = (240, 210)
QUICK = "radius=1&quality=low"


def test_click_digs_and_a_second_page_sees_it(open_tab, meadow):
    x = 10**9 + 300
    edit(
        meadow,
        fill((x - 3, 40, 297), (x + 3, 40, 303), "brick"),
        fill((x - 3, 39, 297), (x + 3, 39, 303), "snow"),
    )
    digger = open_tab(f"{meadow.url}/?{QUICK}#{x + 0.5},45,300.5,0,-90", size=ROOMY)
    watcher = open_tab(f"{meadow.url}/?{QUICK}#{x % 4096 + 0.5},45,300.5,0,-90", size=ROOMY)
    digger.await_state()
    watcher.await_state()

    def sees_brick():
        red, _, blue = watcher.pixels()[MIDDLE[::-1]]
        return red > blue + 40

    assert sees_brick()
    digger.page.mouse.click(*MIDDLE)  # does nothing without a token
    digger.sign_in(token_for(meadow))
    digger.page.mouse.click(*MIDDLE)
    eventually(lambda: not sees_brick())
    assert [read_cell(meadow, (x, y, 300))["side_a"] for y in (40, 39)] == [0, 10]


@pytest.mark.slow
def test_right_click_places_the_chosen_cube_or_wedge(open_tab, meadow):
    edit(meadow, fill((600, 40, 600), (600, 40, 600), "brick"))
    tab = open_tab(f"{meadow.url}/?{QUICK}#600.5,40.3,606,0,0", size=ROOMY)
    tab.await_state()
    tab.sign_in(token_for(meadow))

    def click_for_revision(button):
        revision = int(tab.page.inner_text("#revision"))
        tab.page.mouse.click(*MIDDLE, button=button)
        tab.expect("#revision").to_have_text(str(revision + 1))

    tab.page.get_by_label("glass").click()
    click_for_revision("right")
    assert read_cell(meadow, (600, 40, 601)).items() >= {"side_a": 6, "side_b": 6}.items()

    for key in ["3", "q", *"r" * 9]:
        tab.page.keyboard.press(key)
    click_for_revision("right")
    assert read_cell(meadow, (600, 40, 602)) == {"type": 1, "rotation": 16, "side_a": 3, "side_b": 0}
    click_for_revision("left")
    assert read_cell(meadow, (600, 40, 602))["side_a"] == 0


@pytest.mark.slow
def test_url_follows_the_camera_and_leads_back_to_it(open_tab, meadow):
    tab = open_tab(f"{meadow.url}/?{QUICK}#-70.5,20,33,10,-20", size=ROOMY)
    tab.await_state()
    tab.sign_in(token_for(meadow))
    revision = meadow.get("/v1/world").json()["revision"]
    tab.page.mouse.move(*MIDDLE)
    tab.page.mouse.down()
    tab.page.mouse.move(MIDDLE[0] + 100, MIDDLE[1] + 200)
    tab.page.mouse.up()
    tab.page.wait_for_url(f"{meadow.url}/?{QUICK}#-70.5,20,33,24,-48")
    tab.page.reload()
    tab.expect("#position").to_have_text("-71, 20, 33")
    assert meadow.get("/v1/world").json()["revision"] == revision, "a drag is no click"


@pytest.mark.slow
def test_bad_options_give_way_to_defaults_and_the_address_matches_the_view(open_tab, meadow):
    tab = open_tab(f"{meadow.url}/?near=9&{QUICK}#0,20,0,370,-200")
    tab.expect("#message").to_contain_text("in place of near=9: it must be less than or equal to 4.")
    tab.page.wait_for_url(f"{meadow.url}/?{QUICK}#0,20,0,10,-90")
    tab.await_state()

    tab.page.goto(f"{meadow.url}/?time=6pm&{QUICK}#9,20,0")
    tab.expect("#message").to_contain_text("in place of time=6pm")
    tab.page.evaluate("location.hash = 'nowhere'")
    tab.page.wait_for_url(f"{meadow.url}/?{QUICK}#9,20,0,0,0")
    tab.page.click("#time-name")
    tab.page.keyboard.press("p")
    x, y, z = meadow.get("/v1/world").json()["spawn"]["cell"]
    tab.expect("#position").to_have_text(f"{x}, {y + 26}, {z}")


@pytest.mark.slow
def test_private_world_asks_for_a_token_survives_a_restart_and_keeps_names_as_text(start_server, open_tab):
    server = start_server("--private", "--generator", "classic")
    tab = open_tab(f"{server.url}/?{QUICK}#0,9,0,0,-90", size=ROOMY)
    tab.expect("#message").to_contain_text("chunkserve token")
    tab.sign_in(token_for(server))
    tab.await_state()

    server.stop()
    tab.expect("#message").to_contain_text("Trying again")
    name = "<script>document.title='x'</script><img src=x>"
    settings = Path(server.location) / "world.toml"
    settings.write_text(re.sub(r'name = "grass"', f'name = "{name}"', settings.read_text()))
    start_server("--private", "--port", server.port)
    tab.await_state()

    tab.expect("#material").to_have_text(name)
    assert tab.page.locator("body script, body img").count() == 0
    assert tab.page.title() == "chunkserve" and tab.page.is_hidden("#message")
    assert all(re.search("401|ERR_CONNECTION|WebSocket", error) for error in tab.errors)
    tab.errors.clear()


@pytest.mark.slow
def test_open_page_shows_an_import_in_its_own_colours(open_tab, meadow, tmp_path):
    tab = open_tab(f"{meadow.url}/?{QUICK}#0.5,24,700.5,0,-90", size=ROOMY)
    tab.await_state()
    revision = int(tab.page.inner_text("#revision"))
    (tmp_path / "cyan.vox").write_bytes(vox_file(model((1, 1, 1), [(0, 0, 0, 1)]), palette("#00c0ff")))
    assert chunkserve("import", tmp_path / "cyan.vox", "--at", "0,20,700", *meadow.place).returncode == 0
    tab.expect("#revision").to_have_text(str(revision + 1))
    red, green, blue = tab.pixels()[MIDDLE[::-1]]
    assert red + 50 < green < blue


@pytest.mark.slow
def test_viewer_draws_and_digs_under_a_prefix(open_tab, tmp_path):
    with (
        closing(create_app(tmp_path, generator="classic")) as arena,
        hosted(Starlette(routes=[Mount("/worlds/arena", arena)])) as url,
        closing(Site(f"{url}/worlds/arena", tmp_path)) as site,
    ):
        edit(site, fill((-3, 40, -3), (3, 40, 3), "brick"))
        tab = open_tab(f"{site.url}?{QUICK}#0.5,45,0.5,0,-90", size=ROOMY)
        tab.await_state()
        red, _, blue = tab.pixels()[MIDDLE[::-1]]
        assert red > blue + 40
        assert tab.page.title().startswith("arena")
        tab.sign_in(token_for(site))
        tab.page.mouse.click(*MIDDLE)
        eventually(lambda: read_cell(site, (0, 40, 0))["side_a"] == 0)
        tab.page.close()
