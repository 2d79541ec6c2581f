"""A file that is made piece by piece, as often as it is asked for."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

Piece = bytes | memoryview


class Encoded(NamedTuple):
    length: int | None  # None if it is only known afterwards
    pieces: Callable[[], Iterator[Piece]]
    # Of its own, beside the meshes or cells that it is made from.
    held_bytes: int = 0

    @classmethod
    def of(cls, content: bytes) -> "Encoded":
        return cls(len(content), lambda: iter((content,)))

    def join(self) -> bytes:
        return b"".join(self.pieces())
