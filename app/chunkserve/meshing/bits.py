"""Bit operations that Numba lacks, as LLVM instructions, which it lowers for whichever CPU it runs on."""

import platform
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from chunkserve.jit import helper

LANES = 64

_IS_ARM = platform.machine() in ("aarch64", "arm64")


@helper
def at(index: int) -> np.uint64:
    """An index that is never negative, which spares Numba's check for one."""
    return np.uint64(index)


@helper
def word(value: Any) -> int:
    """As a signed 64-bit integer. In a kernel `int()` would keep a byte a byte."""
    return np.int64(value)  # type: ignore[return-value]


def _count_zeros(instruction: str) -> Callable[[int], int]:
    def typed(_context: Any, _word: Any) -> Any:
        def build(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            return getattr(builder, instruction)(arguments[0], ir.Constant(ir.IntType(1), 0))

        return types.int64(types.int64), build

    counter: Callable[[int], int] = intrinsic(typed)
    return counter


trailing_zeros = _count_zeros("cttz")
leading_zeros = _count_zeros("ctlz")


def _gather_bits(builder: Any, flags: Any) -> Any:
    """One bit for each of 64 flags."""
    if not _IS_ARM:
        return builder.bitcast(flags, ir.IntType(LANES))
    # Arm has no instruction for this, and pairwise sums beat what LLVM puts in its place.
    weights = ir.VectorType(ir.IntType(8), LANES)
    bits = builder.and_(builder.sext(flags, weights), weights([1 << lane % 8 for lane in range(LANES)]))
    register = ir.VectorType(ir.IntType(8), 16)
    pairwise = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(register, [register, register]), "llvm.aarch64.neon.addp.v16i8"
    )
    lanes = ir.VectorType(ir.IntType(32), 16)
    a, b, c, d = (builder.shuffle_vector(bits, bits, lanes([*range(n, n + 16)])) for n in range(0, LANES, 16))
    fours = builder.call(pairwise, [builder.call(pairwise, [a, b]), builder.call(pairwise, [c, d])])
    words = builder.bitcast(builder.call(pairwise, [fours, fours]), ir.VectorType(ir.IntType(LANES), 2))
    return builder.extract_element(words, ir.IntType(32)(0))


def _equal_items(_context: Any, array_type: Any, _first: Any, _second: Any) -> Any:
    def build(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        array = context.make_array(array_type)(context, builder, arguments[0])

        def load(index: Any) -> Any:
            if context.enable_boundscheck:
                for lane in (0, LANES - 1):
                    cgutils.do_boundscheck(
                        context, builder, builder.add(index, index.type(lane)), array.nitems
                    )
            pointer = ir.VectorType(ir.IntType(array_type.dtype.bitwidth), LANES).as_pointer()
            return builder.load(builder.bitcast(builder.gep(array.data, [index]), pointer), align=1)

        return _gather_bits(builder, builder.icmp_unsigned("==", load(arguments[1]), load(arguments[2])))

    return types.int64(array_type, types.int64, types.int64), build


# Bit i says whether array[first + i] equals array[second + i], for LANES items.
equal_items: Callable[[NDArray[Any], int, int], int] = intrinsic(_equal_items)
