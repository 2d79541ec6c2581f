"""How large a world's documents may be. No store or backup takes a larger one, and no folder reads one."""

import re
from collections.abc import Mapping

from chunkserve_storage.disk import MIB
from chunkserve_storage.formats import CONFIG
from chunkserve_storage.reading import TooLarge

SECRET_DOCUMENT = "secret"
# Where falling cells have come to rest.
CHECKPOINT_DOCUMENT = "falling.json"

# Heights, models, the copies of what a terrain file names, and the list of chunks in which cells fall.
_BULKY = re.compile(r"heightmap\.npy\.lz4|terrain\.npz|terrain-\d+-.*|falling\.json")


def max_document_bytes(name: str) -> int:
    if name == SECRET_DOCUMENT:
        return MIB
    if name.startswith(CONFIG):
        return 4 * MIB
    return (256 if _BULKY.fullmatch(name) else 16) * MIB


def check_sizes(documents: Mapping[str, bytes]) -> None:
    for name, content in documents.items():
        if len(content) > max_document_bytes(name):
            raise TooLarge(name, max_document_bytes(name))


def secret_text(document: bytes) -> str:
    """Returns the key that a `secret` document stands for."""
    return document.decode(errors="replace").strip()
