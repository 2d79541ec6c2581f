"""The data on a draft's cells. An object lasts as long as its cell keeps its material."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chunkserve.errors import Conflict, Problem, Refused
from chunkserve.formats.cell_data import Data, data_of, is_same_json, text_of
from chunkserve.formats.chunk_data import MAX_CHUNK_DATA_BYTES, ChunkData
from chunkserve.voxels.arrays import Cells, WritableCells
from chunkserve.voxels.cell import AIR, describe_cell
from chunkserve.voxels.coordinates import Box, Vector, chunk_of
from chunkserve.world.data.members import Members, members_of, only
from chunkserve.world.edits.chunk_changes import (
    ChunkChange,
    DataChanges,
    cell_positions,
    index_of,
    indices_within,
)
from chunkserve.world.edits.group import CommitGroup
from chunkserve.world.overlap import chunks_of

# Players cannot fill a chunk, so the game itself always has room there.
MAX_PLAYER_CHUNK_BYTES = MAX_CHUNK_DATA_BYTES // 4
MAX_PLAYER_BATCH_BYTES = 1 << 20


class OpenChunk(NamedTuple):
    """A draft's own copy of a chunk's cells, with what the chunk held before and what was generated."""

    cells: WritableCells
    before: Cells
    generated: Cells


class _OpenData:
    """The data of one chunk: a stored record, and the texts that have been written over it."""

    def __init__(self, stored: ChunkData, cells: Cells) -> None:
        self.stored = stored
        self.written: dict[int, bytes] = {}
        self.marks = stored.marks()
        self.text_bytes = stored.text_bytes
        self._cells = cells

    def text(self, index: int) -> bytes:
        return self.written[index] if index in self.written else self.stored.text(index)

    def put(self, index: int, text: bytes) -> None:
        self.text_bytes += len(text) - len(self.text(index))
        self.written[index], self.marks[index] = text, bool(text)

    def follow(self, cells: Cells, members: Members) -> None:
        """Drops the data of each cell whose material has changed since the last call."""
        if cells.tobytes() != self._cells.tobytes():
            if len(indices := self.marked_differences(self._cells, cells)):
                old, new = (members.material_of(each.take(indices)) for each in (self._cells, cells))
                for index in indices[old != new].tolist():
                    self.put(index, b"")
            self._cells = cells.copy()

    def marked_differences(self, cells: Cells, other: Cells) -> NDArray[np.intp]:
        return np.flatnonzero((cells != other).ravel() & self.marks)


class DraftData:
    """Reads and writes the data on a draft's cells, as far as the draft's author may."""

    def __init__(self, group: CommitGroup, open_chunk: Callable[[Vector], OpenChunk]) -> None:
        # A player reads only public members, and writes only editable ones.
        self.is_by_player = False
        self.written_bytes = 0
        self.max_written_bytes = math.inf
        self._group = group
        self._size = group.snapshot.size
        self._open_chunk = open_chunk
        self._members = members_of(group.snapshot.palette)
        self._opened: dict[int, _OpenData] = {}

    def limit_to_player(self) -> None:
        self.is_by_player, self.max_written_bytes = True, MAX_PLAYER_BATCH_BYTES

    def keys_with_data(self, keys: list[int]) -> set[int]:
        """Returns those of the chunks that have data, or had it before this draft."""
        return self._group.keys_with_data(keys) | self._opened.keys() & keys

    def follow(self, box: Box) -> None:
        """Drops the data whose material has gone from the box, so that a later write cannot bring it back."""
        for chunk in self._chunks_with_data(box):
            self._open(chunk)

    def texts_in(self, box: Box) -> Iterator[tuple[Vector, bytes]]:
        for chunk in self._chunks_with_data(box):
            opened, _ = self._open(chunk)
            indices = indices_within(box, chunk, np.flatnonzero(opened.marks).astype(np.uint16))
            positions = map(tuple, cell_positions(np.array(chunk), indices).tolist())
            yield from zip(positions, map(opened.text, indices.tolist()), strict=True)

    def is_as_left_by(self, change: ChunkChange) -> NDArray[np.bool_]:
        """Returns which of the change's cells have the data that it left them with."""
        opened, _ = self._open(change.chunk)
        is_same = ~opened.marks
        for index, (_, after) in change.data.items():
            is_same[index] = opened.text(index) == after
        return is_same[change.indices]

    def put_texts(self, chunk: Vector, texts: Mapping[int, bytes]) -> None:
        """Replaces whole objects with texts that were checked before. Write their cells first."""
        opened, _ = self._open(chunk)
        earlier_bytes = opened.text_bytes
        for index, text in texts.items():
            opened.put(index, text)
        self._check_room(chunk, opened, earlier_bytes)
        self.written_bytes += sum(map(len, texts.values()))
        self.check_written(self.written_bytes)

    def restore(self, change: ChunkChange) -> None:
        """Gives cells of this draft's own change the data that they began with. Put the cells back first."""
        opened, _ = self._open(change.chunk)
        for index in change.data.keys() & change.indices.tolist():
            opened.put(index, opened.stored.text(index))
        self._check_room(change.chunk, opened, opened.stored.text_bytes)

    def _check_room(self, chunk: Vector, opened: _OpenData, earlier_bytes: int) -> None:
        limit = MAX_PLAYER_CHUNK_BYTES if self.is_by_player else MAX_CHUNK_DATA_BYTES
        if opened.text_bytes > max(limit, earlier_bytes):
            who = "a player may store data in a chunk only up to" if self.is_by_player else "a chunk holds"
            raise Problem(f"{who} {limit:,} bytes of data, and the chunk {list(chunk)} is full", limit=limit)

    def check_written(self, written_bytes: int) -> None:
        if written_bytes > (limit := self.max_written_bytes):
            raise Problem(f"the batch writes more than the limit of {limit:,} bytes of data", limit=limit)

    def replace(self, at: Vector, data: Data) -> None:
        """Replaces the object. For a player, the members that are not editable stay."""
        text, _, material = self._read(at)
        self._check_editable(data, material)
        self._write(at, material, self._not_editable(text, material) | data)

    def carry(self, at: Vector, text: bytes) -> None:
        """As `replace`, but it leaves out the members that the author may not write."""
        if self.is_by_player:
            self.replace(at, only(data_of(text), self._members.editable[self._read(at)[2]]))
        else:
            self.put_texts(chunk_of(at), {index_of(at): text})

    def clear(self, box: Box, is_cleared: Callable[[Vector], bool] = lambda _: True) -> None:
        """Removes all that the author may remove."""
        for at, _ in list(self.texts_in(box)):
            if is_cleared(at):
                self.carry(at, b"")

    def update(self, at: Vector, changed: Data, expected: Data) -> None:
        """Sets members, and removes those that are None. An expected None matches a missing member."""
        text, cell, material = self._read(at)
        self._check_editable([*changed, *expected], material)
        data = data_of(text)
        if not all(is_same_json(data.get(name), value) for name, value in expected.items()):
            shown = self._members.shown(text, material, sees_private=not self.is_by_player)
            raise Conflict(
                f"the data at {list(at)} is not as expected, so nothing was changed",
                at=list(at),
                found=describe_cell(cell),
                data=only(shown, expected),
            )
        removed = {name for name, value in changed.items() if value is None}
        self._write(at, material, only(data | changed, (data.keys() | changed.keys()) - removed))

    def changes_in(self, key: int, chunk: OpenChunk) -> DataChanges:
        """Returns the data before and after, for each cell that has some and has changed in any way."""
        opened = self._follow(key, chunk)
        turned = opened.marked_differences(chunk.before, chunk.cells).tolist()
        changes = {index: (opened.stored.text(index), opened.text(index)) for index in turned}
        for index, text in opened.written.items():
            if text != (stored := opened.stored.text(index)):
                changes[index] = stored, text
        return changes

    def add_to_group(self) -> None:
        for key, opened in self._opened.items():
            if opened.written and (record := opened.stored.updated(opened.written)).raw != opened.stored.raw:
                self._group.put_data(key, record)

    def _chunks_with_data(self, box: Box) -> list[Vector]:
        if not self._opened and not self._group.has_data:
            return []
        chunks = list(chunks_of(box))
        found = self.keys_with_data(keys := list(map(self._size.key_of, chunks)))
        return [chunk for chunk, key in zip(chunks, keys, strict=True) if key in found]

    def _open(self, chunk: Vector) -> tuple[_OpenData, Cells]:
        open_chunk = self._open_chunk(chunk)
        return self._follow(self._size.key_of(chunk), open_chunk), open_chunk.cells

    def _follow(self, key: int, chunk: OpenChunk) -> _OpenData:
        if (opened := self._opened.get(key)) is None:
            opened = self._opened[key] = _OpenData(self._group.chunk_data(key), chunk.before)
        opened.follow(chunk.cells, self._members)
        return opened

    def _read(self, at: Vector) -> tuple[bytes, int, int]:
        """Returns the cell's text, the cell, and its material."""
        (opened, cells), index = self._open(chunk_of(at)), index_of(at)
        return opened.text(index), cells.item(index), int(self._members.material_of(cells.item(index)))

    def _write(self, at: Vector, material: int, data: Data) -> None:
        if data and material == AIR:
            raise Problem(f"the cell at {list(at)} is air, which cannot hold data", at=list(at))
        self.put_texts(chunk_of(at), {index_of(at): text_of(data)})

    def _not_editable(self, text: bytes, material: int) -> Data:
        data = data_of(text) if self.is_by_player else {}
        return only(data, data.keys() - self._members.editable[material])

    def _check_editable(self, names: Iterable[str], material: int) -> None:
        """It goes by the palette alone, so that its answer does not tell which members there are."""
        if (
            self.is_by_player
            and material != AIR
            and (others := set(names) - self._members.editable[material])
        ):
            name = self._group.snapshot.palette.name_of(material)
            raise Refused(
                f"the member {min(others)[:64]!r} of {name!r} is not `editable` for players",
                material=name,
            )
