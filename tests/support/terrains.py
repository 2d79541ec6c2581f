"""Custom terrain from a table: as a generator with no file and no world, or as a file."""

import numpy as np
import tomlkit

from chunkserve.terrain.custom.generator import Assets, Custom
from chunkserve.terrain.custom.recipe import Recipe
from chunkserve.voxels.palette import Palette
from chunkserve.world.terrain_files.reading import read_terrain

PALETTE = Palette()
IMAGES = {"a.png": (np.arange(84).reshape(7, 12) ** 3 * 101 % 59_000 + 900).astype(np.uint16)}


def custom(table, seed=0, *, models=None, base=None):
    """Its structures stand on anything, as in the worlds of release 0.2.0."""
    return Custom(seed, Recipe.model_validate(table), Assets(PALETTE, models or {}, IMAGES.__getitem__), base)


def layer(material, where="True", over=None, **keys):
    return {"material": material, "where": where, **keys} | ({"over": over} if over else {})


def flags(bits, height):
    return np.array([bits >> j & 1 for j in range(height)], bool)


def assert_profile_holds(profile, cells):
    side_a, side_b = cells >> 16 & 255, cells >> 24
    assert profile.height == cells.shape[2]
    assert not (cells[..., flags(profile.air, profile.height)] >> 16).any()
    assert (PALETTE.buries[side_a] & PALETTE.buries[side_b])[..., flags(profile.buried, profile.height)].all()


def terrain_file(folder, table, name="terrain.toml"):
    (folder / name).write_text(table if isinstance(table, str) else tomlkit.dumps(table))
    return folder / name


def read_table(folder, table):
    """For `new_world(file=…)`."""
    return read_terrain(terrain_file(folder, table))
