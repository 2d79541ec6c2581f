"""Lets a verb make what the server would send, with no server."""

from contextlib import closing

from chunkserve.formats.encoded import Encoded
from chunkserve.library import rendering
from chunkserve.world.resource import Resource
from chunkserve.world.service import Service
from chunkserve.world.world import open_world


def render(location: str, resource: Resource) -> Encoded:
    with closing(Service(open_world(location))) as service:
        return rendering.render(service, resource)
