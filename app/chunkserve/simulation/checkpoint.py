"""Tells a new simulator where it need not look, so that a large world at rest starts without being read.

As of `revision`, every cell that could move lay in an `awake` chunk. Losing the checkpoint loses only time.
"""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, ValidationError

from chunkserve.voxels.palette import Motion, Palette
from chunkserve_storage.documents import CHECKPOINT_DOCUMENT
from chunkserve_storage.keys import KEY_BITS
from chunkserve_storage.reading import TooLarge
from chunkserve_storage.store import Store


class Checkpoint(BaseModel):
    """The chunks that were awake at one revision, and the motions of the materials at that time."""

    format: Literal[1] = 1
    revision: Annotated[int, Field(ge=0)]
    motions: dict[int, Motion]
    awake: list[Annotated[int, Field(ge=0, lt=1 << KEY_BITS)]]

    @classmethod
    def load(cls, store: Store, palette: Palette, revision: int) -> Self | None:
        """Returns the stored checkpoint, or None if there is none for this palette and this history."""
        try:
            checkpoint = cls.model_validate_json(store.document(CHECKPOINT_DOCUMENT) or b"")
        except (ValidationError, TooLarge):
            return None
        return (
            checkpoint
            if checkpoint.motions == motions_of(palette) and checkpoint.revision <= revision
            else None
        )


def motions_of(palette: Palette) -> dict[int, Motion]:
    return {material.id: material.motion for material in palette.materials if material.motion != "none"}
