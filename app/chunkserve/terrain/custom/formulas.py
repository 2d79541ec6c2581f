"""Reads formulas with Python's parser, and turns them into steps. Nothing in them is ever executed."""

import ast
import keyword
import re
import warnings
from collections.abc import Callable, Generator, Mapping
from typing import NamedTuple

from chunkserve.errors import Problem
from chunkserve.terrain.custom import program as op
from chunkserve.terrain.custom.assembler import Assembler
from chunkserve.terrain.custom.functions import FUNCTIONS, SETTINGS, call_function
from chunkserve.terrain.custom.recipe import MAX_OPERATIONS, Mistake, Place, suggest
from chunkserve.terrain.heightmap import Levels

_OPERATORS = {
    ast.Add: op.ADD,
    ast.Sub: op.SUBTRACT,
    ast.Mult: op.MULTIPLY,
    ast.Div: op.DIVIDE,
    ast.FloorDiv: op.DIVIDE,
    ast.Mod: op.REMAINDER,
}
# −a is 0 − a, and `not a` is 0 == a.
_WITH_ZERO = {ast.USub: op.SUBTRACT, ast.UAdd: op.ADD, ast.Not: op.EQUAL}
_COMPARISONS = {
    ast.Lt: op.LESS,
    ast.Gt: op.LESS,
    ast.LtE: op.AT_MOST,
    ast.GtE: op.AT_MOST,
    ast.Eq: op.EQUAL,
    ast.NotEq: op.EQUAL,
}
_HINTS = {
    ast.Pow: "write a * a or sqrt(a)",
    ast.BitXor: "write a * a",
    ast.BitAnd: "write and",
    ast.BitOr: "write or",
}
_SYNTAX = "a formula has numbers, names, calls, + - * / % //, comparisons, and, or, not, and if … else"
_QUOTED_OR_BLANK = re.compile(r"""("[^"\n]*"|'[^'\n]*')|#[^\n]*|\s""")
_TOO_MANY = f"the formulas have more than the limit of {MAX_OPERATIONS:,} operations"


class _Source(NamedTuple):
    place: Place
    # On one line, with as many characters as the formula, less `indent`.
    line: str
    indent: int

    def mistake(self, cause: str, node: ast.expr | ast.keyword) -> Mistake:
        before = self.line.encode()[: node.col_offset].decode()
        return Mistake(cause, self.place, self.indent + len(before))


# Yields each part that it needs and is sent its register, so that a long formula takes no deep recursion.
_Reading = Generator[tuple[_Source, ast.expr], int, int]


class Formulas:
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
        for name in values:
            if name in self._inputs or name == "depth" or keyword.iskeyword(name):
                raise Mistake(f"{name!r} has a meaning already, so choose another name", ("values", name))
            if not name.isidentifier():
                raise Mistake("a name has letters, digits and _, and starts with a letter", ("values", name))

    def read(self, text: str, place: Place, *, depth_counter: int | None = None) -> int:
        """The register of its result. With no counter, `depth` is 0."""
        self._counter = depth_counter
        pending = [self._read(*_parse(text, place))]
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

    def check_unused_values(self) -> None:
        used = {key if isinstance(key, str) else key[0] for key in self._known}
        for name in self._values:
            if name not in used:
                self.read(name, ("values", name))

    def _read(self, source: _Source, node: ast.expr) -> _Reading:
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
            case ast.UnaryOp(op=sign) if type(sign) in _WITH_ZERO:
                self._count(1, source, node)
                return steps.apply(_WITH_ZERO[type(sign)], steps.constant(0), (yield source, node.operand))
            case ast.BoolOp():
                self._count(len(node.values) - 1, source, node)
                join = steps.both if isinstance(node.op, ast.And) else steps.either
                result = yield source, node.values[0]
                for value in node.values[1:]:
                    result = join(result, (yield source, value))
                return result
            case ast.Compare() if all(type(operator) in _COMPARISONS for operator in node.ops):
                return (yield from self._read_comparison(source, node))
            case ast.IfExp():
                self._count(1, source, node)
                return steps.apply(
                    op.SELECT,
                    (yield source, node.test),
                    (yield source, node.body),
                    (yield source, node.orelse),
                )
            case ast.BinOp(op=operator) if type(operator) in _HINTS:
                raise source.mistake(f"formulas lack this operator: {_HINTS[type(operator)]}", node)
        raise source.mistake(f"this is not allowed: {_SYNTAX}", node)

    def _read_comparison(self, source: _Source, node: ast.Compare) -> _Reading:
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

    def _read_name(self, source: _Source, node: ast.Name) -> _Reading:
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
            raise source.mistake(self._describe_unknown(name), node)
        self._open.append(name)
        depths_read = self._depths_read
        register = yield _parse(self._values[name], ("values", name))
        self._known[name if depths_read == self._depths_read else (name, self._counter)] = register
        self._open.pop()
        return register

    def _describe_unknown(self, name: str) -> str:
        if name == "ground":
            return "'ground' is the height of a base, and this file has no base"
        if name in FUNCTIONS:
            return f"{name!r} is a function: write {FUNCTIONS[name].usage}"
        return (
            f"unknown name {name!r}{suggest(name, [*self._values, *self._inputs, 'depth', 'True', 'False'])}"
        )

    def _read_call(self, source: _Source, node: ast.Call) -> _Reading:
        name = node.func.id if isinstance(node.func, ast.Name) else None
        if name not in FUNCTIONS:
            ending = suggest(name or "", FUNCTIONS) or f"; there are {', '.join(FUNCTIONS)}"
            raise source.mistake(f"unknown function{f' {name!r}' if name else ''}{ending}", node)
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
        return call_function(self._assembler, name, arguments, settings)

    def _read_image(self, source: _Source, node: ast.expr) -> tuple[str, Levels]:
        if not isinstance(node, ast.Constant) or not isinstance(node.value, str):
            raise source.mistake("this must be a file's name, in quotes", node)
        try:
            return node.value, self._image(node.value)
        except Problem as problem:
            raise source.mistake(str(problem), node) from None

    def _count(self, operations: int, source: _Source, node: ast.expr) -> None:
        self._operations += operations
        if self._operations > MAX_OPERATIONS:
            raise source.mistake(_TOO_MANY, node)


def _parse(text: str, place: Place) -> tuple[_Source, ast.expr]:
    blanked = _QUOTED_OR_BLANK.sub(lambda found: found[1] or " " * len(found[0]), text)
    line = blanked.lstrip()
    source = _Source(place, line, len(text) - len(line))
    if not line:
        raise Mistake("the formula is empty", place)
    try:
        with warnings.catch_warnings(action="ignore"):
            return source, ast.parse(line, mode="eval").body
    except SyntaxError as error:
        offset = min(error.offset - 1 if error.offset else len(line), len(line.rstrip()))
        is_assignment = line[offset : offset + 1] == "=" and error.msg == "invalid syntax"
        raise Mistake(
            "write == to compare" if is_assignment else error.msg, place, source.indent + offset
        ) from None
    except ValueError as error:
        raise Mistake(str(error), place) from None
    except (RecursionError, MemoryError):  # how the parser says that it is nested too deeply
        raise Mistake(f"{_TOO_MANY}, or are nested too deeply", place) from None
