"""The scene graph of a MagicaVoxel file: which models show, and where."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

from chunkserve.errors import Problem
from chunkserve.formats.vox_chunks import Attributes, VoxChunk
from chunkserve.voxels.coordinates import MAX_COORDINATE, Vector

ROOT_NODE = 0
NO_LAYER = -1
MAX_DEPTH = 128
MAX_VISITS = 100_000
_UNROTATED = b"4"


class Axis(NamedTuple):
    """One row of a transform: this coordinate is sign · point[source] + offset."""

    source: int
    sign: int
    offset: int

    def cell(self, source_cell: int) -> int:
        """Transforms a cell's coordinate.

        A cell spans [c, c+1), so a reversed axis takes it to −c − 1, not to −c.
        """
        return self.offset + (source_cell if self.sign > 0 else -source_cell - 1)


class Transform(NamedTuple):
    """A rotation or reflection by whole axes, with a shift."""

    x: Axis = Axis(0, 1, 0)
    y: Axis = Axis(1, 1, 0)
    z: Axis = Axis(2, 1, 0)

    @classmethod
    def shift(cls, by: Vector) -> "Transform":
        return cls(*(Axis(source, 1, offset) for source, offset in enumerate(by)))

    def after(self, inner: "Transform") -> "Transform":
        return Transform(
            *(
                Axis(inner[source].source, sign * inner[source].sign, sign * inner[source].offset + offset)
                for source, sign, offset in self
            )
        )


class _Node(NamedTuple):
    hidden: bool
    layer: int = NO_LAYER
    transform: Transform = Transform()
    children: tuple[int, ...] = ()
    model: int | None = None


class SceneGraph:
    """The nodes and layers of one file."""

    TAGS = (b"nTRN", b"nGRP", b"nSHP", b"LAYR")

    def __init__(self) -> None:
        self.nodes: dict[int, _Node] = {}
        self._hidden_layers: set[int] = set()
        self._visits = 0

    def add(self, chunk: VoxChunk) -> None:
        """Takes a chunk with one of `TAGS`. Of an animation, it keeps the first frame."""
        number, hidden = chunk.integer(), chunk.attributes().get(b"_hidden") == b"1"
        if chunk.tag == b"LAYR":
            if hidden:
                self._hidden_layers.add(number)
        elif number in self.nodes:
            raise Problem(f"the scene graph has two nodes numbered {number}")
        elif chunk.tag == b"nTRN":
            child, _reserved, layer = chunk.integer(), chunk.integer(), chunk.integer()
            frames = [chunk.attributes() for _ in range(chunk.count())]
            first = min(frames, key=_frame_number, default={})
            self.nodes[number] = _Node(hidden, layer, _transform(first), (child,))
        elif chunk.tag == b"nGRP":
            self.nodes[number] = _Node(hidden, children=tuple(chunk.integer() for _ in range(chunk.count())))
        else:
            models = [(chunk.integer(), chunk.attributes()) for _ in range(chunk.count())]
            model, _ = min(models, key=lambda entry: _frame_number(entry[1]), default=(None, None))
            self.nodes[number] = _Node(hidden, model=model)

    def visible_models(self, outer: Transform) -> list[tuple[int, Transform]]:
        """Model numbers in drawing order, each with the transform of its pivot."""
        self._visits = 0
        return list(self._walk(ROOT_NODE, outer, ()))

    def _walk(
        self, number: int, outer: Transform, ancestors: tuple[int, ...]
    ) -> Iterator[tuple[int, Transform]]:
        self._check_visit(number, ancestors)
        node = self.nodes[number]
        if node.hidden or node.layer in self._hidden_layers:
            return
        transform = outer.after(node.transform)
        if node.model is not None:
            yield node.model, transform
        for child in node.children:
            yield from self._walk(child, transform, (*ancestors, number))

    def _check_visit(self, number: int, ancestors: tuple[int, ...]) -> None:
        self._visits += 1
        if number not in self.nodes:
            raise Problem(f"the scene graph lacks node {number}")
        if number in ancestors:
            raise Problem(f"the scene graph has a cycle: node {number} contains itself")
        if len(ancestors) >= MAX_DEPTH:
            raise Problem(f"the scene graph is deeper than the limit of {MAX_DEPTH} nodes")
        # Nodes may be shared, so a small file can describe a huge tree.
        if self._visits > MAX_VISITS:
            raise Problem(f"the scene graph expands to more than the limit of {MAX_VISITS:,} nodes")


def _frame_number(frame: Attributes) -> int:
    return _integers(frame.get(b"_f", b"0"), 1, "frame number")[0]


def _transform(frame: Attributes) -> Transform:
    x, y, z = _integers(frame.get(b"_t", b"0 0 0"), 3, "translation")
    [rotation] = _integers(frame.get(b"_r", _UNROTATED), 1, "rotation")
    return Transform.shift((x, y, z)).after(_rotation(rotation))


@functools.cache
def _rotation(bits: int) -> Transform:
    """Decodes a rotation.

    Bits 0–1 and 2–3 give the sources of x and y, and bits 4, 5 and 6 reverse x, y and z.
    """
    first, second = bits & 3, bits >> 2 & 3
    sources = (first, second, 3 - first - second)
    if not 0 <= bits < 128 or sorted(sources) != [0, 1, 2]:
        raise Problem(f"the scene graph has the rotation {bits}, which is no rotation or reflection")
    return Transform(
        *(Axis(source, -1 if bits >> 4 + row & 1 else 1, 0) for row, source in enumerate(sources))
    )


def _integers(text: bytes, count: int, what: str) -> list[int]:
    try:
        numbers = [int(word) for word in text.split(maxsplit=count - 1)]
    except ValueError:
        numbers = []
    if len(numbers) != count or any(abs(number) > MAX_COORDINATE for number in numbers):
        raise Problem(f"the scene graph has a {what} that cannot be read: {repr(text[:40])[1:]}")
    return numbers
