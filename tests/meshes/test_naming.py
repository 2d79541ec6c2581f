"""Caches keep a URL with `v=` for good, so its bytes may never change."""

import hashlib
import json
import os
from pathlib import Path

import numpy as np
import pytest

import chunkserve
from chunkserve.lod.regions import Region
from chunkserve.meshes.region_faces import MeshReader
from chunkserve.meshes.stacks import build_mesh
from chunkserve.voxels.faces import MeshOptions
from chunkserve.voxels.stock import Stock
from chunkserve.world.config.accepting import Proposal
from chunkserve_storage.formats import CONFIG
from tests.support.building import fill

PINNED = Path(__file__).with_name("bytes_by_etag.json")
OPTIONS = [
    {},
    {"ao": True},
    {"uv": True, "greedy": False},
    {"collision": True},
    {"light": True, "ao": True},
    {"ao": True, "compact": True},
]


def etag_of(world, level, **options):
    return world.mesh(level, (0, 0, 0), format="quads", **options)[44:52].hex()


def test_an_etag_keeps_its_bytes(tmp_path):
    """If it fails on the bytes, raise ENCODER_VERSION. PIN_ETAGS=1 then records the new names."""
    dice = np.frombuffer(hashlib.shake_128(b"cells").digest(4 * 12**3), np.uint8).reshape(12, 12, 12, 4)
    cells = np.concatenate(
        [dice[..., :2] % 24, np.uint8([0, 0, 0, 3, 3, 6, 24, 25])[dice[..., 2:] % 8]], axis=3
    )
    found = {}
    with chunkserve.open(tmp_path / "world", create=True, generator="classic") as world:
        world.write((2, 2, 2), cells)
        for level, options in [*((0, options) for options in OPTIONS), (2, {})]:
            for kind in ("glb", "json", "quads"):
                content = world.mesh(level, (0, 0, 0), format=kind, **options)
                found[f"{level}.{kind} {options} {etag_of(world, level, **options)}"] = hashlib.sha256(
                    content
                ).hexdigest()[:16]
    pinned = json.loads(PINNED.read_text())
    assert [name for name in found if pinned.get(name, found[name]) != found[name]] == []
    if os.environ.get("PIN_ETAGS"):
        PINNED.write_text(json.dumps(pinned := found, indent=2) + "\n")
    assert found.keys() == pinned.keys()


@pytest.mark.parametrize(
    ("old", "new", "renames"),
    [("#a9503e", "#00ff00", True), ("#ffe29a", "#00ff00", False), ('"brick"', '"clinker"', False)],
    ids=["its-colour", "another-colour", "its-name"],
)
def test_a_mesh_is_renamed_only_by_the_look_of_what_it_shows(new_world, old, new, renames):
    world = new_world(generator="classic")
    fill(world, (4, 8, 4), (1, 1, 1), 22)
    with chunkserve.open(str(world.store)) as opened:
        before, text = etag_of(opened, 1), world.store.document(CONFIG).decode()
        world.replace_config(Proposal(text.replace(old, new, 1).encode(), is_forced=True))
        assert (etag_of(opened, 1) != before) == renames


def test_a_chunk_is_renamed_when_only_its_collider_changes(tmp_path):
    with chunkserve.open(tmp_path / "world", create=True, generator="classic") as world:
        world.edit([{"op": "set", "at": [15, 8, 8], "cell": "brick"}])
        names = []
        for neighbour in ("glass", "sea"):
            world.edit([{"op": "set", "at": [16, 8, 8], "cell": neighbour}])
            names.append((etag_of(world, 0), world.mesh(0, (0, 0, 0), format="quads")[56:]))
    assert names[0][0] != names[1][0] and names[0][1] == names[1][1]


@pytest.mark.parametrize("options", [{}, {"ao": True}, {"greedy": False}], ids=str)
@pytest.mark.parametrize("material", [Stock.BRICK, Stock.GLASS, Stock.WATER])
def test_a_chunks_name_covers_the_collider_that_is_served(new_world, material, options):
    world = new_world()
    fill(world, (12, -16, 4), (5, 32, 3), material)
    for region in (Region(0, x, y, 0) for x in range(-2, 2) for y in (-1, 0)):
        named = build_mesh(MeshReader(world.snapshot(), MeshOptions(**options)), region).collider_etag
        assert named == build_mesh(MeshReader(world.snapshot(), MeshOptions(collision=True)), region).etag
