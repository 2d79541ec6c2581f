"""The checks that every verb's command line goes through."""

from collections import Counter
from pathlib import Path
from typing import Any, get_type_hints

from typer.core import TyperCommand

from chunkserve.errors import Problem
from chunkserve.locations import check_path


class StrictCommand(TyperCommand):
    """A verb that refuses what Typer would misread.

    Typer keeps only the last of a repeated flag, and takes an empty path for the current folder.
    """

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        values, _, given = self.make_parser(ctx).parse_args(list(args))
        paths = {name for name, hint in get_type_hints(self.callback).items() if hint in (Path, Path | None)}
        for parameter, count in Counter(given).items():
            name = " or ".join([parameter.opts[0], *parameter.secondary_opts])
            if count > 1 and not parameter.multiple:
                raise Problem(f"{name} is given {count} times, and `{ctx.info_name}` takes it only once")
            if parameter.name in paths and isinstance(text := values.get(parameter.name or ""), str):
                check_path(name, text)
        return super().parse_args(ctx, args)
