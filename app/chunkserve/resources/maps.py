"""A picture of part of the world from above."""

import functools
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel, Field

from chunkserve.errors import Problem
from chunkserve.formats.encoded import Encoded
from chunkserve.formats.map_image import Pixels, encode_png, shade_tile
from chunkserve.service.resource import Rendered, Resource, make_stamp
from chunkserve.service.service import Service
from chunkserve.voxels.coordinates import MAX_CELL_Y, MAX_COORDINATE, MIN_CELL_Y, Grid
from chunkserve.voxels.tops import look_down
from chunkserve.voxels.volume import Detail
from chunkserve.world.snapshot import Snapshot

DEFAULT_MAP_CELLS = 4096
MAX_MAP_CELLS = 8192
MAX_MAP_PIXELS = 4096
MAX_MAP_SCALE = 64
_DEFAULT_PIXELS = 1024
_TILE_PIXELS = 64


@dataclass(frozen=True)
class MapResource(Resource):
    """A map as PNG, with +x to the right and +z down. A pixel shows the first of its `scale`² columns."""

    min_x: int
    min_z: int
    columns: int
    rows: int
    scale: int
    format: str = "png"

    def stamp(self, snapshot: Snapshot) -> bytes:
        return make_stamp(snapshot, repr(self), snapshot.stamp(self._grid(0, 0, self.rows, self.columns).box))

    async def render(self, service: Service, snapshot: Snapshot) -> Rendered:
        pixels = np.empty((self.rows, self.columns, 3), np.uint8)
        corners = [
            (row, col)
            for row in range(0, self.rows, _TILE_PIXELS)
            for col in range(0, self.columns, _TILE_PIXELS)
        ]
        await service.builds.map(lambda corner: self._paint(snapshot, pixels, *corner), corners)
        png = await service.builds.run(lambda: encode_png(pixels), bulk=True)
        return Rendered(Encoded.of(png), len(png))

    def _grid(self, row: int, col: int, rows: int, columns: int) -> Grid:
        """Returns these pixels' columns, and one more before them on each axis for the slope."""
        corner = self.min_x + (col - 1) * self.scale, MIN_CELL_Y, self.min_z + (row - 1) * self.scale
        return Grid(corner, (columns + 1, MAX_CELL_Y - MIN_CELL_Y + 1, rows + 1), self.scale)

    def _paint(self, snapshot: Snapshot, pixels: Pixels, row: int, col: int) -> None:
        grid = self._grid(row, col, min(_TILE_PIXELS, self.rows - row), min(_TILE_PIXELS, self.columns - col))
        read = functools.partial(snapshot.sample, detail=Detail.DRAWN)
        tops = look_down(grid, snapshot.classify(grid), read, snapshot.palette.hides)
        shade_tile(tops, self.scale, snapshot.palette.srgb, pixels, row, col)


class MapBox(BaseModel):
    """Which part of the world to draw, as users give it."""

    x: int | None = Field(
        None,
        ge=-MAX_COORDINATE,
        le=MAX_COORDINATE,
        description="The left edge, in cells. By default the map is centred on 0.",
    )
    z: int | None = Field(None, ge=-MAX_COORDINATE, le=MAX_COORDINATE, description="The top edge, in cells.")
    width: int = Field(DEFAULT_MAP_CELLS, ge=1, le=MAX_MAP_CELLS, description="Cells along x.")
    height: int = Field(DEFAULT_MAP_CELLS, ge=1, le=MAX_MAP_CELLS, description="Cells along z.")
    scale: int | None = Field(
        None,
        ge=1,
        le=MAX_MAP_SCALE,
        description="Cells along a pixel, which shows the first. By default the map fits 1,024 pixels.",
    )

    def resource(self) -> MapResource:
        """Returns the map. By default it is centred on the origin, and fits 1,024 pixels."""
        scale = self.scale or -(-max(self.width, self.height) // _DEFAULT_PIXELS)
        columns, rows = -(-self.width // scale), -(-self.height // scale)
        if max(columns, rows) > MAX_MAP_PIXELS:
            raise Problem(
                f"the map would be {columns}×{rows} pixels, and the limit is {MAX_MAP_PIXELS} a side; "
                "raise scale",
                limit=MAX_MAP_PIXELS,
            )
        min_x = -(self.width // 2) if self.x is None else self.x
        min_z = -(self.height // 2) if self.z is None else self.z
        return MapResource(min_x, min_z, columns, rows, scale)
