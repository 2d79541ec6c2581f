"""Rays through exported tiles, at random mixes of levels."""

from pathlib import Path

import numpy as np
import pytest

from tests.support.gltf import read_glb
from tests.support.rays import first_hits
from tests.support.server import chunkserve as run
from tests.support.tilesets import read_tileset

# Four regions of level 3.
LOW, HIGH = -208, 656


def triangles_of(tile):
    gltf, array = read_glb(Path(tile.url).read_bytes())
    parts = [
        array(each["attributes"]["POSITION"])[array(each["indices"]).reshape(-1, 3)]
        for each in gltf["meshes"][0]["primitives"]
        if gltf["materials"][each["material"]]["name"] != "translucent"
    ]
    return np.concatenate([np.empty((0, 3, 3)), *parts]) + tile.origin


def drawn(tile, rng):
    if tile.has_mesh and (not tile.children or rng.random() < 0.4):
        return [tile]
    return [each for child in tile.children for each in drawn(child, rng)]


@pytest.mark.slow
@pytest.mark.parametrize("terrain", [(), ("--terrain", "flat"), ("--terrain", "canyons")], ids=str)
def test_no_ray_from_the_sky_gets_inside_the_ground(tmp_path, terrain):
    place, rng = ("--world", tmp_path / "world"), np.random.default_rng(0)
    run("init", *place, *terrain, check=True)
    area = f"--min={LOW},-208,{LOW}", f"--max={HIGH - 1},655,{HIGH - 1}"
    run("export", *place, tmp_path / "tiles", "--tiles", *area, check=True)
    root = read_tileset(lambda url: Path(url).read_bytes(), str(tmp_path / "tiles" / "tileset.json"))
    meshes = {tile.url: triangles_of(tile) for tile in root.descendants() if tile.has_mesh}
    for _ in range(3):
        # Most rays come down near a border between regions of level 2, as cracks can be nowhere else.
        targets = rng.uniform((LOW + 150, -10, LOW + 150), (HIGH - 150, 60, HIGH - 150), (20_000, 3))
        targets[:, 0] += (LOW - targets[:, 0] + 72) % 144 - 72 + rng.normal(0, 4, len(targets))
        directions = rng.normal(size=targets.shape) * (0.5, 0, 0.2) - (0, 0.7, 0)
        origins = targets - 400 * directions
        triangles = np.concatenate([meshes[tile.url] for tile in drawn(root, rng)])
        distances, fronts = first_hits(triangles, origins, directions)
        ends = origins + directions * (origins[:, 1:2] + 100) / 0.7
        stays_inside = ((ends[:, ::2] > LOW) & (ends[:, ::2] < HIGH)).all(axis=1)
        assert stays_inside.mean() > 0.9
        assert fronts.all() and np.isfinite(distances[stays_inside]).all()
