"""Finds the function that `--check MODULE:FUNCTION` names."""

import functools
import inspect
import pkgutil
import sys
from pathlib import Path

from chunkserve.errors import Problem
from chunkserve.http.access.checks import Check


def load_check(name: str, world_name: str | None = None) -> Check:
    """The module may lie in the current folder. A function with a parameter `world` is given `world_name`."""
    if not all(name.partition(":")):
        raise Problem(f"--check takes MODULE:FUNCTION, such as rules:check for rules.py, not {name!r}")
    # Last, so that no file there takes the place of a library.
    if (folder := str(Path.cwd())) not in sys.path:
        sys.path.append(folder)
    try:
        function = pkgutil.resolve_name(name)
    except Exception as error:
        raise Problem(f"--check cannot load {name!r}: {type(error).__name__}: {error}") from error
    try:
        signature = inspect.signature(function)
        keywords = {"world": world_name} if "world" in signature.parameters else {}
        signature.bind("author", [], **keywords)
    except (TypeError, ValueError):
        raise Problem(
            f"--check takes a function of an author and the changed cells; {name} is none"
        ) from None
    return functools.partial(function, **keywords)
