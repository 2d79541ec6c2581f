"""Builds the presets' models as clips: `python -m tools.make_models`. Arrays are indexed [x, z, y]."""

import io

import numpy as np
from PIL import Image

from chunkserve.formats.clip import Clip, encode_clip
from chunkserve.terrain.surface import RAMPS
from chunkserve.voxels.cell import AIR, GENERATED_TYPE, Cell, cube_of
from chunkserve.voxels.palette import DEFAULT_MATERIALS, Material, Palette
from chunkserve.voxels.shapes import Shape
from chunkserve.world.config.textures import load_textures
from chunkserve.world.terrain_files.reading import PRESET_FOLDER
from tools.draw_textures import PRESET_COLORS, draw_for_models


def entry(material_id, name, color=None, **keys):
    return Material(
        id=material_id, name=name, color=color or PRESET_COLORS[name], texture=f"{name}.png", **keys
    )


def png(name):
    Image.fromarray(PICTURES[name]).save(file := io.BytesIO(), "PNG", optimize=True)
    return file.getvalue()


PICTURES = draw_for_models()
MATERIALS = [
    *DEFAULT_MATERIALS,
    entry(60, "plaster"),
    entry(61, "thatch"),
    entry(62, "roof_tiles"),
    entry(63, "slate"),
    entry(64, "blossom"),
    entry(65, "marble"),
    entry(66, "wheat", group="cutout", solid=False, shape="cross"),
    entry(67, "door", shape="door"),
    entry(68, "door_window", PRESET_COLORS["door"], group="cutout", shape="door"),
    entry(69, "torch", "#ffd666", group="emissive", solid=False, shape="torch"),
    entry(70, "blanket"),
    entry(71, "thin_blossom", PRESET_COLORS["blossom"], group="cutout"),
    entry(72, "thin_leaves", "#3b8036", group="cutout"),
]
TABLE = Shape(id=64, name="table", boxes=[[0, 13, 0, 16, 16, 16], [6, 0, 6, 10, 13, 10]])
PALETTE = Palette(MATERIALS, load_textures(MATERIALS, png), [TABLE])
TO_EAST, TO_WEST, TO_SOUTH, TO_NORTH = RAMPS
# A building's floor is at this height, on a footing that reaches down a slope.
FLOOR = 3


def cube(name):
    return cube_of(PALETTE.id_of(name))


def ramp(name, rotation):
    return Cell(GENERATED_TYPE, rotation, PALETTE.id_of(name), AIR).pack()


def shaped(name, shape=None, rotation=0):
    return PALETTE.cell_of(PALETTE.id_of(name), shape, rotation)


def empty(nx, nz, ny):
    return np.full((nx, nz, ny), cube("air"), np.uint32)


def add_walls(cells, height, wall, post):
    """One cell in from the model's edges, which leaves room for eaves and a doorstep."""
    inside, top = cells[1:-1, 1:-1], FLOOR + 1 + height
    inside[..., : FLOOR + 1] = cube("stone")
    inside[1:-1, 1:-1, FLOOR] = cube("planks")
    inside[..., FLOOR + 1 : top] = cube(wall)
    inside[1:-1, 1:-1, FLOOR + 1 : top] = cube("air")
    nx, nz, _ = inside.shape
    inside[:: nx - 1, :: nz - 1, FLOOR + 1 : top] = cube(post)
    for y in range(FLOOR + 2, top - 1, 4):
        inside[:: nx - 1, 2:-2:2, y] = inside[nx // 2, :: nz - 1, y] = shaped("glass", "pane")
    door = len(cells) // 2
    cells[door, 1, FLOOR + 1 : FLOOR + 3] = shaped("door"), shaped("door_window")
    cells[door, 0, :FLOOR] = cube("stone")
    cells[door, 0, FLOOR] = shaped("stone", "stairs", 2)
    cells[-3, -3, FLOOR + 1 : FLOOR + 3] = shaped("planks", "table"), shaped("torch")
    cells[-3, -4, FLOOR + 1] = shaped("planks", "stairs")
    return top


def with_porch(cells):
    """The house with two more rows before its door, for a railed deck and its steps."""
    cells = np.concatenate([empty(len(cells), 2, cells.shape[2]), cells], axis=1)
    door, deck = len(cells) // 2, cells[1:-1, 1:3]
    cells[door, 0] = cells[door, 2]
    cells[door, 0, FLOOR + 1 :] = cube("air")
    deck[..., :FLOOR], deck[..., FLOOR] = cube("stone"), cube("planks")
    deck[:, 0, FLOOR + 1] = deck[:: len(deck) - 1, 1, FLOOR + 1] = shaped("wood", "fence")
    cells[door, 1, FLOOR + 1] = cube("air")
    cells[door - 1 : door + 2 : 2, 1, FLOOR + 2] = shaped("torch")
    return cells


def house(width, length, height, wall, roof):
    cells = empty(width + 2, length + 2, FLOOR + height + width // 2 + 4)
    eaves = add_walls(cells, height, wall, "wood") - 1
    for x in range(len(cells)):
        rise = min(x, len(cells) - 1 - x)
        cells[x, 1 : -1 : length - 1, eaves + 1 : eaves + rise] = cube(wall)
        cells[x, :, eaves + rise] = ramp(roof, TO_WEST if rise == x else TO_EAST)
        if rise > 1:
            cells[x, :, eaves + rise - 1] = cube(roof)
        elif rise == 1:
            cells[x, :: length + 1, eaves] = cube(roof)
    cells[len(cells) // 2, :, eaves + len(cells) // 2] = cube("air")
    cells[2, -3, FLOOR + 1 : -2] = cube("brick")
    cells[2, 3:5, FLOOR + 1] = shaped("blanket", "slab")
    cells[2, 2, FLOOR + 1] = shaped("plaster", "slab")
    cells[3, -3, FLOOR + 1] = shaped("wood", "chest")
    cells[-3, 2, FLOOR + 1 : FLOOR + 3] = shaped("wood", "rod"), shaped("torch")
    cells[len(cells) // 2 + np.array([-2, 2]), 1, FLOOR + 2] = shaped("glass", "pane")
    return with_porch(cells)


def tower():
    cells = empty(7, 7, FLOOR + 20)
    top = add_walls(cells, 11, "stone", "brick")
    cells[..., top] = cube("planks")
    cells[::6, :, top + 1] = cells[:, ::6, top + 1] = shaped("wood", "fence")
    cells[1::4, 1::4, top + 1 : top + 4] = cube("wood")
    cells[3, 3, top + 1] = cube("lamp")
    add_hipped_roof(cells, top + 4, "slate")
    return cells


def add_hipped_roof(cells, low_y, material):
    for rise in range(len(cells) // 2):
        ring = cells[rise : len(cells) - rise, rise : len(cells) - rise, low_y + rise]
        ring[:] = cube(material)
        ring[:, 0], ring[:, -1] = ramp(material, TO_NORTH), ramp(material, TO_SOUTH)
        ring[0], ring[-1] = ramp(material, TO_WEST), ramp(material, TO_EAST)


def well():
    cells = empty(5, 5, FLOOR + 6)
    cells[1:4, 1:4, : FLOOR + 2] = cube("stone")
    cells[2, 2, 1 : FLOOR + 2] = [cube("sea")] * FLOOR + [cube("air")]
    cells[1::2, 1::2, FLOOR + 2 : FLOOR + 5] = shaped("wood", "fence")
    cells[2, 2, FLOOR + 4] = cube("lamp")
    cells[1, :, FLOOR + 5], cells[3, :, FLOOR + 5] = ramp("roof_tiles", TO_WEST), ramp("roof_tiles", TO_EAST)
    cells[2, :, FLOOR + 5] = cube("roof_tiles")
    return cells


def field():
    cells = empty(9, 11, FLOOR + 2)
    cells[..., : FLOOR + 1] = cube("wood")
    cells[1:-1, 1:-1, : FLOOR + 1] = cube("dirt")
    cells[::8, :, FLOOR + 1] = cells[:, ::10, FLOOR + 1] = shaped("wood", "fence")
    cells[1:-1, 1:-1, FLOOR + 1] = shaped("wheat")
    cells[4, :-1, FLOOR + 1] = cube("air")
    cells[4, 1:-1, FLOOR] = cube("sea")
    return cells


def leafy_tree(foliage, trunk_height, radius, outside=None):
    """One can see through an `outside`, while the crown's core casts the shade."""
    side = 2 * int(radius) + 1
    cells = empty(side, side, trunk_height + side)
    x, z, y = np.ogrid[:side, :side, : cells.shape[2]]
    lumps = (x * 7 + z * 13 + y * 5) % 4 / 6
    reach = np.sqrt((x - side // 2) ** 2 + (z - side // 2) ** 2 + (1.35 * (y - trunk_height - 1)) ** 2)
    cells[reach < radius + 0.2 - lumps] = cube(outside or foliage)
    cells[reach < radius - 1.1] = cube(foliage)
    cells[side // 2, side // 2, : trunk_height + 1] = cube("wood")
    return cells


def pine():
    cells = empty(7, 7, 13)
    x, z = np.ogrid[-3:4, -3:4]
    for y, radius in enumerate([3.2, 2.3, 1.5, 2.3, 1.5, 1, 1.5, 1, 0, 0], 3):
        cells[np.hypot(x, z) <= radius, y] = cube("needles")
    cells[3, 3, :9] = cube("wood")
    return cells


def cactus():
    cells = empty(5, 1, 7)
    cells[2] = cells[0, 0, 3:6] = cells[4, 0, 2:5] = cells[1, 0, 3] = cells[3, 0, 2] = cube("cactus")
    return cells


def shrine():
    cells = empty(9, 9, FLOOR + 11)
    cells[1:-1, 1:-1, : FLOOR + 1] = cube("marble")
    cells[1::6, 1::2, FLOOR + 1 : FLOOR + 6] = cube("marble")
    cells[4, 4, FLOOR + 1 : FLOOR + 3] = cube("marble"), cube("lamp")
    add_hipped_roof(cells, FLOOR + 6, "slate")
    return cells


def models():
    return {
        "cottage": house(7, 7, 4, "plaster", "thatch"),
        "house": house(7, 9, 4, "plaster", "roof_tiles"),
        "inn": house(9, 11, 7, "brick", "slate"),
        "tower": tower(),
        "well": well(),
        "field": field(),
        "oak": leafy_tree("leaves", 5, 3.6, "thin_leaves"),
        "cherry": leafy_tree("blossom", 5, 3.9, "thin_blossom"),
        "bush": leafy_tree("acacia", 3, 2.6),
        "pine": pine(),
        "cactus": cactus(),
        "shrine": shrine(),
    }


if __name__ == "__main__":
    for name, cells in models().items():
        (PRESET_FOLDER / f"{name}.npz").write_bytes(encode_clip(Clip.of(cells, PALETTE)))
