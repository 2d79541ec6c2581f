"""Bit operations that Numba lacks, as LLVM instructions, which it lowers for whichever CPU it runs on."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

WORD_BITS = 64

# Converts an index that is never negative, which spares Numba's check for one.
at: Callable[[int], np.uint64] = np.uint64
# Converts to a signed 64-bit integer. In a kernel, `int()` would leave a byte as a byte.
word = cast(Callable[[Any], int], np.int64)


def _count_zeros(instruction: str) -> Callable[[int], int]:
    def typed(_context: Any, _word: Any) -> Any:
        def build(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            return getattr(builder, instruction)(arguments[0], ir.Constant(ir.IntType(1), 0))

        return types.int64(types.int64), build

    counter: Callable[[int], int] = intrinsic(typed)
    return counter


trailing_zeros = _count_zeros("cttz")
leading_zeros = _count_zeros("ctlz")
