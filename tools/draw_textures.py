"""Draws the stock and preset textures: `python -m tools.draw_textures`. The same pixels come out every time.

A drawing is a grid of whole shades around 0, which `paint` turns into tones of the material's own colour.
Every index wraps, so all of them tile.
"""

import hashlib
import itertools
from pathlib import Path

import numpy as np
from PIL import Image

from chunkserve.voxels.palette import DEFAULT_MATERIALS

FOLDER = Path(__file__).parents[1] / "app/chunkserve/world/config/stock_textures"
PRESET_FOLDER = Path(__file__).parents[1] / "app/chunkserve/world/terrain_files/presets"
SIZE = 16
Y, X = np.mgrid[:SIZE, :SIZE]
PRESET_COLORS = {
    "tall_grass": "#529436",
    "dry_tuft": "#bdb65c",
    "fern": "#4c9447",
    "seaweed": "#3f8f4e",
    "wheat": "#dcc255",
    "plaster": "#efe6d2",
    "thatch": "#c9a04c",
    "roof_tiles": "#b5533c",
    "slate": "#4f5b6e",
    "blossom": "#f2a7c3",
    "marble": "#e8e4dc",
    "door": "#8a5a33",
    "blanket": "#b8403c",
    "red_rock": "#b0583a",
    "pale_rock": "#e6c9a0",
    "crystal": "#8462e8",
}
COLORS = {
    name: np.array(list(bytes.fromhex(color[1:])), float)
    for name, color in ({each.name: each.color for each in DEFAULT_MATERIALS} | PRESET_COLORS).items()
}
# Light shades lean to yellow and dark ones to blue.
WARMTH = np.array([1.1, 1.0, 0.8])


def dice(seed, count=SIZE * SIZE):
    return np.frombuffer(hashlib.shake_128(seed.encode()).digest(2 * count), "<u2") / 65536


def blotches(seed, shares, across=1, down=1):
    """Noise, blurred so many times along each axis, and cut into shades that cover these shares."""
    noise = dice(seed).reshape(SIZE, SIZE)
    for axis in [1] * across + [0] * down:
        noise = 2 * noise + np.roll(noise, 1, axis) + np.roll(noise, -1, axis)
    return np.digitize(noise, np.quantile(noise, np.cumsum(shares)[:-1] / sum(shares))) - len(shares) // 2


def distances(x, y):
    """From a point to each pixel, by the shortest way round."""
    return (X - x + SIZE / 2) % SIZE - SIZE / 2, (Y - y + SIZE / 2) % SIZE - SIZE / 2


def spots(seed, count):
    """Points that keep apart: each is the farthest of a few tries from those before."""
    tries, points = (dice(seed, 16 * count) * SIZE).astype(int).reshape(count, 8, 2), []
    clearance = np.full((SIZE, SIZE), np.inf)
    for some in tries.tolist():
        points.append(max(some, key=lambda point: clearance[point[1], point[0]]))
        clearance = np.minimum(clearance, np.hypot(*distances(*points[-1])))
    return points


def scatter(shades, seed, count, *motifs):
    """Stamps small pictures, whose digits are shades with 4 for 0, in turns."""
    for (x, y), motif in zip(spots(seed, count), itertools.cycle(motifs)):
        for row, line in enumerate(motif.split()):
            for column, digit in enumerate(line):
                if digit != ".":
                    shades[(y + row) % SIZE, (x + column) % SIZE] = int(digit) - 4
    return shades


def lumps(seed, count, flatness=1.0):
    """Rounded pieces, lit from the upper left, with gaps between them."""
    reach = [np.hypot(dx, dy * flatness) for dx, dy in itertools.starmap(distances, spots(seed, count))]
    piece = np.argmin(reach, axis=0)
    gap = (piece != np.roll(piece, -1, 0)) | (piece != np.roll(piece, -1, 1))
    own = np.floor(2.6 * dice(seed + " tone", count)).astype(int)[piece] - 1
    return np.where(gap, -2, own + (np.roll(gap, 1, 0) & ~np.roll(gap, -1, 0)))


def paint(name, shades, contrast=0.07):
    """RGBA whose mean is the palette's colour, so that far ground matches maps and plain meshes."""
    tones = (1 + contrast * WARMTH) ** shades[..., None]
    return np.dstack([COLORS[name] * tones / tones.mean(axis=(0, 1)), np.full((SIZE, SIZE), 255)])


def dirt():
    return paint(
        "dirt", scatter(blotches("dirt", (2, 5, 2)), "pebbles", 8, "66 22", "7 2", "2", "56 .2"), 0.09
    )


def turf(name, *motifs):
    return paint(name, scatter(blotches(name, (2, 6, 2)), name + " tufts", 13, *motifs), 0.06)


def turf_side(name, top):
    depth = np.array([4, 5, 4, 3, 4, 6, 5, 4, 4, 3, 5, 5, 4, 6, 4, 3])[(X + len(name)) % SIZE]
    side = np.where((depth > Y)[..., None], top, dirt())
    side[depth - 1 == Y, :3] *= 0.86
    side[depth == Y, :3] *= 0.72
    return side


def grains(name, contrast):
    return paint(name, scatter(blotches(name, (1, 4, 1), 0, 0), name, 9, "2", "6", "3 .5"), contrast)


def ripples(name, contrast):
    wave = (Y + np.rint(1.3 * np.sin(2 * np.pi * X / SIZE + 2.2 * (Y // 8)))) % 8
    return paint(name, blotches(name, (1, 8, 1), 0, 0) + (wave == 3) - (wave == 4) * 1, contrast)


def stone():
    cracks = "666.. 22256 ...22", "566 222", ".66 622 2..", "6665 3222"
    return paint("stone", scatter(blotches("stone", (3, 5, 2), 3, 1), "cracks", 6, *cracks), 0.065)


def banded_rock(name):
    layers = np.array([1, 1, 0, 0, -2, 1, 0, 0, 0, -1, 1, 1, 0, -1, -2, 0])
    sag = blotches("sag", (3, 2), 8, 8) * (Y > 1) * (Y < 14)
    return paint(name, layers[(Y + sag) % SIZE] + blotches("layers", (1, 8, 1), 2, 0), 0.055)


def water(name):
    return paint(name, scatter(blotches(name, (2, 5, 2), 5, 1), name, 5, ".777. 6...6", "666", "77"), 0.045)


def foliage(name, count, *motifs):
    return paint(name, scatter(blotches(name, (3, 4, 1)) - 1, name, count, *motifs), 0.12)


def leaves():
    return foliage("leaves", 20, "65. 554 .41", ".65 554 41.", "55 41")


def blossom():
    return paint("blossom", scatter(blotches("buds", (3, 4, 1)), "petals", 16, ".6. 636 .6.", "66 2"), 0.05)


def thinned(pixels):
    """Foliage with gaps, for the outside of a crown."""
    return cut_out(pixels, blotches("gaps", (3, 7)) == 0)


def bark():
    furrows = np.array([1, 0, -2, 0, 1, 0, -1, -2, 1, 1, 0, -2, 0, 1, 0, -2])
    sway = blotches("sway", (1, 2, 1), 2, 9)
    return paint("wood", furrows[(X + sway) % SIZE] + blotches("bark", (1, 6, 1), 0, 3), 0.11)


def rings():
    radius = (np.abs(X - 7.5) ** 4 + np.abs(Y - 7.5) ** 4) ** 0.25
    heart = paint("planks", blotches("rings", (1, 8, 1)) - 2 * (np.rint(radius) % 2 == 1), 0.07)
    return np.where(border()[..., None], bark(), heart)


def border(width=1):
    return np.maximum(np.abs(X - 7.5), np.abs(Y - 7.5)) > 8 - width


def cactus(ribs, seed):
    pixels = paint("cactus", ribs + blotches(seed, (1, 10, 1), 0, 2), 0.1)
    pixels[(ribs == 1) & ((Y + 3 * (X // 4)) % 8 == 1), :3] = 226, 226, 170
    return pixels


def brick():
    row = Y // 4
    along = (X + 4 * (row % 2) + 2) % SIZE
    own = np.array([[0, 1], [-1, 0], [1, -1], [0, 1]])[row, along // 8]
    pixels = paint("brick", own + (Y % 4 == 0) - (Y % 4 == 2) * 1 + blotches("brick", (1, 7, 1), 1, 0), 0.07)
    pixels[..., :3] *= 0.96, 0.84, 0.8
    mortar = (Y % 4 == 3) | (along % 8 == 7)
    pixels[mortar, :3] = (np.array([182, 150, 130]) + 7 * blotches("mortar", (1, 2, 1))[..., None])[mortar]
    return pixels


def planks():
    row = Y // 4
    along = (X - np.array([3, 11, 7, 14])[row]) % SIZE
    shades = blotches("grain", (2, 5, 2), 6, 0) + np.array([1, 0, 1, 0])[row] + (along == 1)
    shades[along == 0] = -3
    shades[Y % 4 == 3] = -4
    return paint("planks", shades, 0.07)


def lamp():
    glow = np.clip(np.rint(np.hypot(X - 7.5, Y - 7.5) / 1.7) - 1, 0, 4).astype(int)
    tones = np.array([(255, 253, 235), (255, 244, 196), (255, 226, 154), (252, 204, 112), (238, 172, 78)])
    pixels = np.dstack([tones[glow], np.full((SIZE, SIZE), 255)])
    pixels[border(2), :3] = 204, 146, 68
    pixels[border() | (np.minimum(np.abs(X - 7.5), np.abs(Y - 7.5)) > 5), :3] = 112, 78, 44
    return pixels


def glass():
    pixels = paint("glass", 1 * ((X == 0) | (Y == 0)) - 2 * ((X == 15) | (Y == 15)))
    glint = (
        ((X + Y == 8) & (abs(X - Y) < 4))
        | ((X + Y == 11) & (abs(X - Y) < 6))
        | ((X + Y == 24) & (abs(X - Y) < 3))
    )
    pixels[glint, :3] = 255
    pixels[..., 3] = np.where(border(), 255, np.where(glint, 200, 80))
    return pixels


def lattice():
    across, down = (X + 1) % 8, (Y + 1) % 8
    shades = np.where(down < 3, 1 - down, 1 - across) + 2 * ((across == 1) & (down == 1))
    is_bar = (across < 3) | (down < 3)
    pixels = paint("lattice", shades * is_bar, 0.22)
    pixels[..., 3] = 255 * is_bar
    return pixels


def blades(name, *stalks):
    """Each stalk is its column, its height, and how far its tip leans. They are lighter towards the tip."""
    shades, is_drawn = np.zeros((2, SIZE, SIZE), int)
    for number, (x, height, lean) in enumerate(stalks):
        for rise in range(height):
            at = SIZE - 1 - rise, x + round(lean * (rise / height) ** 2)
            shades[at], is_drawn[at] = 4 * rise // height - 2 + number % 2, 1
    return cut_out(paint(name, shades, 0.08), is_drawn)


def cut_out(pixels, is_drawn):
    """Clear pixels keep their colour, so that no dark edge shows when the texture is filtered."""
    pixels[..., 3] = 255 * is_drawn
    return pixels


def tuft(name):
    low = (2, 6, -2), (4, 10, -2), (5, 5, 0), (6, 12, -1), (7, 7, 1)
    return blades(name, *low, (9, 13, 1), (10, 6, 0), (11, 9, 2), (13, 7, 2))


def stamp(pixels, left, top, picture, colors):
    """Draws a small picture, whose letters stand for these colours."""
    for row, line in enumerate(picture.split()):
        for column, letter in enumerate(line):
            if letter != ".":
                pixels[top + row, left + column] = *bytes.fromhex(colors[letter]), 255
    return pixels


def flower(head, **colors):
    pixels = blades("fern", (7, 9, 0), (6, 4, -3), (8, 5, 3), (11, 5, 1))
    return stamp(stamp(pixels, 5, 3, head, colors), 11, 9, ".a. aca .b.", colors)


def fern():
    spread = np.abs(X - 7.5)
    is_frond = ((Y + np.rint(spread * 0.7)) % 3 == 0) & (spread < 0.55 * (Y - 1)) & (Y + spread < 18)
    return cut_out(paint("fern", np.rint(spread / 2) - 1, 0.09), is_frond | ((X == 7) & (Y > 2)))


def seaweed():
    shades, is_drawn = np.zeros((2, SIZE, SIZE), int)
    for x, top in (3, 5), (7, 0), (11, 3):
        across = X - x - np.rint(1.2 * np.sin(Y / 1.8 + x))
        is_strand = (across >= 0) & (across <= (top + 1 < Y)) & (top <= Y)
        shades[is_strand], is_drawn[is_strand] = (2 - 2 * across - Y // 6)[is_strand], 1
    return cut_out(paint("seaweed", shades, 0.1), is_drawn)


def wheat():
    stalks = (1, 11, 0), (4, 13, 0), (7, 10, 0), (10, 13, 0), (13, 12, 0)
    pixels = blades("wheat", *stalks)
    for x, height, _ in stalks:
        stamp(pixels, x, SIZE - 2 - height, "a. ab ba ab b.", {"a": "f0d977", "b": "cfa63e"})
    return pixels


def shingles(name, width):
    along = (X + width // 2 * (Y // 4 % 2)) % width
    own = np.floor(2.5 * dice(name).reshape(SIZE, SIZE))[Y // 4, (X - along) % SIZE]
    return paint(name, np.where((Y % 4 == 3) | (along == 0), -2, own + (Y % 4 == 2) - (Y % 4 == 0)), 0.075)


def door(*, has_window):
    shades = blotches("door", (2, 5, 2), 0, 6) - 2 * (X % 4 == 0)
    shades[(abs(X - 7.5) > 6) | (Y < 2 if has_window else Y > 13)] = -3
    pixels = paint("door", shades, 0.08)
    if has_window:
        return cut_out(pixels, ~((abs(abs(X - 7.5) - 2.5) < 2) & (abs(abs(Y - 7.5) - 2.5) < 2)))
    return stamp(pixels, 11, 1, "aa ab", {"a": "e8c547", "b": "a8842a"})


def torch():
    """The shape shows two columns from row 6 down. Its top shows rows 7 and 8, which are the flame."""
    pixels = bark()
    pixels[:9, :, :3] = np.array([(255, 250, 214)] * 7 + [(255, 214, 102), (250, 150, 48)])[:, None]
    return pixels


def draw_presets():
    """RGBA bytes by file name, for the presets' palette entries."""
    drawn = {
        "tall_grass": tuft("tall_grass"),
        "dry_tuft": tuft("dry_tuft"),
        "fern": fern(),
        "seaweed": seaweed(),
        "poppy": flower(".a.a. aaaaa bacab .bbb.", a="e2452f", b="b02a24", c="3a2020"),
        "daisy": flower(".aaa. aacaa bacab .bbb.", a="fbfaf2", b="d9dbe0", c="f2c230"),
        "cornflower": flower("a.a.a .aaa. bacab .b.b.", a="5f8cf0", b="3d5fcc", c="2c2f86"),
        "red_rock": banded_rock("red_rock"),
        "pale_rock": banded_rock("pale_rock"),
        "crystal": paint("crystal", -lumps("crystal", 6, 0.6), 0.13),
    }
    return as_files(drawn)


def draw_for_models():
    """RGBA bytes by file name. `make_models` puts them into the clips."""
    drawn = {
        "wheat": wheat(),
        "plaster": grains("plaster", 0.018),
        "thatch": paint(
            "thatch", blotches("thatch", (2, 4, 2), 0, 5) - 2 * ((Y + X // 3 % 2) % 8 == 7), 0.08
        ),
        "roof_tiles": shingles("roof_tiles", 4),
        "slate": shingles("slate", 8),
        "blossom": blossom(),
        "thin_blossom": thinned(blossom()),
        "thin_leaves": thinned(leaves()),
        "marble": paint(
            "marble", scatter(blotches("marble", (1, 6, 1), 3, 3), "veins", 4, "2... .22. ...2"), 0.03
        ),
        "door": door(has_window=False),
        "door_window": door(has_window=True),
        "torch": torch(),
        "blanket": paint("blanket", (X // 2 % 2 + Y // 2 % 2) - 1, 0.07),
    }
    return as_files(drawn)


def as_files(drawn):
    return {f"{name}.png": np.rint(pixels).clip(0, 255).astype(np.uint8) for name, pixels in drawn.items()}


def draw_all():
    """RGBA bytes by file name, for the stock palette."""
    tops = {
        "grass": turf("grass", "6.6 .3.", ".6 63 3.", "6 3"),
        "dry_grass": turf("dry_grass", "..6 .63 63.", "6. 36", "2"),
        "moss": turf("moss", "66 53", ".6. 353", "2 .2"),
        "tundra": turf("tundra", "77 33", "6 3", "2.2", "8"),
    }
    rib = np.array([-2, 0, 1, 0])
    drawn = {
        **{f"{name}_top": top for name, top in tops.items()},
        **{f"{name}_side": turf_side(name, top) for name, top in tops.items()},
        "dirt": dirt(),
        "stone": stone(),
        "beach": grains("beach", 0.03),
        "sea": water("sea"),
        "glass": glass(),
        "sand": grains("sand", 0.045),
        "water": water("water"),
        "smoke": paint("smoke", blotches("smoke", (1, 2, 3, 2, 1), 4, 4), 0.06),
        "snow": paint("snow", scatter(blotches("snow", (2, 6, 2), 3, 1), "flakes", 6, "6", "55 33"), 0.018),
        "gravel": paint("gravel", lumps("gravel", 17), 0.1),
        "dune": ripples("dune", 0.035),
        "sandstone_top": grains("sandstone", 0.04),
        "sandstone_side": banded_rock("sandstone"),
        "wood_top": rings(),
        "wood_side": bark(),
        "leaves": leaves(),
        "needles": foliage("needles", 18, "5...5 .4.4. ..1..", "5.. .5. .14", "..6 .5. 41."),
        "acacia": foliage("acacia", 22, "655 .11", "56 41", "5.5 .2."),
        "cactus_top": cactus(rib[np.maximum(abs(2 * X - 15), abs(2 * Y - 15)) // 2 % 4 - 3], "crown"),
        "cactus_side": cactus(rib[X % 4], "ribs"),
        "brick": brick(),
        "planks": planks(),
        "lamp": lamp(),
        "lattice": lattice(),
    }
    return as_files(drawn)


if __name__ == "__main__":
    for folder, files in (FOLDER, draw_all()), (PRESET_FOLDER, draw_presets()):
        for name, pixels in files.items():
            Image.fromarray(pixels).save(folder / name, optimize=True)
