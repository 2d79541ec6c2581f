"""A chunk's key: its wrapped x, y and z in one number. x and z have 16 bits, and y has 8.

    byte   4           3           2          1   0
           x >> 8      z >> 8      x & 255    y   z & 255

So in a world of up to 256 chunks a side, a key is x·65536 + y·256 + z.

The data on a chunk's cells is a record of its own. Its key is the chunk's, with the bit `DATA` set.
"""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

KEY_BITS = 40
DATA = 1 << KEY_BITS

Numbers = TypeVar("Numbers", int, NDArray[np.int64])


def pack_key(x: Numbers, y: Numbers, z: Numbers) -> Numbers:
    return x >> 8 << 32 | z >> 8 << 24 | (x & 255) << 16 | y << 8 | z & 255


def unpack_key(key: Numbers) -> tuple[Numbers, Numbers, Numbers]:
    return key >> 32 << 8 | key >> 16 & 255, key >> 8 & 255, key >> 16 & 0xFF00 | key & 255


def is_data_key(key: int) -> bool:
    return key >= DATA


def key_name(key: int) -> str:
    """The chunk's name, such as `000-255-012`. Its data has the same name."""
    return "{:03}-{:03}-{:03}".format(*unpack_key(key & ~DATA))


def key_bytes(key: int) -> bytes:
    """Three bytes if they are enough, or else five. The key of data has six."""
    return key.to_bytes(6 if is_data_key(key) else 5 if key >> 24 else 3, "big")
