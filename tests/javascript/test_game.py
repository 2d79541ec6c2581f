"""The example game, played in Chromium. walking.test.mjs takes its character further."""

import runpy
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import pytest

import chunkserve
from tests.support.editing import fill, set_cell
from tests.support.host import hosted
from tests.support.programs import ROOT, require_npm

SIZE = (240, 180)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("game") / "game"
    shutil.copytree(ROOT / "examples/game", folder, ignore=shutil.ignore_patterns("node_modules", "world"))
    (folder / "node_modules").symlink_to(require_npm("three").parent)
    return folder


def create_game(folder):
    return runpy.run_path(folder / "server.py")["create_game"]()


@pytest.fixture(scope="module")
def world(folder):
    """Flat stone at y = 9, which the players spawn on."""
    with chunkserve.open(folder / "world", create=True, generator="classic") as world:
        world.edit([fill((-40, -4, -40), (40, 9, 40), "stone")])
        yield world


@pytest.fixture(scope="module")
def url(folder, world):
    with hosted(create_game(folder)) as url:
        yield url


def join(open_tab, url, name):
    tab = open_tab(f"{url}/?name={name}&radius=1", size=SIZE)
    tab.expect("#bag").to_contain_text("64\nplanks")
    tab.page.evaluate("async () => { globalThis.game = await import('./main.js'); }")
    tab.page.wait_for_function("game.player.isGrounded")
    return tab


def look(tab, pitch):
    tab.page.evaluate("(pitch) => game.camera.rotation.set(pitch, 0, 0)", pitch)
    tab.await_frames()


def click(tab, button):
    tab.page.mouse.down(button=button)
    tab.page.mouse.up(button=button)


@pytest.mark.slow
def test_a_player_walks_digs_and_builds_and_a_second_one_sees_it(open_tab, url, world):
    ada = join(open_tab, url, "ada")
    click(ada, "left")
    ada.expect("#help").to_be_hidden()
    requests, start = [], ada.page.evaluate("game.player.feet")
    ada.page.on("request", lambda request: requests.append(request.url))
    look(ada, 0)
    ada.page.keyboard.down("w")
    ada.page.wait_for_function(f"game.player.feet[2] < {start[2] - 2}")
    ada.page.keyboard.up("w")
    assert requests == []

    look(ada, -0.6)
    click(ada, "left")
    ada.expect("#bag").to_contain_text("1\nstone")
    ada.page.keyboard.press("2")
    look(ada, -0.35)
    click(ada, "right")
    ada.expect("#bag").to_contain_text("63\nbrick")
    dug, built = (entry["cells"][0] for entry in world.history(author="ada")["entries"])
    assert (dug["at"][1], dug["after"]["side_a"], built["at"][1]) == (9, 0, 10)

    bo = join(open_tab, url, "bo")
    x, y, z = built["at"]
    bo.page.evaluate(f"game.player.feet = {[x + 0.5, y + 0.1, z + 1.6]}")
    look(bo, -0.9)
    bo.page.add_style_tag(content="body > :not(canvas) { display: none !important }")

    def sees_brick():
        red, green, _ = bo.pixels()[80:100, 110:130].mean(axis=(0, 1))
        return red > 1.2 * green

    assert sees_brick()
    click(ada, "left")
    ada.expect("#bag").to_contain_text("64\nbrick")
    bo.page.wait_for_function(f"!game.terrain.materialAt({built['at']})")
    assert not sees_brick()


def test_the_backend_refuses_what_a_player_lacks_and_remembers_what_they_have(folder, url):
    with closing(httpx.Client(base_url=url, params={"name": "cy"}, trust_env=False, timeout=120)) as http:
        headers = {"Authorization": f"Bearer {http.post('/token').json()}"}

        def post(at, cell):
            time.sleep(0.1)  # the token's rate
            return httpx.post(
                f"{url}/world/v1/edits", json={"ops": [set_cell(at, cell)]}, headers=headers, trust_env=False
            )

        assert post((30, 10, 30), "stone").json()["detail"] == "You have no stone left."
        assert post((30, 9, 30), "air").is_success
        assert post((30, 9, 30), {"type": 1, "rotation": 4, "side_a": 3, "side_b": 0}).is_success
        assert post((31, 10, 30), "stone").status_code == 403
        held = http.get("/inventory").json()
        assert (held["stone"], held["brick"]) == (0.5, 64)
        assert http.get("/world/v1/world").status_code == 401
    with hosted(create_game(folder)) as restarted:
        assert httpx.get(f"{restarted}/inventory?name=cy", trust_env=False).json() == held


def test_a_player_with_one_item_places_one_of_ten_that_are_sent_at_once_to_two_workers(folder, url, world):
    world.edit([fill((-30, 10, -30), (-24, 10, -30), "lamp")], author="di")
    with (
        hosted(create_game(folder)) as other_url,
        closing(httpx.Client(trust_env=False, timeout=120)) as http,
        ThreadPoolExecutor(10) as pool,
    ):
        urls = [url, other_url]
        tokens = [http.post(f"{each}/token?name=di").json() for each in urls]
        assert [http.get(f"{each}/inventory?name=di").json()["lamp"] for each in urls] == [1, 1]

        def place(number):
            body = {"ops": [set_cell((number - 30, 10, -28), "lamp")]}
            headers = {"Authorization": f"Bearer {tokens[number % 2]}"}
            return http.post(f"{urls[number % 2]}/world/v1/edits", json=body, headers=headers).status_code

        assert sorted(pool.map(place, range(10))) == [200] + [403] * 9
        assert http.get(f"{url}/inventory?name=di").json()["lamp"] == 0
