"""Voxel terrain, as a library and as a server. Only the names here are public.

import chunkserve

with chunkserve.open("world", create=True, seed=7) as world:
    world.edit([{"op": "set", "at": [0, 9, 0], "cell": "lamp"}], author="ada")
    glb = world.view((0, 1, 0), radius=8)
"""

import importlib
from typing import TYPE_CHECKING

from chunkserve.errors import Busy, Conflict, Problem, Refused, Trimmed
from chunkserve_storage.store import Damaged, DiskFull, StoreError, Unavailable

__all__ = [
    "Application",
    "Busy",
    "Conflict",
    "Damaged",
    "DiskFull",
    "Problem",
    "Refused",
    "StoreError",
    "Trimmed",
    "Unavailable",
    "World",
    "create_app",
    "open",
]

if TYPE_CHECKING:
    from chunkserve.http.application import Application, create_app
    from chunkserve.library.world import World, open
else:
    # Imported on first use, since Numba and FastAPI take a second.
    _MODULES = {
        "Application": "http.application",
        "create_app": "http.application",
        "World": "library.world",
        "open": "library.world",
    }

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'chunkserve' has no attribute {name!r}")
        return getattr(importlib.import_module(f"chunkserve.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
