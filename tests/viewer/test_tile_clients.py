"""`3d-tiles-renderer`, through the example page, and Cesium refine live and exported tilesets."""

import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.support.programs import ROOT, require_npm
from tests.support.server import chunkserve
from tests.support.static_host import static_host

LONG = os.environ.get("LONG_TESTS")
SKY = (0xBC, 0xD8, 0xF5)
# Steep enough that ground fills the picture, which reaches from 40 cells away to over 300.
CAMERA = "from=8,60,150&at=8,0,82"
PAGES = {"3d-tiles-renderer": "index.html", "cesium": "cesium_page.html"}


@pytest.fixture(scope="module")
def site(shared_server, tmp_path_factory):
    """The URL of the example page beside an export."""
    folder = tmp_path_factory.mktemp("tiles") / "site"
    shutil.copytree(ROOT / "examples/tiles", folder, ignore=lambda *_: ["node_modules", "terrain"])
    shutil.copy(Path(__file__).with_name(PAGES["cesium"]), folder)
    (folder / "node_modules").symlink_to(require_npm("three").parent)
    area = "--min=-640,-200,-640", "--max=655,220,223"
    chunkserve(
        "export", folder / "terrain", "--tiles", "--compact", *area, *shared_server.place
    ).check_returncode()
    with static_host(folder) as url:
        yield url


def settled_picture(open_tab, url, saved):
    """With the levels of the meshes that the page fetched."""
    tab = open_tab(url)
    # Between two steps of refining, a client may for a moment have nothing to load.
    fetched, earlier = [], None
    while fetched != earlier:
        tab.expect("output").to_have_text(re.compile(r"[1-9]\d* tiles"))
        tab.await_frames()
        earlier, fetched = (
            fetched,
            tab.page.evaluate("performance.getEntriesByType('resource').map(({name}) => name)"),
        )
    tab.page.evaluate("document.querySelector('output').hidden = true")
    pixels = tab.pixels()
    # 3d-tiles-renderer says this of every tileset of version 1.1.
    tab.errors[:] = [error for error in tab.errors if "1.1 or higher have limited support" not in error]
    Image.fromarray(pixels.astype(np.uint8)).save(saved)  # for whoever reads a failure
    found = (re.search(r"(?:meshes/|/)(\d)[_/][^/]*(/-?\d+){0,2}\.glb", name) for name in fetched)
    return pixels, {int(match[1]) for match in found if match}


@pytest.mark.slow
@pytest.mark.parametrize("client", PAGES)
def test_a_client_refines_live_and_exported_tiles_without_holes(
    open_tab, shared_server, site, client, tmp_path
):
    if client == "cesium" and not LONG:
        pytest.skip("a long test")
    require_npm(client)
    live = f"&tileset={shared_server.url}/v1/tileset.json"
    queries, pictures = {"exported": "", "live": live}, {}
    if LONG:
        queries["textured"] = f"{live}%3Ftextures=true%26compact=true"
    for name, query in queries.items():
        pictures[name], levels = settled_picture(
            open_tab, f"{site}/{PAGES[client]}?{CAMERA}{query}", tmp_path / f"{name}.png"
        )
        assert levels == {1, 2, 3}
        assert (abs(pictures[name] - SKY).max(axis=2) <= 2).sum() == 0
    # The live tiles are plain GLBs. Their looser boxes may refine a little earlier.
    assert (abs(pictures["live"] - pictures["exported"]).max(axis=2) > 4).mean() < 0.05
