"""Block states, and the packed arrays in which files keep their numbers."""

from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.jit import WRITABLE, kernel
from chunkserve.errors import Problem
from chunkserve.formats.minecraft.nbt import Bytes, Tag, longs_of

MAX_STATES = 2**16
# Numbers of states, indexed [x, z, y] as cells are.
Numbers = NDArray[np.uint16]
_Table = Annotated[NDArray[np.uint16], 1]
_Filled = Annotated[NDArray[np.uint16], 3, WRITABLE]


class State(NamedTuple):
    """A kind of block with its properties, such as `oak_stairs[facing=north]`."""

    # Without `minecraft:`.
    name: str
    properties: tuple[tuple[str, str], ...] = ()

    @classmethod
    def parse(cls, text: str) -> "State":
        name, _, rest = text.strip().removesuffix("]").partition("[")
        pairs = (each.partition("=") for each in rest.split(",") if each)
        properties = sorted((key.strip(), value.strip()) for key, _, value in pairs)
        return cls(name.removeprefix("minecraft:"), tuple(properties))


# Stands where a file has no block at all, so that an import leaves the world as it is.
NOTHING = State("")


class StateList:
    """Gives each state a number, in the order of their appearance. `NOTHING` has 0."""

    def __init__(self) -> None:
        self.numbers = {NOTHING: 0}
        self._by_text: dict[str, int] = {}

    def number_of(self, state: State) -> int:
        if state not in self.numbers and len(self.numbers) == MAX_STATES:
            raise Problem(f"it has more than the limit of {MAX_STATES - 1:,} block states")
        return self.numbers.setdefault(state, len(self.numbers))

    def table_of(self, palette: Tag) -> _Table:
        """Returns the number for each entry of a list of `Name` and `Properties`."""
        numbers = []
        for entry in palette.get_list():
            name = entry["Name"].get_string()
            text = name + entry["Properties"].to_snbt() if len(entry) > 1 else name
            if (number := self._by_text.get(text)) is None:
                named = entry["Properties"].get_compound() if "Properties" in entry else {}
                properties = tuple(sorted((key, value.get_string()) for key, value in named.items()))
                number = self._by_text[text] = self.number_of(
                    State(name.removeprefix("minecraft:"), properties)
                )
            numbers.append(number)
        return np.array(numbers, np.uint16)


def unpack_bits(packed: Tag, table: _Table, shape: tuple[int, int, int], least_bits: int) -> Numbers:
    """Reads a long array. Before 1.16, and in a `.litematic`, a number may lie across two longs."""
    longs, count = longs_of(packed), shape[0] * shape[1] * shape[2]
    bits = max(least_bits, (len(table) - 1).bit_length())
    is_tight = len(longs) == -(-count * bits // 64)
    if not is_tight and len(longs) != -(-count // (64 // bits)):
        raise Problem("its blocks do not match its size")
    if not _unpack_bits(longs, bits, is_tight, table, numbers := np.empty(shape, np.uint16)):
        raise Problem("it has a block that its palette lacks")
    return numbers


def unpack_varints(content: bytes, table: _Table, shape: tuple[int, int, int]) -> Numbers:
    if len(content) < shape[0] * shape[1] * shape[2]:
        raise Problem("its blocks do not match its size")
    if not _unpack_varints(np.frombuffer(content, np.uint8), table, numbers := np.empty(shape, np.uint16)):
        raise Problem("its blocks do not match its size and its palette")
    return numbers


@kernel
def _unpack_bits(
    longs: Annotated[NDArray[np.int64], 1], bits: int, is_tight: bool, table: _Table, numbers: _Filled
) -> bool:
    word = shift = 0
    for y in range(numbers.shape[2]):
        for z in range(numbers.shape[1]):
            for x in range(numbers.shape[0]):
                if shift == 64 or (shift + bits > 64 and not is_tight):
                    word, shift = word + 1, 0
                index = longs[word] >> shift & (1 << min(bits, 64 - shift)) - 1
                shift += bits
                if shift > 64:
                    word, shift = word + 1, shift - 64
                    index |= (longs[word] & (1 << shift) - 1) << bits - shift
                if index >= len(table):
                    return False
                numbers[x, z, y] = table[index]
    return True


@kernel
def _unpack_varints(content: Bytes, table: _Table, numbers: _Filled) -> bool:
    position = 0
    for y in range(numbers.shape[2]):
        for z in range(numbers.shape[1]):
            for x in range(numbers.shape[0]):
                index, shift, byte = 0, 0, 128
                while byte >= 128:
                    if position == len(content) or shift > 28:
                        return False
                    byte = int(content[position])
                    index, shift, position = index | (byte & 127) << shift, shift + 7, position + 1
                if index >= len(table):
                    return False
                numbers[x, z, y] = table[index]
    return position == len(content)
