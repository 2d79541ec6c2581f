"""The examples that can run here: three.js and Python."""

import shutil
import subprocess
import sys

import pytest

from tests.support.editing import edit, fill, read_cell
from tests.support.programs import ROOT, require_npm
from tests.support.static_host import static_host
from tests.support.stream_client import token_for


@pytest.fixture
def three_example(tmp_path):
    """Its URL, on an origin of its own as in a real game."""
    folder = shutil.copytree(ROOT / "examples/three", tmp_path / "three", ignore=lambda *_: ["node_modules"])
    (folder / "node_modules").symlink_to(require_npm("three").parent)
    with static_host(folder) as url:
        yield url


def test_three_example_draws_the_ground_that_the_viewer_does(open_tab, meadow, three_example):
    x, z = 4096 * 3, -1500
    three = open_tab(f"{three_example}/?server={meadow.url}&radius=7&at={x},0,{z}")
    three.expect("output").to_contain_text("regions at revision")
    # Lopsided, and across the wrap, so that a flip or a wrong origin shows.
    revision = edit(
        meadow,
        fill((x - 20, -3, z - 4), (x + 5, 6, z), "brick"),
        fill((x + 9, -3, z - 20), (x + 12, 12, z + 9), "brick"),
    )["revision"]
    three.expect("output").to_contain_text(f"at revision {revision}")
    three.page.evaluate("document.querySelector('output').hidden = true")
    viewer = open_tab(f"{meadow.url}/?radius=8&quality=low#{x},24,{z + 32},0,-36.87")
    viewer.await_state()
    viewer.page.keyboard.press("h")

    ours, theirs = (tab.pixels()[50:] for tab in (viewer, three))
    is_brick = [pixels[..., 0] > pixels[..., 1] for pixels in (ours, theirs)]
    assert is_brick[0].mean() > 0.08
    assert (is_brick[0] != is_brick[1]).mean() < 0.015
    assert ((theirs[..., 1] > theirs[..., 2]) | is_brick[1]).mean() > 0.998


def test_python_example_builds_a_lamp_and_walks(meadow):
    spawn = meadow.get("/v1/world").json()["spawn"]["cell"]
    command = [sys.executable, ROOT / "examples/python/walk.py", meadow.url, token_for(meadow)]
    lines = subprocess.run(
        command, capture_output=True, text=True, check=True, timeout=120
    ).stdout.splitlines()
    assert read_cell(meadow, spawn)["side_a"] == 24

    x, y, z = spawn[0] + 96, *spawn[1:]
    regions = meadow.get(f"/v1/lod/{x >> 4}/{y >> 4}/{z >> 4}", radius=8).json()["regions"]
    assert f"{len(regions)} regions, {sum(region['triangles'] for region in regions)} triangles" in lines[-1]
