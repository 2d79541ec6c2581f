"""Telling whether paths still lead to the files that were opened."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from chunkserve_storage.store import Replaced

_TRUSTED_SECONDS = 0.05


class Anchor:
    """Notes which files some paths lead to, so that no process writes into a world that replaced them."""

    def __init__(self, *paths: Path) -> None:
        self._identities = {str(path): _identity(str(path)) for path in paths}
        self._trusted_until = 0.0

    def holds(self) -> bool:
        holds = all(_identity(path) == identity for path, identity in self._identities.items())
        self._trusted_until = time.monotonic() + _TRUSTED_SECONDS if holds else 0
        return holds

    def held_just_now(self) -> bool:
        """Cheap enough for every request."""
        return time.monotonic() < self._trusted_until or self.holds()

    def check(self) -> None:
        if not self.holds():
            raise Replaced("the world's folder, its journal or run/ was moved or replaced")

    @contextmanager
    def blaming(self) -> Iterator[None]:
        """Raises `Replaced` in place of a file's error, if that is its cause."""
        try:
            yield
        except OSError:
            self.check()
            raise


def _identity(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)  # noqa: PTH116
    except (FileNotFoundError, NotADirectoryError):
        return None
    return status.st_dev, status.st_ino
