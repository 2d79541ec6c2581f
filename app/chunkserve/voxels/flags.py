"""Flags as the bits of one number."""

import numpy as np
from numpy.typing import NDArray


def bits_of(flags: NDArray[np.bool_ | np.uint8]) -> int:
    """Packs flags into one number. The first flag is the lowest bit."""
    return int.from_bytes(np.packbits(flags, bitorder="little").data, "little")
