"""Library worlds together with the open world that each is made from."""

import weakref

from chunkserve import World
from chunkserve.world.config.schema import WorldOptions
from chunkserve.world.world import open_world

_opened = weakref.WeakKeyDictionary()


def open_library(location, **options):
    """Returns what `chunkserve.open` would, for a test that also needs `opened_by`."""
    opened = open_world(str(location), WorldOptions(**options) if options else None)
    _opened[world := World(opened)] = opened
    return world


def opened_by(world):
    return _opened[world]
