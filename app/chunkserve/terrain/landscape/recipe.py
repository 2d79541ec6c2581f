"""A landscape's settings, and everything that its kernels need to know of one world."""

from typing import Annotated, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from chunkserve.terrain.landscape.fields import Fields
from chunkserve.terrain.noise import Gradients
from chunkserve.voxels.arrays import IntegerRows

SEA_Y = -1
LOWEST_GROUND_Y = -50
HIGHEST_GROUND_Y = 188


class LandscapeSettings(BaseModel):
    """The `[landscape]` table of a world's config."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    ocean: Annotated[float, Field(ge=0, le=0.9, description="share of the world under the ocean")] = 0.33
    rivers: Annotated[bool, Field(description="rivers through the lowlands")] = True
    mountain_height: Annotated[int, Field(ge=0, le=170, description="cells from foot to peak")] = 150
    biomes: Annotated[bool, Field(description="climates; without them all land is temperate")] = True
    snow_line: Annotated[int, Field(ge=0, le=300, description="its y in a temperate climate")] = 105
    trees: Annotated[float, Field(ge=0, le=1, description="how densely they grow; 0 for none")] = 1.0
    cave_depth: Annotated[int, Field(ge=0, le=48, description="cells under the surface; 0 for no caves")] = 30
    slopes: Annotated[bool, Field(description="wedges on steps; false for whole cubes only")] = True


class LandscapeRecipe(NamedTuple):
    """The seeded tables and the settings that the kernels read."""

    fields: Fields
    gradients: Gradients
    land_octaves: IntegerRows
    cave_octaves: IntegerRows
    salt: int
    ocean: float
    rivers: bool
    mountain_height: int
    biomes: bool
    snow_line: int
    trees: float
    cave_depth: int
