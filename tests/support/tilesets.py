"""Reads a 3D Tiles tileset as a client would, and checks it with the Cesium project's validator."""

import json
import subprocess
from typing import NamedTuple
from urllib.parse import urljoin

import numpy as np

from tests.support.gltf import read_glb
from tests.support.programs import require_npm

_VALIDATE = """
const [folder, ...files] = process.argv.slice(1);
(async () => {
  const found = [];
  const collect = ({ severity, type, path, message, causes = [] }) => {
    if (causes.length) causes.forEach(collect);
    else found.push({ severity, type, path, message });
  };
  const { Validators } = require(folder);
  for (const file of files) (await Validators.validateTilesetFile(file)).toJson().issues?.forEach(collect);
  console.log(JSON.stringify(found));
})();
"""


def validator_issues(*paths):
    """Of any severity, in these tilesets and all that they refer to."""
    command = ["node", "-e", _VALIDATE, require_npm("3d-tiles-validator"), *paths]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout.splitlines()[-1])


class Tile(NamedTuple):
    """In the world's own y-up coordinates."""

    origin: np.ndarray
    low: np.ndarray
    high: np.ndarray
    error: float
    url: str | None
    children: list

    @property
    def has_mesh(self):
        return ".glb" in (self.url or "")

    @property
    def is_link(self):
        return bool(self.url) and not self.has_mesh

    def descendants(self):
        for child in self.children:
            yield child
            yield from child.descendants()


def _y_up(vector):
    return np.array([vector[0], vector[2], -vector[1]])


def read_tileset(read, url, follow=lambda tile: True, origin=(0, 0, 0)):
    """The root tile. An external tileset's root is the child of its link, if `follow` says so."""

    def tile_of(members, origin):
        matrix = np.reshape(members.get("transform", np.eye(4)), (4, 4))
        assert (matrix[:3] == np.eye(4)[:3]).all()
        origin, box = origin + _y_up(matrix[3]), members["boundingVolume"]["box"]
        centre, half = origin + _y_up(box), abs(_y_up(np.reshape(box[3:], (3, 3)).sum(axis=0)))
        content = urljoin(url, members["content"]["uri"]) if "content" in members else None
        children = [tile_of(child, origin) for child in members.get("children", ())]
        tile = Tile(origin, centre - half, centre + half, members["geometricError"], content, children)
        if tile.is_link and follow(tile):
            children.append(read_tileset(read, content, follow, origin))
        return tile

    tileset = json.loads(read(url))
    assert (tileset["asset"]["version"], tileset["root"]["refine"]) == ("1.1", "REPLACE")
    return tile_of(tileset["root"], np.array(origin))


def check_nesting(tile):
    """Children lie inside their parent and are finer.

    Clients always refine a link, or a tile that is no finer. So a link is the twin of the tile above it.
    """
    for child in tile.children:
        assert (tile.low <= child.low).all() and (child.high <= tile.high).all()
        if tile.is_link or child.is_link:
            assert [*child.low, *child.high, child.error] == [*tile.low, *tile.high, tile.error]
            assert len(tile.children) == 1
        else:
            assert child.error < tile.error
        check_nesting(child)


def mesh_bounds(tile, content):
    """From a plain GLB's vertices."""
    gltf, array = read_glb(content)
    positions = np.concatenate(
        [array(each["attributes"]["POSITION"]) for each in gltf["meshes"][0]["primitives"]]
    )
    return tile.origin + positions.min(axis=0), tile.origin + positions.max(axis=0)
