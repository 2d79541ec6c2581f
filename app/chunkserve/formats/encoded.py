"""A file that is made piece by piece, as often as it is asked for."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

Piece = bytes | memoryview


class Encoded(NamedTuple):
    """An encoded file. Each call of `pieces` yields all of its bytes anew."""

    length: int | None  # None if it is only known afterwards
    pieces: Callable[[], Iterator[Piece]]
    # Of its own, beside the meshes or cells that it is made from.
    held_bytes: int = 0
    # Its bytes are made about as fast as a socket takes them, so a trip to another thread would not pay.
    is_quick: bool = False

    @classmethod
    def of(cls, content: bytes) -> "Encoded":
        return cls(len(content), lambda: iter((content,)), is_quick=True)

    def followed_by(self, tail: Sequence[bytes]) -> "Encoded":
        tail_bytes = sum(map(len, tail))
        length = None if self.length is None else self.length + tail_bytes
        return Encoded(length, lambda: itertools.chain(self.pieces(), tail), self.held_bytes + tail_bytes)

    def join(self) -> bytes:
        return b"".join(self.pieces())
