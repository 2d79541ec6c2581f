"""Reads TOML that people have typed, and shows them where it goes wrong."""

import re
import tomllib
from typing import Any

from chunkserve.errors import Problem

SHOWN_CHARACTERS = 100
_SHOWN_BEFORE = 60


def decode_text(name: str, content: bytes, encoding: str = "utf-8-sig") -> str:
    """With each kind of line end as a line feed."""
    try:
        return re.sub("\r\n?", "\n", content.decode(encoding))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Problem(f"{name}, line {line}: it is not UTF-8, so save it as that") from None


def parse_toml(name: str, text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else str(error)
    found = re.fullmatch(r"(.*) \(at line (\d+), column (\d+)\)", cause, re.DOTALL)
    if not found:
        raise Problem(f"{name}, line {len(text.splitlines())}: this is no TOML: {cause}")
    line = text.split("\n")[int(found[2]) - 1]
    is_unquoted = re.match(r"""[^=]*=[ \t]*[^\s"'\[{]""", line)
    hint = " (a formula, a name or a colour goes in straight quotes)" if is_unquoted else ""
    picture = point_at(line, int(found[3]) - 1)
    raise Problem(f"{name}, line {found[2]}: this is no TOML: {found[1]}{hint}{picture}")


def point_at(line: str, column: int) -> str:
    """Two more lines. Characters that do not show are spelt out."""
    first = max(column - _SHOWN_BEFORE, 0)
    before, rest = (
        "".join(each if each.isprintable() else " " if each == "\t" else ascii(each)[1:-1] for each in part)
        for part in (line[first:column], line[column : first + SHOWN_CHARACTERS])
    )
    return f"\n    {before}{rest}\n    {' ' * len(before)}^"
