"""What a token lets its bearer do."""

import itertools
from collections.abc import Iterable
from typing import Annotated, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from chunkserve.errors import Refused
from chunkserve.voxels.cell import AIR, MATERIAL_COUNT
from chunkserve.voxels.cell_bytes import sides_in
from chunkserve.voxels.centering import centered_boxes
from chunkserve.voxels.materials import material_table
from chunkserve.voxels.palette import Material, Palette, plain_name
from chunkserve.voxels.size import WorldSize
from chunkserve.voxels.wrapping import contains
from chunkserve.world.edits.authors import DEFAULT_AUTHOR, AdminName, PlayerName
from chunkserve.world.edits.batch import EditBatch
from chunkserve.world.edits.changes import ChangedCells
from chunkserve.world.edits.chunk_changes import ChunkChange
from chunkserve.world.edits.fields import Corners, MaterialSpec
from chunkserve.world.edits.skipping import Marker
from chunkserve.world.history.entries import meeting

DEFAULT_MAX_CELLS = 4096

Finite = Annotated[float, Field(allow_inf_nan=False)]


class Admin(BaseModel):
    """The claims of a token that may do everything."""

    model_config = ConfigDict(frozen=True)

    role: Literal["admin"] = "admin"
    sub: AdminName = DEFAULT_AUTHOR
    exp: Finite | None = None


class AllowedBox(Corners):
    """The cells that a player may change. It holds on every lap, as clients do not wrap coordinates."""


class Player(BaseModel):
    """The claims of a token that may edit within limits."""

    model_config = ConfigDict(frozen=True)

    role: Literal["player"] = "player"
    sub: PlayerName
    exp: Finite
    # With no box a player may only read.
    box: AllowedBox | None = None
    max_cells: Annotated[int, Field(ge=1)] = DEFAULT_MAX_CELLS
    rate: Annotated[Finite, Field(ge=0.001)] = 10
    # What they may place. By default: whatever has an entry, does not move and is breakable.
    materials: Annotated[tuple[MaterialSpec, ...], Field(max_length=MATERIAL_COUNT)] | None = None

    def check_batch(self, batch: EditBatch, size: WorldSize) -> None:
        if self.box is None:
            raise Refused("this token has no box, so it may only read")
        if (count := batch.cell_count()) > self.max_cells:
            raise Refused(
                f"the batch covers {count:,} cells, and this token allows {self.max_cells:,}",
                limit=self.max_cells,
            )
        # The answer to these tells what a cell holds, so they stay inside the box even in a partial batch.
        written = (
            (number, box)
            for number, box in batch.written_boxes()
            if not batch.partial
            or any(getattr(batch.ops[number], name, None) is not None for name in ("expect", "data"))
        )
        for number, box in itertools.chain(written, batch.copied_boxes()):
            if not contains(self.box.box, box, size):
                raise Refused(
                    f"ops.{number} leaves this token's box, {list(self.box.min)} to {list(self.box.max)}",
                    op=number,
                )

    def check_changes(self, changes: ChangedCells, palette: Palette) -> None:
        """Judges what a batch does to the cells, so that the same rules hold for every op."""
        entries = {material.id: material for material in palette.materials}
        for material in sorted({material for sides in changes.sides for material in sides.before}):
            if (entry := entries.get(material)) and not entry.breakable:
                raise Refused(
                    f"players cannot change {entry.name!r}, which is not breakable", material=entry.name
                )
        for material in sorted({material for sides in changes.sides for material in sides.after} - {AIR}):
            if (reason := self._reason_against(entries.get(material))) and changes.places(material):
                name = palette.name_of(material)
                raise Refused(f"this token may not place {name!r}: {reason}", material=name)

    def forbidden_cells(self, palette: Palette, size: WorldSize) -> Marker:
        """Marks the cells that are outside the box, or for which `check_changes` would refuse a batch."""
        assert self.box is not None
        boxes, entries = centered_boxes(self.box.box, size), {entry.id: entry for entry in palette.materials}
        is_unbreakable = material_table(entry.id for entry in entries.values() if not entry.breakable)
        is_placeable = material_table(
            [AIR, *(entry.id for entry in entries.values() if not self._reason_against(entry))]
        )

        def mark(change: ChunkChange) -> NDArray[np.bool_]:
            positions = change.positions()
            is_allowed = meeting(boxes, positions, positions) & is_placeable[change.placed_sides()].all(
                axis=1
            )
            breaks = is_unbreakable[sides_in(change.before)].any(axis=1) & (change.before != change.after)
            return np.asarray(~is_allowed | breaks)

        return mark

    def check_spills(self, material_ids: Iterable[int], palette: Palette) -> None:
        """To let a material out of the box is to place it there, unless the token may place it anyway."""
        for material in material_ids:
            if not self.may_place(material, palette):
                name = palette.name_of(material)
                raise Refused(f"this would open a way for {name!r} to leave this token's box", material=name)

    def may_place(self, material: int, palette: Palette) -> bool:
        return not self._reason_against(
            next((entry for entry in palette.materials if entry.id == material), None)
        )

    def _reason_against(self, entry: Material | None) -> str | None:
        if entry is None:
            return "the palette has no entry for that id"
        if self.materials is not None:
            listed = {plain_name(item) if isinstance(item, str) else item for item in self.materials}
            return None if listed & {entry.id, plain_name(entry.name)} else "its `materials` do not list it"
        if entry.motion != "none":
            return "it moves, so the token's `materials` must list it"
        return None if entry.breakable else "it is not breakable, so the token's `materials` must list it"


Grant = Admin | Player
