"""`max` and `min` of a float and a constant. On Arm they take one instruction, and Python's take two."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


def _bounded(instruction: str) -> Callable[[float, float], float]:
    def typed(_context: Any, _value: Any, _bound: Any) -> Any:
        def build(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            shape = ir.FunctionType(ir.DoubleType(), [ir.DoubleType()] * 2)
            return builder.call(cgutils.get_or_insert_function(builder.module, shape, instruction), arguments)

        return types.float64(types.float64, types.float64), build

    bounded: Callable[[float, float], float] = intrinsic(typed)
    return bounded


# A zero may come out with either sign.
at_least = _bounded("llvm.maxnum.f64")
at_most = _bounded("llvm.minnum.f64")
