"""Refuses names that mean something else to other programs, and would only become a folder here.

No message quotes a name that may hold a password.
"""

import os
import re

from chunkserve.errors import Problem

# A `Path` keeps one slash of a URL's two.
_ADDRESS = re.compile(r"[a-z][a-z0-9+.-]+:/|(file|sqlite3?|postgres(ql)?|s3):|(host|dbname|user)=", re.I)


def check_location(name: str, text: str) -> None:
    """For a folder or a URL. Whoever opens a URL checks its scheme."""
    if "://" not in text:
        check_path(name, text)


def check_path(name: str, text: str) -> None:
    """`name` is the flag or the argument that gave it. What exists already is taken as it is."""
    if not text.strip():
        raise Problem(f"{name} is empty")
    if os.path.exists(text):  # noqa: PTH110 (Path raises for a long name, and quotes it)
        return
    if text.strip().lower() == ":memory:":
        raise Problem(f"{name} cannot be :memory:, as a world is always stored; use a temporary folder")
    if text == "-":
        raise Problem(f"{name} takes a path, and - does not stand for standard input or output here")
    if _ADDRESS.match(text):
        raise Problem(
            f"{name} looks like an address, not a path. "
            "A database is named by a postgresql:// URL: as text in Python, or with --store"
        )
