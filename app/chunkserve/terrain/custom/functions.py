"""The functions that formulas may call."""

import functools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from chunkserve.terrain.custom import program as op
from chunkserve.terrain.custom.assembler import Assembler
from chunkserve.terrain.custom.recipe import MAX_OPERATIONS


class Function(NamedTuple):
    """How a function of the formulas is called."""

    usage: str
    argument_counts: Sequence[int]
    settings: tuple[str, ...] = ()


class Setting(NamedTuple):
    """A keyword argument of a function, with its default and its range."""

    default: float
    least: float
    greatest: float
    is_whole: bool

    def allows(self, value: float) -> bool:
        return self.least <= value <= self.greatest and (value.is_integer() or not self.is_whole)

    def __str__(self) -> str:
        return f"a {'whole ' * self.is_whole}number from {self.least:,} to {self.greatest:,}"


_TWO_OR_MORE = range(2, 2 * MAX_OPERATIONS)
FUNCTIONS = {
    "noise": Function(
        "noise(x, z, size=, octaves=, seed=), or with x, y, z", (2, 3), ("size", "octaves", "seed")
    ),
    "random": Function("random(x, z, seed=), or with x, y, z", (2, 3), ("seed",)),
    "image": Function('image("file.png", x, z)', (3,)),
    "abs": Function("abs(a)", (1,)),
    "min": Function("min(a, b, …)", _TWO_OR_MORE),
    "max": Function("max(a, b, …)", _TWO_OR_MORE),
    "floor": Function("floor(a)", (1,)),
    "round": Function("round(a)", (1,)),
    "sign": Function("sign(a)", (1,)),
    "sqrt": Function("sqrt(a)", (1,)),
    "pow": Function("pow(a, exponent)", (2,)),
    "exp": Function("exp(a)", (1,)),
    "log": Function("log(a)", (1,)),
    "sin": Function("sin(radians)", (1,)),
    "cos": Function("cos(radians)", (1,)),
    "clamp": Function("clamp(a, low, high)", (3,)),
    "mix": Function("mix(a, b, share)", (3,)),
    "smoothstep": Function("smoothstep(low, high, a)", (3,)),
}
SETTINGS = {
    "size": Setting(64.0, 0.125, 2**24, is_whole=False),
    "octaves": Setting(1, 1, 16, is_whole=True),
    "seed": Setting(0, -(2**31), 2**32, is_whole=True),
}
_ONE_STEP = {
    "abs": op.ABS,
    "floor": op.FLOOR,
    "round": op.ROUND,
    "sqrt": op.SQRT,
    "exp": op.EXP,
    "log": op.LOG,
}


def call_function(steps: Assembler, name: str, arguments: Sequence[int], given: Mapping[str, float]) -> int:
    size, octaves, seed = (given.get(key, setting.default) for key, setting in SETTINGS.items())
    match name, *arguments:
        case "noise", *_:
            return steps.noise(arguments, size, int(octaves), int(seed))
        case "random", *_:
            return steps.random(arguments, int(seed))
        case "min" | "max", *_:
            return functools.reduce(
                functools.partial(steps.apply, op.MIN if name == "min" else op.MAX), arguments
            )
        case "sin" | "cos", int(a):
            return steps.apply(op.SINE, a, first=int(name == "cos"))
        case "sign", int(a):
            zero = steps.constant(0)
            return steps.apply(op.SUBTRACT, steps.apply(op.LESS, zero, a), steps.apply(op.LESS, a, zero))
        case "pow", int(a), int(exponent):
            return _power(steps, a, exponent)
        case "clamp", int(a), int(low), int(high):
            return steps.apply(op.MIN, steps.apply(op.MAX, a, low), high)
        case "mix", int(a), int(b), int(share):
            rest = steps.apply(op.SUBTRACT, steps.constant(1), share)
            return steps.apply(op.ADD, steps.apply(op.MULTIPLY, a, rest), steps.apply(op.MULTIPLY, b, share))
        case "smoothstep", int(low), int(high), int(a):
            past_low, span = steps.apply(op.SUBTRACT, a, low), steps.apply(op.SUBTRACT, high, low)
            return steps.apply(op.SMOOTH, steps.apply(op.DIVIDE, past_low, span))
    return steps.apply(_ONE_STEP[name], *arguments)


def _power(steps: Assembler, a: int, exponent: int) -> int:
    """Adds the steps of a power.

    Powers of a negative number are 0, as its root is, unless the exponent is whole.
    """
    if steps.value_of(exponent) == 2:
        return steps.apply(op.MULTIPLY, a, a)
    zero, one, two = map(steps.constant, range(3))
    parity = steps.apply(op.REMAINDER, steps.apply(op.ABS, exponent), two)
    if_negative = steps.apply(
        op.SUBTRACT, steps.apply(op.EQUAL, parity, zero), steps.apply(op.EQUAL, parity, one)
    )
    sign = steps.apply(op.SELECT, steps.apply(op.LESS, a, zero), if_negative, one)
    return steps.apply(op.MULTIPLY, sign, steps.apply(op.POWER, steps.apply(op.ABS, a), exponent))
