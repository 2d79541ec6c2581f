"""Signing in and out, what a token forbids, and a server that does not answer."""

import re
import shutil
import signal
import time

import pytest

from tests.support.daemons import eventually
from tests.support.editing import bearer, edit, fill, read_cell, set_cell
from tests.support.server import Server, chunkserve
from tests.support.stream_client import token_for

MIDDLE = (240, 180)
VIEW = "?radius=1&quality=low#0.5,104,0.5,0,-90"


@pytest.fixture(scope="module")
def vault(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("vault") / "world", "--private", "--generator", "classic") as server:
        edit(server, fill((-8, 90, -8), (8, 99, 8), "snow"))
        yield server


@pytest.fixture
def open_refused_tab(open_tab):
    """Chromium logs each refusal as an error."""
    tabs = []

    def open_one(server):
        tabs.append(open_tab(f"{server.url}/{VIEW}", size=(480, 360)))
        return tabs[-1]

    yield open_one
    for tab in tabs:
        tab.page.close()
        tab.errors[:] = [error for error in tab.errors if not re.search("status of (401|403|429|503)", error)]


def player_token(server, seconds=3600, **claims):
    return token_for(server, {"role": "player", "sub": "ada", "exp": time.time() + seconds, **claims})


@pytest.mark.slow
def test_private_world_asks_in_plain_words_refuses_a_bad_token_and_locks_again(open_refused_tab, vault):
    tab = open_refused_tab(vault)
    tab.expect("#message").to_contain_text("This world is private")
    tab.page.fill("#token", "abc")
    tab.page.keyboard.press("Enter")
    tab.expect("#message").to_contain_text("That is not a token")
    assert tab.page.is_hidden("#tools")

    tab.sign_in(token_for(vault))
    tab.await_state()
    tab.page.click("#sign-out")
    tab.await_state("locked")
    tab.expect("#regions").to_have_text("0")
    tab.expect("#message").to_contain_text("This world is private")
    assert tab.page.evaluate("sessionStorage.length") == 0 and tab.page.is_visible("#sign-in")


@pytest.mark.slow
def test_a_replaced_token_outlives_the_old_one_and_its_own_end_is_explained(open_refused_tab, vault):
    tab = open_refused_tab(vault)
    tab.await_state("locked")
    old_end = time.time() + 5
    tab.sign_in(player_token(vault, 5))
    tab.page.click("#change-token")
    tab.sign_in(token_for(vault))
    tab.page.wait_for_timeout(1000 * max(old_end + 1 - time.time(), 0))
    revision = edit(vault, fill((5, 100, 5), (5, 100, 5), "brick"))["revision"]
    tab.expect("#revision").to_have_text(str(revision))
    assert tab.page.is_visible("#undo")

    tab.page.click("#change-token")
    tab.page.fill("#token", player_token(vault, 3))
    tab.page.keyboard.press("Enter")
    tab.expect("#message").to_contain_text("The token has expired")
    tab.page.mouse.dblclick(*MIDDLE)
    tab.await_frames()
    assert "The token has expired" in tab.page.inner_text("#message")


@pytest.mark.slow
def test_a_players_box_is_drawn_and_their_limits_are_explained(open_refused_tab, meadow):
    edit(meadow, fill((-8, 90, -8), (8, 99, 8), "snow"))
    tab = open_refused_tab(meadow)

    def orange_columns():
        red, green, blue = tab.pixels()[MIDDLE[1] - 20].T
        return ((red > 200) & (green < 160) & (blue < 70)).nonzero()[0]

    tab.sign_in(player_token(meadow))
    tab.await_state()
    assert not orange_columns().size and tab.page.is_hidden("#undo")
    assert tab.page.is_hidden("#palette") and "dig" not in tab.page.inner_text("#tools")
    tab.page.mouse.click(*MIDDLE)
    tab.expect("#message").to_have_text("Your token lets you look, but not build.")

    # One lap of the world away, and ending half a cell east of the camera.
    tab.page.click("#change-token")
    tab.sign_in(player_token(meadow, box={"min": [4076, 0, -20], "max": [4096, 200, 20]}, rate=0.5))
    assert [tab.page.get_by_label(name).count() for name in ("brick", "sand (falls)", "bedrock")] == [1, 0, 0]
    assert orange_columns().mean() == pytest.approx(MIDDLE[0] + 39, abs=4)
    tab.page.mouse.click(MIDDLE[0] + 100, MIDDLE[1])
    tab.expect("#message").to_contain_text("only inside the orange box, from 4076, 0, -20 to 4096, 200, 20")

    tab.page.mouse.click(*MIDDLE)
    tab.page.mouse.click(MIDDLE[0] - 80, MIDDLE[1])
    tab.expect("#message").to_contain_text("one edit every 2 s, so this one waits its turn")
    eventually(lambda: read_cell(meadow, (0, 99, 0))["side_a"] == 0)


@pytest.mark.slow
def test_data_is_shown_as_text_to_whoever_may_see_it_and_a_ban_and_a_removal_are_explained(
    open_refused_tab, tmp_path
):
    world, words = tmp_path / "signs", "<img src=x> Keep out"
    assert chunkserve("init", "--world", world, "--generator", "classic").returncode == 0
    settings = world / "world.toml"
    settings.write_text(settings.read_text().replace('name = "planks"', 'name = "planks"\npublic = ["text"]'))
    with Server(world) as server:
        edit(server, set_cell((0, 99, 0), "planks", data={"text": words, "code": [4, 2]}))
        tab = open_refused_tab(server)
        tab.await_state()
        tab.page.mouse.move(*MIDDLE)
        tab.expect("#cell-data").to_have_text(f"text: {words}")
        tab.sign_in(token_for(server))
        tab.expect("#cell-data").to_contain_text("code: [4,2]")
        assert tab.page.locator("body img").count() == 0

        tab.page.click("#change-token")
        tab.sign_in(player_token(server))
        tab.page.mouse.move(*MIDDLE)
        tab.expect("#cell-data").to_have_text(f"text: {words}")
        server.http.put("/v1/bans/ada", headers=bearer(server)).raise_for_status()
        tab.expect("#message").to_contain_text("You are banned")
        tab.await_state()
        shutil.rmtree(world)
        tab.expect("#message").to_have_text("This world has been removed from the server.")


@pytest.mark.slow
def test_a_stale_token_does_not_lock_a_public_world(open_refused_tab, meadow, vault):
    tab = open_refused_tab(meadow)
    tab.page.evaluate("(token) => sessionStorage.setItem('chunkserve-token /', token)", token_for(vault))
    tab.page.reload()
    tab.expect("#message").to_have_text("That token belongs to another world.")
    tab.await_state()
    assert tab.page.is_hidden("#tools")


@pytest.mark.slow
def test_a_frozen_server_shows_as_offline_until_it_thaws(open_refused_tab, vault):
    tab = open_refused_tab(vault)
    tab.sign_in(token_for(vault))
    tab.await_state()
    vault.process.send_signal(signal.SIGSTOP)
    try:
        tab.expect("#message").to_contain_text("Offline")
    finally:
        vault.process.send_signal(signal.SIGCONT)
    tab.await_state()


@pytest.mark.slow
def test_the_first_compile_is_given_as_the_reason_to_wait(start_server, open_refused_tab, tmp_path):
    server = start_server(env={"CHUNKSERVE_CACHE_DIR": str(tmp_path / "empty")}, wait=False)
    tab = open_refused_tab(server)
    tab.expect("#message").to_contain_text("The server is compiling")
