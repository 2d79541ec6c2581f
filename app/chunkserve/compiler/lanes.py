"""Short vectors of unsigned integers for kernels, where Numba would not find them in a plain loop.

They are plain LLVM vectors, which it lowers for whichever CPU it runs on.
"""

import operator
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import impl_ret_borrowed
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numba.np.arrayobj import populate_array
from numpy.typing import NDArray

LANES = 16


class Lanes(Protocol):
    """A vector of LANES unsigned integers. It exists only inside kernels."""

    def __and__(self, other: "Lanes") -> "Lanes": ...
    def __invert__(self) -> "Lanes": ...
    def __lshift__(self, bits: int) -> "Lanes": ...
    def __rshift__(self, bits: int) -> "Lanes": ...


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, bits: int) -> None:
        self.bits = bits
        super().__init__(f"chunkserve_lanes{bits}")


def _vector(bits: int, count: int = LANES) -> Any:
    return ir.VectorType(ir.IntType(bits), count)


def _model(manager: Any, lanes: _LanesType) -> Any:
    return models.PrimitiveModel(manager, lanes, _vector(lanes.bits))


register_model(_LanesType)(_model)


def _pointer(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    array = context.make_array(array_type)(context, builder, array)
    if context.enable_boundscheck:
        for lane in (0, LANES - 1):
            cgutils.do_boundscheck(context, builder, builder.add(index, index.type(lane)), array.nitems)
    return builder.bitcast(builder.gep(array.data, [index]), _vector(array_type.dtype.bitwidth).as_pointer())


def _picked(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(first, second, _vector(32, len(lanes))(lanes))


def _in_all(builder: Any, like: Any, value: Any) -> Any:
    first = builder.insert_element(like, value, ir.IntType(32)(0))
    return _picked(builder, first, first, [0] * LANES)


def _define(operation: Callable[..., Any], others: tuple[Any, ...], build: Callable[..., Any]) -> None:
    """Defines an operator whose first operand is a vector of 64-bit words."""
    words = _LanesType(64)
    type_callable(operation)(lambda _: lambda first, _second=None: words if first == words else None)
    lower_builtin(operation, _LanesType, *others)(
        lambda _context, builder, _signature, operands: build(builder, *operands)
    )


_define(operator.and_, (_LanesType,), lambda builder, first, second: builder.and_(first, second))
_define(operator.invert, (), lambda builder, lanes: builder.not_(lanes))
_define(
    operator.lshift,
    (types.Integer,),
    lambda builder, lanes, bits: builder.shl(lanes, _in_all(builder, lanes, bits)),
)
_define(
    operator.rshift,
    (types.Integer,),
    lambda builder, lanes, bits: builder.lshr(lanes, _in_all(builder, lanes, bits)),
)


def _load(_context: Any, array: Any, _index: Any) -> Any:
    def build(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        pointer = _pointer(context, builder, array, *arguments)
        if array.dtype.bitwidth == 8:
            return builder.load(pointer, align=1)
        # In two parts, or on Arm LLVM would fuse it with `halves` into a load that is slower than both.
        pointer = builder.bitcast(pointer, _vector(array.dtype.bitwidth, LANES // 2).as_pointer())
        low, high = (builder.load(builder.gep(pointer, [ir.IntType(32)(part)]), align=1) for part in range(2))
        return _picked(builder, low, high, [*range(LANES)])

    return _LanesType(array.dtype.bitwidth)(array, types.int64), build


def _store(_context: Any, array: Any, _index: Any, _lanes: Any) -> Any:
    def build(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _pointer(context, builder, array, *arguments[:2]), align=1)

    return types.none(array, types.int64, _LanesType(array.dtype.bitwidth)), build


def _zeros_for(_context: Any, array: Any) -> Any:
    return _LanesType(array.dtype.bitwidth)(array), lambda *_: _vector(array.dtype.bitwidth)(None)


def _halves(_context: Any, lanes: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        # LLVM would fold two shuffles in a row, or two truncations, into a slow table lookup.
        if lanes.bits > 16:
            both = builder.bitcast(arguments[0], _vector(lanes.bits // 2, 2 * LANES))
            parts = [_picked(builder, both, both, [*range(part, 2 * LANES, 2)]) for part in range(2)]
        else:
            high = builder.lshr(arguments[0], _vector(lanes.bits)([lanes.bits // 2] * LANES))
            parts = [builder.trunc(part, _vector(lanes.bits // 2)) for part in (arguments[0], high)]
        return context.make_tuple(builder, signature.return_type, parts)

    return types.UniTuple(_LanesType(lanes.bits // 2), 2)(lanes), build


def _joined(_context: Any, lanes: Any, _high: Any) -> Any:
    def build(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        in_turns = [lane // 2 + lane % 2 * LANES for lane in range(2 * LANES)]
        return builder.bitcast(
            _picked(builder, arguments[0], arguments[1], in_turns), _vector(2 * lanes.bits)
        )

    return _LanesType(2 * lanes.bits)(lanes, lanes), build


def _push_equal(_context: Any, lanes: Any, _first: Any, _second: Any) -> Any:
    def build(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        # CPUs have a mean of bytes, which does both at once: (flags + 255 + 1) / 2 = flags / 2 + 128.
        narrow, wide, one = _vector(8), _vector(16), _vector(16)([1] * LANES)
        equal = builder.sext(builder.icmp_unsigned("==", *arguments[1:]), narrow)
        total = builder.add(builder.zext(arguments[0], wide), builder.zext(equal, wide))
        return builder.trunc(builder.lshr(builder.add(total, one), one), narrow)

    return _LanesType(8)(_LanesType(8), lanes, lanes), build


def _mark_nonzero(_context: Any, lanes: Any, _values: Any, _bit: Any) -> Any:
    def build(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        flags, values, bit = arguments
        nonzero = builder.sext(builder.icmp_unsigned("!=", values, values.type(None)), values.type)
        bits = _in_all(builder, values, bit)
        return builder.or_(builder.and_(nonzero, bits), builder.and_(flags, builder.not_(bits)))

    return lanes(lanes, lanes, types.int64), build


def _chosen(comparison: str) -> Callable[[Lanes, Lanes], Lanes]:
    def typed(_context: Any, lanes: Any, _others: Any) -> Any:
        def build(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            return builder.select(builder.icmp_unsigned(comparison, *arguments), *arguments)

        return lanes(lanes, lanes), build

    choose: Callable[[Lanes, Lanes], Lanes] = intrinsic(typed)
    return choose


def _bytes_of(_context: Any, array: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        source = context.make_array(array)(context, builder, arguments[0])
        view, one = context.make_array(signature.return_type)(context, builder), source.nitems.type(1)
        data, length = (
            builder.bitcast(source.data, view.data.type),
            builder.mul(source.nitems, source.itemsize),
        )
        populate_array(view, data, [length], [one], one, source.meminfo)
        return impl_ret_borrowed(context, builder, signature.return_type, view._getvalue())

    return types.uint8[::1](array), build


# All of an array's bytes. Its own `view` takes a quarter of a second to compile.
bytes_of: Callable[[NDArray[Any]], NDArray[np.uint8]] = intrinsic(_bytes_of)
# Of the LANES items from an index, counted through all of the array's dimensions.
load: Callable[[NDArray[Any], int], Lanes] = intrinsic(_load)
store: Callable[[NDArray[Any], int, Lanes], None] = intrinsic(_store)
# As wide as the array's items.
zeros_for: Callable[[NDArray[Any]], Lanes] = intrinsic(_zeros_for)
lesser, greater = _chosen("<"), _chosen(">")
# The low and the high half of each lane, and the way back.
halves: Callable[[Lanes], tuple[Lanes, Lanes]] = intrinsic(_halves)
joined: Callable[[Lanes, Lanes], Lanes] = intrinsic(_joined)
# Moves each lane's byte of flags down a bit, and sets the top one where the other two are equal. The lowest
# must be clear. So 0000 becomes 1000 (equal), then 0100 (not), then 1010 (equal).
push_equal: Callable[[Lanes, Lanes, Lanes], Lanes] = intrinsic(_push_equal)
# Makes one bit of each lane's word of flags say whether the other is not zero.
mark_nonzero: Callable[[Lanes, Lanes, int], Lanes] = intrinsic(_mark_nonzero)
