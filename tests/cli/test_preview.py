import re
import subprocess
from pathlib import Path

import pytest
from PIL import Image

from tests.support.browser import Tab, chromium
from tests.support.daemons import eventually
from tests.support.editing import set_cell
from tests.support.server import COMMAND, PreviewServer, chunkserve, environment
from tests.support.stream_client import ModelClient

PLACE = (8, 8, 8)


def lawn(where, material="grass", head=""):
    return f"{head}\n[[layers]]\nmaterial = \"{material}\"\nwhere = '{where}'\n"


@pytest.fixture(scope="module")
def preview(tmp_path_factory):
    folder, scratch = tmp_path_factory.mktemp("preview"), tmp_path_factory.mktemp("scratch")
    with PreviewServer(
        folder / "new" / "mine.toml", "--from", "islands", env={"TMPDIR": str(scratch)}
    ) as server:
        yield server
        eventually(lambda: len(list(scratch.glob("chunkserve-preview-*/*"))) <= 2)
        assert server.stop() == 0
        assert not list(scratch.iterdir())
        assert "Traceback" not in server.log


def save(preview, text):
    Path(preview.location).write_text(text)


def ground_y(preview):
    query = {"kind": "ray", "origin": [0.5, 90, 0.5], "direction": [0, -1, 0], "max_distance": 200}
    (hit,) = preview.http.post("/v1/queries", json={"queries": [query]}).json()["results"]
    return hit and hit["cell"][1] + 1


def show(preview, text, y):
    save(preview, text)
    eventually(lambda: ground_y(preview) == y)


def next_whole_view(client):
    client.receive()
    client.settle()
    client.check_equals_fresh_view()
    return client.last


@pytest.mark.slow
def test_an_open_stream_gets_each_saved_terrain_and_keeps_the_last_good_one_through_a_mistake(preview):
    show(preview, lawn("y < 3"), 3)
    with ModelClient(preview, PLACE, radius=3, patches=True) as client:
        assert "mistake" not in next_whole_view(client)
        first = dict(client.records)

        save(preview, lawn("y < 40", "stone", "size = 256"))
        next_whole_view(client)
        assert (client.records != first, ground_y(preview)) == (True, 40)

        save(preview, lawn("y < nosie(x, z)"))
        mistake = next_whole_view(client)["mistake"]
        assert "mine.toml, line 4: where of layer 1, column 5: unknown function 'nosie'" in mistake
        assert mistake in preview.log
        assert ground_y(preview) == 40
        with ModelClient(preview, PLACE, radius=0) as later:
            assert later.receive()["mistake"] == mistake

        save(preview, lawn("y < 3"))
        assert "mistake" not in next_whole_view(client)
        assert client.records == first


def test_a_file_that_the_terrain_names_is_watched_even_while_it_is_missing(preview):
    save(preview, lawn('y < 51 * image("height.png", x, z) - 0.5'))
    eventually(lambda: "there is no file 'height.png'" in preview.log)
    for grey in (50, 100):
        Image.new("L", (4, 4), grey).save(Path(preview.location).with_name("height.png"))
        eventually(lambda grey=grey: ground_y(preview) == grey // 5)


def test_a_file_that_is_removed_is_reported_and_taken_up_again(preview):
    Path(preview.location).unlink()
    eventually(lambda: "mine.toml: No such file or directory" in preview.log)
    show(preview, lawn("y < 7"), 7)


@pytest.mark.slow
def test_the_viewer_shows_a_mistake_over_the_last_good_terrain_and_then_the_new_one(preview):
    show(preview, lawn("y < 2"), 2)
    with chromium() as browser:
        tab = Tab(browser, f"{preview.url}/?radius=2&quality=low#0,12,0,0,-80")
        tab.await_state()
        save(preview, lawn("y < <b>2"))
        tab.expect("#message").to_contain_text("y < <b>2")
        red, green, _ = tab.pixels()[150, 316]
        assert green > red
        save(preview, lawn("y < 2", "brick"))
        tab.expect("#message").to_be_hidden()
        eventually(lambda: (pixel := tab.pixels()[150, 316])[0] > pixel[1])
        assert tab.errors == []


def test_the_printed_token_builds_in_each_new_world(preview):
    headers = {"Authorization": "Bearer " + re.search(r"Token: +(\S+)", preview.log)[1]}
    for y in (3, 4):
        show(preview, lawn(f"y < {y}"), y)
        batch = {"ops": [set_cell((40, 20, 40), "brick")]}
        assert preview.http.post("/v1/edits", json=batch, headers=headers).json()["changed"] == 1


@pytest.mark.slow
def test_a_file_that_starts_with_a_mistake_is_waited_for(tmp_path):
    file = tmp_path / "typo.toml"
    file.write_text(lawn("y < < 5"))
    with subprocess.Popen(
        [*COMMAND, "preview", file, "--port", "0"], env=environment(), stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            assert any(line.startswith("Waiting") for line in process.stdout)
            file.write_text(lawn("y < 5"))
            assert any(line.startswith("Viewer") for line in process.stdout)
        finally:
            process.terminate()


def test_from_never_overwrites_a_file(preview):
    before = Path(preview.location).read_bytes()
    refused = chunkserve("preview", preview.location, "--from", "flat", "--port", 0)
    assert (refused.returncode, "exists already" in refused.stderr) == (1, True)
    assert Path(preview.location).read_bytes() == before


def test_a_slip_is_refused_and_a_scaled_noise_gets_a_warning(preview):
    show(preview, lawn("y < 5"), 5)
    save(preview, lawn("6 + 20 * noise(x, z)"))
    eventually(lambda: "a condition belongs here" in preview.log)
    assert ground_y(preview) == 5
    show(preview, lawn("y < 8.5 + noise(x / 30, z / 30) / 9"), 9)
    eventually(lambda: "noise(x, z, size=30)" in preview.log)
