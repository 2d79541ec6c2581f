"""The cells that a change left different, with what they held before and after."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple, TypedDict, overload

import numpy as np
from numpy.typing import NDArray

from chunkserve.voxels.arrays import Cells, IntegerRows
from chunkserve.voxels.cell import AIR, Cell
from chunkserve.voxels.coordinates import CHUNK_SHIFT, CHUNK_SIZE, Box, Vector, first_cell
from chunkserve.voxels.differences import count_sides, find_bounds, find_differences
from chunkserve.voxels.palette import Palette

# The x, y and z within its chunk of each of a chunk's cells.
_OFFSETS = np.indices((CHUNK_SIZE,) * 3).reshape(3, -1)[[0, 2, 1]].astype(np.uint8)
_ALL_INDICES = np.arange(CHUNK_SIZE**3, dtype=np.uint16)


class CellChange(TypedDict):
    at: list[int]
    before: dict[str, int]
    after: dict[str, int]


class ChunkChange(NamedTuple):
    # x and z are wrapped to lie around 0.
    chunk: Vector
    # Places in the chunk's flat array, in rising order.
    indices: NDArray[np.uint16]
    before: NDArray[np.uint32]
    after: NDArray[np.uint32]

    @classmethod
    def between(cls, chunk: Vector, before: Cells, after: Cells) -> "ChunkChange":
        indices, old, new = find_differences(before, after)
        if len(indices) == before.size:  # spares a large write as much memory again
            return cls(chunk, _ALL_INDICES, before.ravel(), after.ravel())
        return cls(chunk, indices, old, new)

    def positions(self) -> IntegerRows:
        return cell_positions(np.array(self.chunk), self.indices)

    def box(self) -> Box:
        (x, y, z), (x0, y0, z0, x1, y1, z1) = first_cell(self.chunk), find_bounds(self.indices)
        return Box((x + x0, y + y0, z + z0), (x + x1, y + y1, z + z1))

    def part(self, which: slice | NDArray[np.bool_]) -> "ChunkChange":
        return ChunkChange(self.chunk, self.indices[which], self.before[which], self.after[which])


def cell_positions(chunks: NDArray[np.integer], indices: NDArray[np.uint16]) -> IntegerRows:
    """Rows of x, y and z, for indices into one chunk or into a chunk each."""
    return (chunks.astype(np.int64) << CHUNK_SHIFT) + _OFFSETS.take(indices, axis=1).T


class Sides(NamedTuple):
    """The materials of a changed cell."""

    before: tuple[int, int]
    after: tuple[int, int]

    def swapped_prisms(self) -> Iterator[tuple[int, int]]:
        """Each material that went, with the one that came. A prism that only turned did neither."""
        (old_a, old_b), (new_a, new_b) = self
        if old_a == new_b or old_b == new_a:
            new_a, new_b = new_b, new_a
        return ((old, new) for old, new in ((old_a, new_a), (old_b, new_b)) if old != new)


class ChangedCells(Sequence[CellChange]):
    """Each item is `{"at", "before", "after"}`, and is made when it is asked for."""

    def __init__(self, chunks: Iterable[ChunkChange] = ()) -> None:
        self.chunks = [change for change in chunks if len(change.indices)]
        self._count = sum(len(change.indices) for change in self.chunks)

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[CellChange]:
        return itertools.chain.from_iterable(map(_cell_changes, self.chunks))

    @overload
    def __getitem__(self, index: int) -> CellChange: ...
    @overload
    def __getitem__(self, index: slice) -> list[CellChange]: ...
    def __getitem__(self, index: int | slice) -> CellChange | list[CellChange]:
        if isinstance(index, slice):
            return [self[number] for number in range(self._count)[index]]
        place = range(self._count)[index]
        number = int(self._starts.searchsorted(place, "right")) - 1
        place -= self._starts[number]
        return next(_cell_changes(self.chunks[number].part(slice(place, place + 1))))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ChangedCells) and self._content() == other._content()

    def box(self) -> Box:
        """Around all the cells, of which there must be some."""
        lows, highs = zip(*(change.box() for change in self.chunks), strict=True)
        (x0, y0, z0), (x1, y1, z1) = map(min, zip(*lows, strict=True)), map(max, zip(*highs, strict=True))
        return Box((x0, y0, z0), (x1, y1, z1))

    @cached_property
    def sides(self) -> dict[Sides, int]:
        """How many cells went from which materials to which."""
        counts: Counter[int] = Counter()
        for _, _, before, after in self.chunks:
            for kind, count in count_sides(before, after).tolist():
                counts[kind] += count
        return {
            Sides((kind & 255, kind >> 8 & 255), (kind >> 16 & 255, kind >> 24)): count
            for kind, count in counts.items()
        }

    def removed_and_placed(self, palette: Palette) -> tuple[dict[str, float], dict[str, float]]:
        """Cells of each material but air. A prism counts half."""
        removed: dict[int, int] = {}
        placed: dict[int, int] = {}
        for sides, count in self.sides.items():
            for old, new in sides.swapped_prisms():
                removed[old] = removed.get(old, 0) + count
                placed[new] = placed.get(new, 0) + count
        return _by_name(removed, palette), _by_name(placed, palette)

    def _content(self) -> list[tuple[Vector, list[bytes]]]:
        return [(change.chunk, [array.tobytes() for array in change[1:]]) for change in self.chunks]

    @cached_property
    def _starts(self) -> NDArray[np.int64]:
        return np.cumsum([0, *(len(change.indices) for change in self.chunks)])


def _cell_changes(change: ChunkChange) -> Iterator[CellChange]:
    columns = change.positions().tolist(), change.before.tolist(), change.after.tolist()
    for at, before, after in zip(*columns, strict=True):
        yield {"at": at, "before": Cell.unpack(before)._asdict(), "after": Cell.unpack(after)._asdict()}


def _by_name(prisms: dict[int, int], palette: Palette) -> dict[str, float]:
    return {
        palette.name_of(material): count / 2 if count % 2 else count // 2
        for material, count in sorted(prisms.items())
        if material != AIR
    }
