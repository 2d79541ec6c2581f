"""The example page for 3D Tiles, beside a small export on a static host."""

import os
import re
import shutil
import time

import pytest

import chunkserve as library
from tests.support.editing import fill
from tests.support.programs import ROOT, require_npm
from tests.support.server import chunkserve
from tests.support.static_host import static_host

pytestmark = pytest.mark.slow
LOADED = re.compile(r"[1-9]\d* tiles")
SKY = (0xBC, 0xD8, 0xF5)
# It looks at a point high in the air, as the page does by itself in front of mountains.
CAMERA = "from=8,90,20&at=8,40,8"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiles") / "site"
    shutil.copytree(ROOT / "examples/tiles", folder, ignore=lambda *_: ["node_modules", "terrain"])
    (folder / "node_modules").symlink_to(require_npm("3d-tiles-renderer").parent)
    library.open(folder.parent / "world", create=True, generator="classic").close()
    export(folder)
    # Browsers keep a file for a tenth of its age without asking again.
    os.utime(folder / "terrain/tileset.json", (time.time() - 86_400,) * 2)
    return folder


def export(folder):
    area = "--min=-64,-32,-64", "--max=79,31,79"
    chunkserve(
        "export", folder / "terrain", "--tiles", *area, "--world", folder.parent / "world"
    ).check_returncode()


@pytest.fixture
def tab(open_tab, folder):
    with static_host(folder) as url:
        tab = open_tab(f"{url}/?{CAMERA}", size=(160, 120))
        tab.expect("output").to_have_text(LOADED)
        yield tab
        # 3d-tiles-renderer says this of every tileset of version 1.1.
        tab.errors[:] = [error for error in tab.errors if "1.1 or higher have limited support" not in error]


def await_middle(tab, fits):
    deadline = time.monotonic() + 60
    while not fits(color := tab.pixels()[60:80, 70:90].mean(axis=(0, 1))):
        assert time.monotonic() < deadline, color


def test_zooming_reaches_the_ground_and_panning_still_works_there(tab):
    def position():
        return tab.page.evaluate("import('./main.js').then(({ camera }) => camera.position.toArray())")

    tab.page.mouse.move(80, 60)
    for _ in range(12):
        tab.page.mouse.wheel(0, -600)
    tab.await_frames()
    x, y, _ = position()
    assert 0 < y < 12
    tab.page.mouse.down()
    tab.page.mouse.move(10, 60)
    assert position()[0] > x + 1


@pytest.mark.skipif(not os.environ.get("LONG_TESTS"), reason="a long test")
def test_a_reload_shows_a_new_export(tab, folder):
    with library.open(folder.parent / "world") as world:
        world.edit([fill((-30, 0, -40), (40, 4, 30), "brick")])
    export(folder)
    tab.page.reload()
    await_middle(tab, lambda color: color[0] > 1.2 * color[1])


def test_requests_that_fail_are_made_again(tab):
    failed = set()

    def fail_once(route):
        is_first = route.request.url not in failed
        failed.add(route.request.url)
        return route.abort() if is_first else route.continue_()

    tab.page.route(re.compile(r"tileset\.json|\.glb"), fail_once)
    tab.page.reload()
    tab.expect("output").to_contain_text("cannot load")
    await_middle(tab, lambda color: abs(color - SKY).max() > 40)
    assert len(failed) > 1
    tab.errors.clear()
