"""Caves: two webs of winding tunnels that swell into halls, and now and then climb to the surface."""

import numpy as np

from chunkserve.jit import routine
from chunkserve.terrain.columns import CAVE_HIGH_Y, CAVE_LOW_Y, CAVES, GROUND_Y, Columns
from chunkserve.terrain.landscape.land import HEIGHT, PATCHES, smoothstep
from chunkserve.terrain.landscape.recipe import SEA_Y, Recipe
from chunkserve.terrain.noise import Footprint, Layers, gradient_noise

# Each web's course, then each web's depth, which also sets the other web's width.
CAVE_FREQUENCIES = (27, 21, 43, 37)


@routine
def dig_caves(recipe: Recipe, footprint: Footprint, land: Layers, margin: int, columns: Columns) -> None:
    """`land` reaches `margin` columns past the footprint on every side."""
    noise = gradient_noise(recipe.gradients, recipe.cave_octaves, footprint)
    for cave in range(CAVES):
        for i in range(columns.shape[0]):
            for k in range(columns.shape[1]):
                off_course = abs(noise[cave, i, k] + 0.045 * land[PATCHES, i + margin, k + margin])
                swell = noise[CAVES + (cave ^ 1), i, k]
                width = 0.022 + 0.07 * swell + 0.3 * max(swell - 0.3, 0.0)
                if off_course >= width:
                    continue
                height = land[HEIGHT, i + margin, k + margin]
                width *= smoothstep(SEA_Y + 3, SEA_Y + 7, height)  # they close before they reach water
                if off_course >= width:
                    continue
                half_height = min(1.2 + 32 * width, 5.0) * np.sqrt(
                    1 - off_course * off_course / (width * width)
                )
                share = min(max(0.42 + 0.25 * cave + 1.1 * noise[CAVES + cave, i, k], 0.0), 1.0)
                middle = height - share * max(recipe.cave_depth - 5, 0)
                column = columns[i, k]
                low = max(int(np.ceil(middle - 0.7 * half_height)), column[GROUND_Y] - recipe.cave_depth)
                column[CAVE_LOW_Y + 2 * cave] = low
                column[CAVE_HIGH_Y + 2 * cave] = min(
                    int(np.ceil(middle + 1.3 * half_height)), column[GROUND_Y]
                )
