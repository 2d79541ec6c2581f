"""Turns formulas into steps. Nothing in them is ever executed."""

import ast
import keyword
import math
from collections.abc import Callable, Generator, Mapping

from chunkserve.errors import Problem
from chunkserve.terrain.custom import program as op
from chunkserve.terrain.custom.assembler import Assembler
from chunkserve.terrain.custom.functions import FUNCTIONS, SETTINGS, call_function
from chunkserve.terrain.custom.recipe import MAX_OPERATIONS, Mistake, Place, suggest
from chunkserve.terrain.custom.syntax import TOO_MANY, FormulaText, describe_unknown_function, parse
from chunkserve.terrain.custom.wrapping import stepping_at_wrap
from chunkserve.terrain.heightmap import Levels

_OPERATORS = {
    ast.Add: op.ADD,
    ast.Sub: op.SUBTRACT,
    ast.Mult: op.MULTIPLY,
    ast.Div: op.DIVIDE,
    ast.FloorDiv: op.DIVIDE,
    ast.Mod: op.REMAINDER,
}
# −a is 0 − a.
_WITH_ZERO = {ast.USub: op.SUBTRACT, ast.UAdd: op.ADD}
_COMPARISONS = {
    ast.Lt: op.LESS,
    ast.Gt: op.LESS,
    ast.LtE: op.AT_MOST,
    ast.GtE: op.AT_MOST,
    ast.Eq: op.EQUAL,
    ast.NotEq: op.EQUAL,
}
_SYNTAX = "a formula has numbers, names, calls, + - * / % // **, comparisons, and, or, not, and if … else"
_NO_CONDITION = (
    "this is a number, and a condition belongs here: compare it with something, as in y < height or a != 0"
)
_NOISE_SEAM = (
    "this noise has a step where the world wraps, and dividing x and z makes it nearly flat. "
    "Leave them as they are, and give the width of its features: noise(x, z, size=30)"
)
_WAVE_SEAM = (
    "this wave has a step where the world wraps. It has none if its length divides the world's size, "
    "as 128 does in sin(2 * pi * x / 128)"
)
_SEAMS = {"noise": _NOISE_SEAM, "sin": _WAVE_SEAM, "cos": _WAVE_SEAM}

# Yields each part that it needs and is sent its register, so that a long formula takes no deep recursion.
_Reading = Generator[tuple[FormulaText, ast.expr], int, int]


class Formulas:
    """The formulas of one file, which share its values and its limit of operations."""

    def __init__(
        self,
        assembler: Assembler,
        values: Mapping[str, str],
        image: Callable[[str], Levels],
        *,
        has_base: bool,
    ) -> None:
        self._assembler, self._values, self._image = assembler, values, image
        self._inputs = {"x": op.X, "y": op.Y, "z": op.Z} | ({"ground": op.GROUND} if has_base else {})
        self._operations = 0
        self._counter: int | None = None
        self._depths_read = 0
        # By name, and by depth counter for those that use it.
        self._known: dict[str | tuple[str, int | None], int] = {}
        self._open: list[str] = []
        # Numbers that stand where a condition belongs. Stored worlds may have some: all but 0 are true there.
        self.slips: list[Mistake] = []
        # By the register of a call, what to say if it has a step where the world wraps.
        self._seams: dict[int, Mistake] = {}
        for name in values:
            if name in self._inputs or name == "depth" or keyword.iskeyword(name):
                raise Mistake(f"{name!r} has a meaning already, so choose another name", ("values", name))
            if not name.isidentifier():
                raise Mistake("a name has letters, digits and _, and starts with a letter", ("values", name))

    def read(self, text: str, place: Place) -> int:
        """Adds a formula's steps, and returns the register of its result. In it, `depth` is 0."""
        return self._finish(self._read(*parse(text, place)), None)

    def read_condition(self, text: str, place: Place, *, depth_counter: int | None = None) -> int:
        """As `read`, for a formula that should be true or false. `depth` comes from the counter, if any."""
        return self._finish(self._read_condition(*parse(text, place)), depth_counter)

    def check_unused_values(self) -> None:
        used = {key if isinstance(key, str) else key[0] for key in self._known}
        for name in self._values:
            if name not in used:
                self.read(name, ("values", name))

    def find_seams(self) -> list[Mistake]:
        """The calls, among those read so far, that give a step where the world wraps."""
        return [self._seams[register] for register in stepping_at_wrap(self._assembler, self._seams)]

    def _finish(self, reading: _Reading, depth_counter: int | None) -> int:
        self._counter = depth_counter
        pending = [reading]
        result: int | None = None
        while pending:
            try:
                part = next(pending[-1]) if result is None else pending[-1].send(result)
                pending.append(self._read(*part))
                result = None
            except StopIteration as finished:
                pending.pop()
                result = finished.value
        assert result is not None
        return result

    def _read_condition(self, source: FormulaText, node: ast.expr) -> _Reading:
        register = yield source, node
        if not self._assembler.is_truth(register):
            self.slips.append(source.mistake(_NO_CONDITION, node))
        return register

    def _read(self, source: FormulaText, node: ast.expr) -> _Reading:
        steps = self._assembler
        match node:
            case ast.Constant(value=int() | float() as number):
                return steps.constant(number)
            case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as number)):
                return steps.constant(-number)
            case ast.Name():
                return (yield from self._read_name(source, node))
            case ast.Call():
                return (yield from self._read_call(source, node))
            case ast.BinOp(op=operator) if type(operator) in _OPERATORS:
                self._count(1, source, node)
                result = steps.apply(
                    _OPERATORS[type(operator)], (yield source, node.left), (yield source, node.right)
                )
                return steps.apply(op.FLOOR, result) if isinstance(operator, ast.FloorDiv) else result
            case ast.BinOp(op=ast.Pow()):
                self._count(1, source, node)
                return call_function(
                    steps, "pow", [(yield source, node.left), (yield source, node.right)], {}
                )
            case ast.UnaryOp(op=ast.Not()):
                self._count(1, source, node)
                operand = yield from self._read_condition(source, node.operand)
                return steps.apply(op.EQUAL, steps.constant(0), operand)
            case ast.UnaryOp(op=sign) if type(sign) in _WITH_ZERO:
                self._count(1, source, node)
                return steps.apply(_WITH_ZERO[type(sign)], steps.constant(0), (yield source, node.operand))
            case ast.BoolOp():
                self._count(len(node.values) - 1, source, node)
                join = steps.both if isinstance(node.op, ast.And) else steps.either
                result = yield from self._read_condition(source, node.values[0])
                for value in node.values[1:]:
                    result = join(result, (yield from self._read_condition(source, value)))
                return result
            case ast.Compare() if all(type(operator) in _COMPARISONS for operator in node.ops):
                return (yield from self._read_comparison(source, node))
            case ast.IfExp():
                self._count(1, source, node)
                return steps.apply(
                    op.SELECT,
                    (yield from self._read_condition(source, node.test)),
                    (yield source, node.body),
                    (yield source, node.orelse),
                )
        raise source.foreign_operator() or source.mistake(f"this is not allowed: {_SYNTAX}", node)

    def _read_comparison(self, source: FormulaText, node: ast.Compare) -> _Reading:
        self._count(len(node.ops), source, node)
        steps = self._assembler
        result, left = steps.constant(1), (yield source, node.left)
        for operator, operand in zip(node.ops, node.comparators, strict=True):
            right = yield source, operand
            operands = (right, left) if isinstance(operator, ast.Gt | ast.GtE) else (left, right)
            holds = steps.apply(_COMPARISONS[type(operator)], *operands)
            if isinstance(operator, ast.NotEq):
                holds = steps.apply(op.EQUAL, steps.constant(0), holds)
            result, left = steps.both(result, holds), right
        return result

    def _read_name(self, source: FormulaText, node: ast.Name) -> _Reading:
        name = node.id
        if name in self._inputs:
            return self._assembler.input(self._inputs[name])
        if name == "depth":
            self._depths_read += 1
            return (
                self._assembler.constant(0) if self._counter is None else self._assembler.depth(self._counter)
            )
        if name in self._known:
            return self._known[name]
        if (name, self._counter) in self._known:
            self._depths_read += 1
            return self._known[name, self._counter]
        if name in self._open:
            cycle = " → ".join([*self._open[self._open.index(name) :], name])
            raise source.mistake(f"these values form a cycle: {cycle}", node)
        if name not in self._values:
            if name == "pi":  # a file's own `pi` comes first
                return self._assembler.constant(math.pi)
            raise source.mistake(self._describe_unknown(name), node)
        self._open.append(name)
        depths_read = self._depths_read
        register = yield parse(self._values[name], ("values", name))
        self._known[name if depths_read == self._depths_read else (name, self._counter)] = register
        self._open.pop()
        return register

    def _describe_unknown(self, name: str) -> str:
        if name == "ground":
            return "'ground' is the height of a base, and this file has no base"
        if name in FUNCTIONS:
            return f"{name!r} is a function: write {FUNCTIONS[name].usage}"
        known = [*self._values, *self._inputs, "depth", "pi", "True", "False"]
        return f"unknown name {name!r}{suggest(name, known)}"

    def _read_call(self, source: FormulaText, node: ast.Call) -> _Reading:
        name = node.func.id if isinstance(node.func, ast.Name) else ""
        if name not in FUNCTIONS:
            raise source.foreign_operator() or source.mistake(describe_unknown_function(name), node)
        function = FUNCTIONS[name]
        if len(node.args) not in function.argument_counts:
            raise source.mistake(f"{name} is written {function.usage}", node)
        self._count(max(len(node.args) - 1, 1) if name in ("min", "max") else 1, source, node)
        settings: dict[str, float] = {}
        for given in node.keywords:
            if given.arg not in function.settings or given.arg in settings:
                ending = (
                    suggest(given.arg or "", set(function.settings) - set(settings))
                    or f": write {function.usage}"
                )
                raise source.mistake(
                    f"{name} takes no{' second' * (given.arg in settings)} {given.arg or '**'}={ending}",
                    given,
                )
            value = self._assembler.value_of((yield source, given.value))
            if value is None or not SETTINGS[given.arg].allows(value):
                raise source.mistake(
                    f"{given.arg} must be {SETTINGS[given.arg]}, and the same everywhere", given.value
                )
            settings[given.arg] = value
        self._count(int(settings.get("octaves", 1)) - 1, source, node)
        arguments = []
        for argument in node.args[name == "image" :]:
            arguments.append((yield source, argument))
        if name == "image":
            return self._assembler.image(*self._read_image(source, node.args[0]), *arguments)
        result = call_function(self._assembler, name, arguments, settings)
        if name in _SEAMS:
            self._seams.setdefault(result, source.mistake(_SEAMS[name], node))
        return result

    def _read_image(self, source: FormulaText, node: ast.expr) -> tuple[str, Levels]:
        if not isinstance(node, ast.Constant) or not isinstance(node.value, str):
            raise source.mistake("this must be a file's name, in quotes", node)
        try:
            return node.value, self._image(node.value)
        except Problem as problem:
            raise source.mistake(str(problem), node) from None

    def _count(self, operations: int, source: FormulaText, node: ast.expr) -> None:
        self._operations += operations
        if self._operations > MAX_OPERATIONS:
            raise source.mistake(TOO_MANY, node)
