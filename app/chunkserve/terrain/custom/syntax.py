"""Reads a formula with Python's parser, and says what to write for the habits of other languages."""

import ast
import math
import re
import warnings
from typing import NamedTuple

from chunkserve.terrain.custom.functions import FUNCTIONS
from chunkserve.terrain.custom.recipe import MAX_OPERATIONS, Mistake, Place, suggest

TOO_MANY = f"the formulas have more than the limit of {MAX_OPERATIONS:,} operations"

_QUOTED = r"""("[^"\n]*"|'[^'\n]*')"""
_QUOTED_OR_BLANK = re.compile(rf"{_QUOTED}|#[^\n]*|\s")
# What to write for each operator. Of two that start alike, the longer comes first.
_FOREIGN_OPERATORS = {
    "&&": "and",
    "&": "and",
    "||": "or",
    "|": "or",
    "===": "==",
    "!==": "!=",
    "~=": "!=",
    "<>": "!=",
    "=<": "<=",
    "=>": ">=",
    "!": "not",
    "~": "not",
    "^": "** for a power, as in x ** 2",
    "?": "a if condition else b",
}
_KEYWORDS = ("and", "or", "not", "if", "else")
_OPERATOR = re.compile(
    rf"{_QUOTED}|!=(?!=)|(?P<sign>{'|'.join(map(re.escape, _FOREIGN_OPERATORS))})"
    rf"|\b(?P<keyword>{'|'.join(_KEYWORDS)})\b|\b(?P<module>mathf?|np|numpy)\.",
    re.IGNORECASE,
)
_FOREIGN_FUNCTIONS = {
    "tan": "sin(a) / cos(a)",
    "ceil": "-floor(-a)",
    "fract": "a % 1",
    "mod": "a % b",
    "step": "a >= edge",
    "lerp": FUNCTIONS["mix"].usage,
    "ln": FUNCTIONS["log"].usage,
    "log2": "log(a) / log(2)",
    "log10": "log(a) / log(10)",
    "hypot": "sqrt(a * a + b * b)",
    "perlin": FUNCTIONS["noise"].usage,
    "simplex": FUNCTIONS["noise"].usage,
}


class FormulaText(NamedTuple):
    """The text of one formula, and its place in the file."""

    place: Place
    # On one line, with as many characters as the formula, less `indent`.
    line: str
    indent: int

    def mistake(self, cause: str, node: ast.expr | ast.keyword) -> Mistake:
        before = self.line.encode()[: node.col_offset].decode()
        return Mistake(cause, self.place, self.indent + len(before))

    def foreign_operator(self) -> Mistake | None:
        """The first operator of another language, to explain a formula that cannot be read."""
        for found in _OPERATOR.finditer(self.line):
            if found["sign"]:
                cause = f"formulas have no {found[0]}: write {_FOREIGN_OPERATORS[found[0]]}"
            elif found["keyword"] and not found[0].islower():
                cause = f"formulas have no {found[0]}: write {found[0].lower()}, in small letters"
            elif found["module"]:
                cause = f"leave out {found[0]!r}: write sin(a) or pi, for example"
            else:
                continue
            return Mistake(cause, self.place, self.indent + found.start())
        return None


def parse(text: str, place: Place) -> tuple[FormulaText, ast.expr]:
    blanked = _QUOTED_OR_BLANK.sub(lambda found: found[1] or " " * len(found[0]), text)
    line = blanked.lstrip()
    source = FormulaText(place, line, len(text) - len(line))
    if not line:
        raise Mistake("the formula is empty", place)
    try:
        with warnings.catch_warnings(action="ignore"):
            return source, ast.parse(line, mode="eval").body
    except SyntaxError as error:
        offset = min(error.offset - 1 if error.offset else len(line), len(line.rstrip()))
        is_assignment = line[offset : offset + 1] == "=" and error.msg == "invalid syntax"
        raise source.foreign_operator() or Mistake(
            "write == to compare" if is_assignment else error.msg, place, source.indent + offset
        ) from None
    except ValueError as error:
        raise Mistake(str(error), place) from None
    except (RecursionError, MemoryError):  # how the parser says that it is nested too deeply
        raise Mistake(f"{TOO_MANY}, or are nested too deeply", place) from None


def names_in(text: str, place: Place) -> set[str]:
    return {node.id for node in ast.walk(parse(text, place)[1]) if isinstance(node, ast.Name)}


def describe_unknown_function(name: str) -> str:
    """The message for a call of an unknown function. `name` is empty if what is called has none."""
    folded, listing = name.casefold(), f"; there are {', '.join(FUNCTIONS)}"
    if folded in _FOREIGN_FUNCTIONS:
        ending = f": write {_FOREIGN_FUNCTIONS[folded]}"
    elif hasattr(math, folded) and folded not in FUNCTIONS:  # such as asin, which is no misspelt sin
        ending = listing
    else:
        ending = suggest(name, FUNCTIONS) or listing
    return f"unknown function{f' {name!r}' if name else ''}{ending}"
