"""The example game, played in Chromium. walking.test.mjs takes its character further."""

import os
import runpy
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import pytest

import chunkserve
from tests.support.daemons import eventually
from tests.support.editing import fill, set_cell
from tests.support.host import hosted
from tests.support.programs import ROOT, require_npm

SIZE = (240, 180)
long = pytest.mark.skipif(not os.environ.get("LONG_TESTS"), reason="a long test")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("game") / "game"
    shutil.copytree(ROOT / "examples/game", folder, ignore=shutil.ignore_patterns("node_modules", "world"))
    (folder / "node_modules").symlink_to(require_npm("three").parent)
    return folder


def create_game(folder, *world):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)  # as uvicorn does
        return runpy.run_path(folder / "server.py")["create_game"](*world)


@pytest.fixture(scope="module")
def world(folder):
    """Flat stone at y = 9, which the players spawn on."""
    with chunkserve.open(folder / "world", create=True, generator="classic") as world:
        world.edit([fill((-40, -4, -40), (40, 9, 40), "stone")])
    create_game(folder)  # which adds its items to the palette
    with chunkserve.open(folder / "world") as world:
        yield world


@pytest.fixture(scope="module")
def url(folder, world):
    with hosted(create_game(folder)) as url:
        # A page would log the 503s of a server that is still compiling.
        eventually(lambda: httpx.get(f"{url}/world/readyz", trust_env=False, timeout=120).is_success, 300)
        yield url


def join(open_tab, url, name, **context):
    return started(open_tab(f"{url}/?name={name}&radius=1", size=SIZE, **context))


def started(tab):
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
    assert [each for each in requests if not each.endswith("/v1/queries")] == []  # those are the pet's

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
    ada.page.wait_for_function(f"game.others.players.get('bo')?.feet.x === {x + 0.5}")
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


def stand(tab, feet, pitch):
    """Faces −z."""
    tab.page.evaluate(f"game.player.moveTo({list(feet)})")
    look(tab, pitch)
    tab.page.evaluate("game.terrain.settled()")


def act(tab, action, item=None):
    """Presses what the mouse's buttons would, and waits for the result."""
    if item:
        tab.page.locator("#bag button", has_text=item).dispatch_event("pointerdown")
    tab.page.evaluate(f"async () => {{ await game.hands.{action}(); await game.terrain.settled(); }}")


@long
@pytest.mark.slow
def test_two_players_share_a_chest_and_use_a_sign_a_door_and_tnt(open_tab, url, world):
    eve, flo = (join(open_tab, url, name) for name in ("eve", "flo"))
    stand(eve, (20.5, 10.1, 22.5), -0.65)
    act(eve, "use", "chest")
    act(eve, "use", "lamp")
    act(eve, "use")
    assert world.data((20, 10, 20), (20, 10, 20))[0]["data"] == {"items": {"lamp": 2}}
    stand(flo, (20.5, 10.1, 22.5), -0.65)
    act(flo, "take")
    eve.expect("#bag").to_contain_text("6\nlamp")
    flo.expect("#bag").to_contain_text("9\nlamp")

    stand(eve, (22.5, 10.1, 22.5), -0.65)
    act(eve, "use", "sign")
    eve.page.evaluate("void game.hands.use()")
    eve.page.fill("input", "<b>hi</b>")
    eve.page.keyboard.press("Enter")
    flo.page.wait_for_function("game.terrain.dataAt([22, 10, 20])?.text === '<b>hi</b>'")

    stand(eve, (24.5, 10.1, 22.5), -0.65)
    turns = []
    for _ in range(2):
        act(eve, "use", "door")
        turns.append(world.read((24, 10, 20), (24, 11, 20))[0, :, 0, 1].tolist())
    assert turns == [[130, 130], [131, 131]]
    stand(eve, (26.5, 10.1, 22.5), -0.65)
    act(eve, "use", "torch")
    assert world.read((26, 10, 20), (26, 10, 20))[0, 0, 0, 0] == 14

    stand(eve, (28.5, 10.1, 22.5), -0.65)
    act(eve, "use", "claim")
    assert "claim" not in eve.page.inner_text("#bag")
    stand(flo, (32.5, 10.1, 22.5), -0.65)
    act(flo, "take")
    flo.expect("#message").to_have_text("This is the claim of eve.")
    flo.errors.clear()
    stand(flo, (33.5, 10.1, 22.5), -0.65)
    act(flo, "use", "tnt")
    act(flo, "use")
    flo.expect("#message").to_contain_text("The blast spared")
    flo.expect("#bag").to_contain_text("7\ntnt")
    assert world.read((31, 9, 20), (34, 9, 20))[:, 0, 0, 2].tolist() == [3, 3, 0, 0]


@long
@pytest.mark.slow
def test_a_phone_asks_for_a_name_plays_by_touch_and_yields_to_a_second_tab(open_tab, url, world):
    # A wall with a way round, between the pet and where the player will stand.
    world.edit([fill((-13, 10, 17), (-8, 12, 17), "brick")])
    phone = open_tab(f"{url}/?radius=1", size=(320, 240), has_touch=True, is_mobile=True)
    phone.page.fill("input", "gil")
    phone.page.keyboard.press("Enter")
    started(phone).expect("#name").to_have_text("gil")
    stand(phone, (-10.5, 10.1, 15.5), -0.65)
    phone.page.evaluate("game.pet.moveTo([-10.5, 10.1, 19.5])")
    phone.page.wait_for_function("game.pet.feet[2] < 17 && game.pet.feet[1] < 10.5")

    phone.page.tap("#take")
    phone.expect("#bag").to_contain_text("1\nstone")
    phone.page.locator("#bag button", has_text="stone").tap()  # the eleventh
    phone.page.tap("#use")
    phone.expect("#bag").not_to_contain_text("stone")
    touch = phone.page.context.new_cdp_session(phone.page)
    for kind, y in ("touchStart", 110), ("touchMove", 50):
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": 40, "y": y}]})
    phone.page.wait_for_function("game.player.feet[2] < 14")
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    phone.page.reload()
    assert started(phone).page.evaluate("game.player.feet")[0] == pytest.approx(-10.5, abs=0.1)
    join(open_tab, url, "gil")
    phone.expect("#message").to_contain_text("another tab")


@pytest.mark.slow
def test_the_page_says_when_there_is_no_webgl(open_tab, url):
    tab = open_tab("about:blank")
    tab.page.add_init_script("HTMLCanvasElement.prototype.getContext = () => null")
    tab.page.goto(url)
    tab.expect("#message").to_contain_text("no WebGL")


def post_as(url, name, *ops, partial=False):
    token = httpx.post(f"{url}/token?name={name}", trust_env=False).json()
    headers = {"Authorization": f"Bearer {token}"}
    time.sleep(0.1)  # the token's rate
    return httpx.post(
        f"{url}/world/v1/edits",
        json={"ops": ops, "partial": partial},
        headers=headers,
        trust_env=False,
        timeout=120,
    )


def test_nothing_gets_into_a_bag_but_what_can_be_built_and_was_earned(url, world):
    chest, pool = (-20, 10, 30), (-25, 9, 30)
    world.edit([set_cell(pool, "sea")])
    assert post_as(url, "hu", set_cell(chest, "chest"), set_cell(pool, "planks")).is_success
    for op, refusal in [
        ({"op": "data", "at": chest, "data": {"items": {"lamp": 9}}}, "You have no lamp left."),
        (
            {"op": "data", "at": chest, "data": {"items": {"lamp": -1}}},
            "A chest holds whole numbers of items.",
        ),
        (fill((-20, 9, 20), (-18, 9, 20), "air"), "Only TNT changes that many cells."),
        (set_cell((0, 10, 35), "claim") | {"data": {"owner": "io"}}, "You can claim land only for yourself."),
    ]:
        assert post_as(url, "hu", op).json()["detail"] == refusal
    bag = httpx.get(f"{url}/inventory?name=hu", trust_env=False).json()
    assert (bag["chest"], bag["planks"], "sea" in bag) == (1, 63, False)


def test_tnt_spares_a_claim_and_gives_nothing(url, world):
    blast = {"op": "sphere", "center": (-5, 10, -20), "radius": 3, "cell": "air"}
    assert post_as(url, "kai", set_cell((-10, 10, -20), "claim") | {"data": {"owner": "kai"}}).is_success
    assert post_as(url, "lu", set_cell((-6, 10, -20), "tnt")).json()["detail"] == "This is the claim of kai."
    assert post_as(url, "lu", set_cell((-5, 10, -20), "tnt")).is_success
    assert post_as(url, "lu", blast, partial=True).json()["skipped"] > 0
    assert world.read((-7, 9, -20), (-4, 9, -20))[:, 0, 0, 2].tolist() == [3, 3, 0, 0]
    bag = httpx.get(f"{url}/inventory?name=lu", trust_env=False).json()
    assert (bag["tnt"], "stone" in bag) == (7, False)


@pytest.mark.slow
def test_players_edit_the_whole_of_a_wide_world_that_has_materials_of_its_own(folder, tmp_path):
    (tmp_path / "wide.toml").write_text(
        'size = 16384\n[[palette]]\nid = 255\nname = "ore"\ncolor = "#808080"\n'
    )
    chunkserve.open(tmp_path / "wide", create=True, terrain=tmp_path / "wide.toml").close()
    with hosted(create_game(folder, tmp_path / "wide")) as url:
        assert post_as(url, "jo", set_cell((6000, 900, -6000), "torch")).is_success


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
        assert "lamp" not in http.get(f"{url}/inventory?name=di").json()
