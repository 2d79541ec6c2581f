"""Array annotations that mypy checks and `chunkserve.compiler.jit` turns into kernel signatures."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.jit import WRITABLE

# Packed cells, indexed [x, z, y], so that a chunk's array is its 16,384 raw bytes.
Cells = Annotated[NDArray[np.uint32], 3]
WritableCells = Annotated[NDArray[np.uint32], 3, WRITABLE]

# One byte for each material id.
MaterialTable = Annotated[NDArray[np.uint8], 1]

Integers = Annotated[NDArray[np.int64], 1]
IntegerRows = Annotated[NDArray[np.int64], 2]


def bits_of(flags: NDArray[np.bool_ | np.uint8]) -> int:
    """Packs flags into one number. The first flag is the lowest bit."""
    return int.from_bytes(np.packbits(flags, bitorder="little").data, "little")
