"""A brick house with a lamp in it, in a classic world, and the views that show its export."""

import numpy as np

import chunkserve
from tests.support import server
from tests.support.editing import fill, set_cell

BOX = "--min=-12,-6,-12", "--max=24,24,22"
# Eye and target.
OUTSIDE, INSIDE = ((24, 16, 27), (5, 5, 5)), ((11, 7.5, 7.5), (1, 6.5, 2.5))


def ramp(rotation):
    return {"type": 1, "rotation": rotation, "side_a": 23, "side_b": 0}


HOUSE = [
    fill((0, -4, 0), (12, 4, 9), "stone"),
    fill((0, 5, 0), (12, 10, 9), "brick"),
    fill((1, 4, 1), (11, 10, 8), "planks"),
    fill((1, 5, 1), (11, 9, 8), "air"),
    *(fill((x, 5, z), (x, 10, z), "wood") for x in (0, 12) for z in (0, 9)),
    *(
        op
        for step in range(5)
        for op in (
            fill((0, 11 + step, step), (12, 11 + step, 9 - step), "planks"),
            fill((0, 11 + step, step), (12, 11 + step, step), ramp(19)),
            fill((0, 11 + step, 9 - step), (12, 11 + step, 9 - step), ramp(18)),
        )
    ),
    fill((2, 6, 10), (4, 8, 10), "glass"),
    fill((7, 5, 12), (12, 6, 12), "lattice"),
    fill((7, -4, 12), (12, 4, 12), "sandstone"),
    set_cell((2, 7, 1), "lamp"),
    set_cell((13, 8, 4), "lamp"),
]


def export_house(folder):
    with chunkserve.open(folder / "world", create=True, generator="classic") as world:
        world.edit(HOUSE)
    flags = "--textures", "--light", "--ao", "--world", folder / "world"
    done = server.chunkserve("export", folder / "house.glb", *BOX, *flags)
    assert done.returncode == 0, done.stderr
    return folder / "house.glb"


def patch(image, left, top, right, bottom):
    """The pixels between these shares of the width and height."""
    box = np.multiply((left, top, right, bottom), image.size * 2).astype(int).tolist()
    return np.asarray(image.convert("RGB").crop(box), float).reshape(-1, 3)


def check_outside(image):
    """Grass has a green top and earth on its sides, and the wall is red with paler mortar."""
    red, green, blue = patch(image, 0.05, 0.65, 0.3, 0.9).T
    assert (green > 1.15 * np.maximum(red, blue)).mean() > 0.6
    assert (red > 1.1 * green).mean() > 0.03
    red, green, _ = patch(image, 0.47, 0.4, 0.55, 0.5).T
    assert red.mean() > 1.3 * green.mean()
    assert green.std() > 6


def check_inside(image):
    """Under even light, the floor is brighter near the lamp than far from it."""
    near, far = patch(image, 0.52, 0.64, 0.66, 0.7), patch(image, 0.05, 0.88, 0.3, 1)
    assert near.mean() > 1.25 * far.mean() > 20
    assert patch(image, 0.605, 0.4, 0.63, 0.44).mean() > 180
