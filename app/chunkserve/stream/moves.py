"""What a client says on the stream, and when that moves its view."""

import math
from collections.abc import Mapping
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from chunkserve.errors import Problem, describe_invalid
from chunkserve.lod.regions import MAX_LEVEL, Region, padded_boxes
from chunkserve.meshes.gathering import region_etag
from chunkserve.stream.holdings import OUTDATED, Held
from chunkserve.voxels.coordinates import CHUNK_SIZE, MAX_COORDINATE, Vector, chunk_of
from chunkserve.voxels.faces import MeshOptions
from chunkserve.world.snapshot import Snapshot

HYSTERESIS_CELLS = 4

_Cells = Annotated[float, Field(ge=-MAX_COORDINATE, le=MAX_COORDINATE, allow_inf_nan=False)]
_RegionId = Annotated[str, Field(pattern=rf"^[0-{MAX_LEVEL}](/(0|-?[1-9][0-9]{{0,9}})){{3}}$")]


class Move(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    type: Literal["move"]
    position: tuple[_Cells, _Cells, _Cells]
    token: str | None = None
    have: dict[_RegionId, str] | None = None

    @property
    def chunk(self) -> Vector:
        x, y, z = self.position
        return chunk_of((math.floor(x), math.floor(y), math.floor(z)))

    def leaves(self, chunk: Vector) -> bool:
        """Whether it is far enough past that chunk's border to re-centre a view."""
        return any(
            abs(cells - (index + 0.5) * CHUNK_SIZE) >= CHUNK_SIZE / 2 + HYSTERESIS_CELLS
            for cells, index in zip(self.position, chunk, strict=True)
        )


def parse_move(text: str | None, *, first: bool) -> Move:
    """`text` is None for a binary message."""
    if text is None:
        raise Problem('a message must be JSON text, not binary: {"type": "move", "position": [x, y, z]}')
    try:
        move = Move.model_validate_json(text)
    except ValidationError as error:
        raise Problem(_describe(error)) from None
    if not first and (move.token is not None or move.have is not None):
        raise Problem("only the first message may carry token or have")
    return move


def _describe(error: ValidationError) -> str:
    problems = error.errors()
    if problems[0]["type"] == "json_invalid":
        return str(problems[0]["msg"])  # the text itself may hold a token
    if problems[0]["loc"][-1:] == ("[key]",):
        return f"have: {problems[0]['input'][:64]!r} is not a region id, such as '1/3/0/-3'"
    return describe_invalid(item | {"loc": item["loc"] or ("message",)} for item in problems)


def resume(snapshot: Snapshot, have: Mapping[str, str], options: MeshOptions) -> Held:
    """What a client says that it holds, with the stamp that each etag stands for if it is still current."""
    listed = [Region(*map(int, region_id.split("/"))) for region_id in have]
    regions = np.array(listed, np.int64).reshape(-1, 4)
    stamps = snapshot.stamps(padded_boxes(regions)).view(np.int64)
    for region, etag, stamp in zip(listed, have.values(), stamps, strict=True):
        if region_etag(snapshot, region, options, stamp.tobytes()).hex() != etag:
            stamp[:] = OUTDATED
    return np.column_stack([regions, stamps, np.ones(len(regions), np.int64)])
