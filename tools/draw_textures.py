"""Draws the stock textures: `python -m tools.draw_textures`. The same pixels come out every time.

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
SIZE = 16
Y, X = np.mgrid[:SIZE, :SIZE]
COLORS = {each.name: np.array(list(bytes.fromhex(each.color[1:])), float) for each in DEFAULT_MATERIALS}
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


def sandstone():
    layers = np.array([1, 1, 0, 0, -2, 1, 0, 0, 0, -1, 1, 1, 0, -1, -2, 0])
    sag = blotches("sag", (3, 2), 8, 8) * (Y > 1) * (Y < 14)
    return paint("sandstone", layers[(Y + sag) % SIZE] + blotches("layers", (1, 8, 1), 2, 0), 0.055)


def water(name):
    return paint(name, scatter(blotches(name, (2, 5, 2), 5, 1), name, 5, ".777. 6...6", "666", "77"), 0.045)


def foliage(name, count, *motifs):
    return paint(name, scatter(blotches(name, (3, 4, 1)) - 1, name, count, *motifs), 0.12)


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


def draw_all():
    """RGBA bytes by file name."""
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
        "sandstone_side": sandstone(),
        "wood_top": rings(),
        "wood_side": bark(),
        "leaves": foliage("leaves", 20, "65. 554 .41", ".65 554 41.", "55 41"),
        "needles": foliage("needles", 18, "5...5 .4.4. ..1..", "5.. .5. .14", "..6 .5. 41."),
        "acacia": foliage("acacia", 22, "655 .11", "56 41", "5.5 .2."),
        "cactus_top": cactus(rib[np.maximum(abs(2 * X - 15), abs(2 * Y - 15)) // 2 % 4 - 3], "crown"),
        "cactus_side": cactus(rib[X % 4], "ribs"),
        "brick": brick(),
        "planks": planks(),
        "lamp": lamp(),
        "lattice": lattice(),
    }
    return {f"{name}.png": np.rint(pixels).clip(0, 255).astype(np.uint8) for name, pixels in drawn.items()}


if __name__ == "__main__":
    for name, pixels in draw_all().items():
        Image.fromarray(pixels).save(FOLDER / name, optimize=True)
