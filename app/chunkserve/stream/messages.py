"""What a client says on the stream, and when that moves its view."""

import math
import re
from collections.abc import Mapping
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Discriminator, Field, TypeAdapter, ValidationError

from chunkserve.errors import Problem, describe_invalid
from chunkserve.lod.regions import MAX_LEVEL
from chunkserve.stream.held_rows import Held
from chunkserve.stream.holdings import etag_number, resumed
from chunkserve.voxels.coordinates import CHUNK_SIZE, MAX_COORDINATE, Vector, chunk_of

HYSTERESIS_CELLS = 4

_ETAG = re.compile(r"(?!0{16})[0-9a-f]{16}")
_NO_SUCH_ETAG = -1
_Cells = Annotated[float, Field(ge=-MAX_COORDINATE, le=MAX_COORDINATE, allow_inf_nan=False)]
_RegionId = Annotated[str, Field(pattern=rf"^[0-{MAX_LEVEL}](/(0|-?[1-9][0-9]{{0,9}})){{3}}$")]
_Count = Annotated[int, Field(ge=0, le=2**53)]


class _Message(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class Ping(_Message):
    """Asks for a sign of life, since a page cannot see the WebSocket's own pings."""

    type: Literal["ping"]


class Sync(_Message):
    """Asks for an update that says when the client has everything up to a revision."""

    type: Literal["sync"]
    id: _Count
    revision: _Count = 0


class Renewal(_Message):
    """Gives the stream a new token."""

    type: Literal["token"]
    token: str


class MoveMessage(_Message):
    """Says where the player is. The first one may also give a token and the regions that the client holds."""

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
        (x, y, z), (i, j, k) = self.position, chunk
        low, high = -HYSTERESIS_CELLS, CHUNK_SIZE + HYSTERESIS_CELLS
        x, y, z = x - i * CHUNK_SIZE, y - j * CHUNK_SIZE, z - k * CHUNK_SIZE
        return not (low < x < high and low < y < high and low < z < high)


Message = MoveMessage | Ping | Sync | Renewal
_MESSAGE = TypeAdapter[Message](Annotated[Message, Discriminator("type")]).validator


def parse_message(text: str | bytes | None, *, first: bool) -> Message:
    """`text` is None for a binary message."""
    if text is None:
        raise Problem('a message must be JSON text, not binary: {"type": "move", "position": [x, y, z]}')
    try:
        message: Message = _MESSAGE.validate_json(text)
    except ValidationError as error:
        raise Problem(_describe(error)) from None
    if first and not isinstance(message, MoveMessage):
        raise Problem("the first message must be a move")
    if (
        not first
        and isinstance(message, MoveMessage)
        and (message.token is not None or message.have is not None)
    ):
        raise Problem("only the first message may be a move with token or have")
    return message


def _describe(error: ValidationError) -> str:
    problems = error.errors()
    if problems[0]["type"] == "json_invalid":
        return str(problems[0]["msg"])  # the text itself may hold a token
    if problems[0]["type"].startswith("union_tag"):
        return "type: Input should be 'move', 'ping', 'sync' or 'token'"
    if problems[0]["loc"][-1:] == ("[key]",):
        return f"have: {problems[0]['input'][:64]!r} is not a region id, such as '1/3/0/-3'"
    return describe_invalid(item | {"loc": item["loc"][1:] or ("message",)} for item in problems)


def resume(have: Mapping[str, str]) -> Held:
    regions = np.array([name.split("/") for name in have], np.int64).reshape(-1, 4)
    etags = [
        etag_number(bytes.fromhex(etag)) if _ETAG.fullmatch(etag) else _NO_SUCH_ETAG for etag in have.values()
    ]
    return resumed(regions, etags)
