"""Voxel terrain, as a library and as a server. Only the names here are public.

import chunkserve

with chunkserve.open("world", create=True, seed=7) as world:
    world.edit([{"op": "set", "at": [0, 9, 0], "cell": "lamp"}], author="ada")
    glb = world.view((0, 1, 0), radius=8)
"""

import importlib
from typing import TYPE_CHECKING

from chunkserve.errors import Busy, Conflict, Problem, Refused, Trimmed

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
    "mesh",
    "open",
]

if TYPE_CHECKING:
    from chunkserve.http.application import Application, create_app
    from chunkserve.library.bare_mesh import mesh
    from chunkserve.library.world import World, open
    from chunkserve_storage.store import Damaged, DiskFull, StoreError, Unavailable
else:
    # Imported on first use, since NumPy, Numba and FastAPI take a second.
    _MODULES = {
        **dict.fromkeys(("Application", "create_app"), "chunkserve.http.application"),
        "mesh": "chunkserve.library.bare_mesh",
        **dict.fromkeys(("World", "open"), "chunkserve.library.world"),
        **dict.fromkeys(("Damaged", "DiskFull", "StoreError", "Unavailable"), "chunkserve_storage.store"),
    }

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'chunkserve' has no attribute {name!r}")
        return getattr(importlib.import_module(_MODULES[name]), name)

    def __dir__() -> list[str]:
        return __all__
