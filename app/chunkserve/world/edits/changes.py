"""All the cells that a change left different, and what they add up to."""

from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple, overload

import numpy as np
from numpy.typing import NDArray

from chunkserve.formats.compression import zstd
from chunkserve.voxels.arrays import Cells, bits_of
from chunkserve.voxels.cell import AIR, USE_COUNT
from chunkserve.voxels.coordinates import CHUNK_CELLS, MAX_COORDINATE, Box, Vector
from chunkserve.voxels.palette import Palette
from chunkserve.world.edits.chunk_changes import (
    Block,
    CellChange,
    ChunkChange,
    DataChanges,
    cell_changes,
    pack_data,
)
from chunkserve.world.edits.differences import (
    KIND_BITS,
    KIND_MASK,
    MASK_BYTES,
    MAX_BLOCK_BYTES,
    compare_cells,
    sides_of_kind,
)

# More changed cells in a chunk than these take less room as a block.
_MAX_LISTED_CELLS = 8
_ZSTD_OPTIONS: dict[int, int] = {
    zstd.CompressionParameter.compression_level: 1,
    # Among so few different bytes, shorter matches are chance, and cost more than they save.
    zstd.CompressionParameter.min_match: 7,
    zstd.CompressionParameter.checksum_flag: True,
}
_EMPTY_BOX = np.repeat([MAX_COORDINATE, -MAX_COORDINATE], 3)
_NO_CELLS, _ALL_CELLS = np.zeros(CHUNK_CELLS, bool), np.ones(CHUNK_CELLS, bool)


class Sides(NamedTuple):
    """The materials of a changed cell."""

    before: tuple[int, int]
    after: tuple[int, int]
    was_shaped: bool
    is_shaped: bool

    def swapped_prisms(self) -> Iterator[tuple[int, int]]:
        """Each material that went, with the one that came. A shape counts as two prisms of its material."""
        (old_a, old_b), (new_a, new_b) = self.before, self.after
        old_b, new_b = old_a if self.was_shaped else old_b, new_a if self.is_shaped else new_b
        if old_a == new_b or old_b == new_a:
            new_a, new_b = new_b, new_a
        return ((old, new) for old, new in ((old_a, new_a), (old_b, new_b)) if old != new)


class ChangedCells(Sequence[CellChange]):
    """The cells that a change left different. Each item is `{"at", "before", "after"}`."""

    def __init__(
        self,
        versions: Iterable[tuple[Vector, Cells, Cells]] = (),
        *,
        unsure_chunks: Container[Vector] = (),
        data_changes: Callable[[Vector], DataChanges] = lambda _: {},
    ) -> None:
        """Each version is a chunk, with its cells before and after. None of those is kept.

        What `unsure_chunks` held before is a guess, so all their cells count as changed. So do the cells
        that `data_changes` gives for a chunk, but `sides` leaves out those of which only the data changed.
        """
        self.parts: list[ChunkChange | Block] = []
        # Those whose cells are as they were, whatever became of their data.
        self.unchanged_chunks: set[Vector] = set()
        self._count, self._kinds = 0, bytearray()
        self._box, self._is_used = _EMPTY_BOX.copy(), np.zeros(USE_COUNT, np.uint8)
        found, kinds = np.empty((3, CHUNK_CELLS), np.uint32), np.empty(CHUNK_CELLS, np.int64)
        block, compressor = np.empty(MAX_BLOCK_BYTES, np.uint8), None
        block_bytes, kind_bytes = block.data, kinds.data
        for chunk, before, after in versions:
            is_forced = _ALL_CELLS if chunk in unsure_chunks else _NO_CELLS
            outputs = found, block, kinds, self._box, self._is_used
            count, kind_count = compare_cells(before, after, is_forced, chunk, *outputs)
            self._kinds += kind_bytes[:kind_count]
            if not count:
                self.unchanged_chunks.add(chunk)
            if data := data_changes(chunk):
                (is_forced := is_forced.copy()).put(list(data), True)
                count, _ = compare_cells(before, after, is_forced, chunk, *outputs)
            self._count += count
            if count > _MAX_LISTED_CELLS or data:
                compressor = compressor or zstd.ZstdCompressor(options=_ZSTD_OPTIONS)
                content = block_bytes[: MASK_BYTES + 8 * count]
                whole = bytes(content) + pack_data(data) if data else content
                frame = compressor.compress(whole, compressor.FLUSH_FRAME)
                self.parts.append(Block(chunk, count, frame))
            elif count:
                indices, old, new = found[:, :count].copy()
                self.parts.append(ChunkChange(chunk, indices.astype(np.uint16), old, new))

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[CellChange]:
        return cell_changes(self.chunks)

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
        return next(cell_changes([self.chunks[number].part(slice(place, place + 1))]))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ChangedCells) and self._content() == other._content()

    @cached_property
    def chunks(self) -> list[ChunkChange]:
        return [part.unpacked() if isinstance(part, Block) else part for part in self.parts]

    def box(self) -> Box:
        """Around all the cells, of which there must be some."""
        x0, y0, z0, x1, y1, z1 = self._box.tolist()
        return Box((x0, y0, z0), (x1, y1, z1))

    def material_bits(self) -> int:
        """A bit for each material that the cells held or hold, and from FIRST_SHAPE_USE on for each shape."""
        return bits_of(self._is_used)

    @cached_property
    def sides(self) -> dict[Sides, int]:
        """How many cells went from which materials to which."""
        counts: Counter[int] = Counter()
        for counted_kind in memoryview(self._kinds).cast("q"):
            counts[counted_kind & KIND_MASK] += counted_kind >> KIND_BITS
        return {Sides(*sides_of_kind(kind)): count for kind, count in counts.items()}

    def places(self, material: int) -> bool:
        """Whether a changed cell holds the material, in whichever byte it changed.

        Only a prism of a wedge that stays just as it was, while the other prism changes, does not count.
        Nor does a cell of which only the data changes.
        """
        return any(material in change.placed_sides() for change in self.chunks)

    def removed_and_placed(self, palette: Palette) -> tuple[dict[str, float], dict[str, float]]:
        """Cells of each material but air. A prism counts half."""
        removed: dict[int, int] = {}
        placed: dict[int, int] = {}
        for sides, count in self.sides.items():
            for old, new in sides.swapped_prisms():
                removed[old] = removed.get(old, 0) + count
                placed[new] = placed.get(new, 0) + count
        return _by_name(removed, palette), _by_name(placed, palette)

    def _content(self) -> list[object]:
        return [
            part if isinstance(part, Block) else (part.chunk, [array.tobytes() for array in part[1:4]])
            for part in self.parts
        ]

    @cached_property
    def _starts(self) -> NDArray[np.int64]:
        return np.cumsum([0, *(len(change.indices) for change in self.chunks)])


def _by_name(prisms: dict[int, int], palette: Palette) -> dict[str, float]:
    return {
        palette.name_of(material): count / 2 if count % 2 else count // 2
        for material, count in sorted(prisms.items())
        if material != AIR
    }
