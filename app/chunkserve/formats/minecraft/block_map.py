"""Reads the file of `--map`: a TOML table from block names to cells, which goes before the rules."""

import tomllib
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from chunkserve.errors import Problem, describe_invalid
from chunkserve.formats.minecraft.states import State
from chunkserve.voxels.cell import MAX_MATERIAL, ROTATIONS

MAX_MAP_BYTES = 1 << 20


class MappedCell(BaseModel):
    """The cell that the user has chosen for a block."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    material: str | Annotated[int, Field(ge=0, le=MAX_MATERIAL)]
    shape: str | None = None
    rotation: Annotated[int, Field(ge=0, lt=ROTATIONS)] = 0


BlockMap = Mapping[State, MappedCell]


def read_block_map(content: bytes) -> BlockMap:
    try:
        table = tomllib.loads(content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise Problem("it is not UTF-8 text: save it as that") from None
    except (ValueError, RecursionError) as error:
        raise Problem(
            f'it is not TOML ({error}); a name with a colon needs quotes, as in "mod:block"'
        ) from None
    block_map: dict[State, MappedCell] = {}
    for name, cell in table.items():
        if not (state := State.parse(name.lower())).name:
            raise Problem(f"{name!r} names no block")
        if state in block_map:
            raise Problem(f"it names {name!r} twice")
        block_map[state] = _checked(name, cell)
    return block_map


def key_for(block_map: BlockMap, state: State) -> State | None:
    """Returns the key that matches the state and names the most properties, if any matches."""
    keys = (
        key for key in block_map if key.name == state.name and set(key.properties) <= set(state.properties)
    )
    return max(keys, key=lambda key: len(key.properties), default=None)


def _checked(name: str, cell: Any) -> MappedCell:
    try:
        return MappedCell.model_validate(cell if isinstance(cell, dict) else {"material": cell})
    except ValidationError as error:
        raise Problem(f"{name!r}: {describe_invalid(error.errors())}") from None
