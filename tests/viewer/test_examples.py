"""The Python example."""

import subprocess
import sys

from tests.support.editing import read_cell
from tests.support.programs import ROOT
from tests.support.stream_client import token_for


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
