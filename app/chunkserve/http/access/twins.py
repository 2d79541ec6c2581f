"""Tells which of a folder's worlds have a secret that no other has. A copy of a world has its secret."""

import os
import re
import time
from contextlib import suppress
from pathlib import Path

from chunkserve.settings import WORLD_NAME
from chunkserve_storage.documents import SECRET_DOCUMENT, max_document_bytes, secret_text
from chunkserve_storage.reading import TooLarge, read_limited

# What was read is trusted for this many times as long as reading took, which bounds its share of the CPU.
_TRUST_FACTOR = 20
_MAX_TRUSTED_SECONDS = 1
# Any other error, such as a lack of descriptors, could hide a twin.
_NO_USABLE_SECRET = (FileNotFoundError, NotADirectoryError, IsADirectoryError, PermissionError, TooLarge)


class SecretOwners:
    """The list of the worlds that have each secret. It follows the files, so all workers agree."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._names_by_secret: dict[str, list[str]] = {}
        self._trusted_until = 0.0

    def forget(self) -> None:
        """Makes the next question read the files again."""
        self._trusted_until = 0

    def is_only_owner(self, name: str, secret: str) -> bool:
        """It is false too if the world's file no longer has that secret, as its twins cannot be told then."""
        if time.monotonic() >= self._trusted_until:
            now, cpu_seconds = time.monotonic(), time.thread_time()
            self._names_by_secret = self._read()
            cpu_seconds = time.thread_time() - cpu_seconds
            self._trusted_until = now + min(_TRUST_FACTOR * cpu_seconds, _MAX_TRUSTED_SECONDS)
        return self._names_by_secret.get(secret) == [name]

    def _read(self) -> dict[str, list[str]]:
        """A folder that is still being copied or restored counts from when it has its secret."""
        names_by_secret: dict[str, list[str]] = {}
        max_bytes = max_document_bytes(SECRET_DOCUMENT)
        for name in os.listdir(self._folder):  # noqa: PTH208 (Path is slow)
            if re.fullmatch(WORLD_NAME, name):
                with suppress(*_NO_USABLE_SECRET):
                    content = read_limited(f"{self._folder}/{name}/{SECRET_DOCUMENT}", max_bytes)
                    names_by_secret.setdefault(secret_text(content), []).append(name)
        return names_by_secret
