"""Lets a verb make what the server would send, with no server."""

import asyncio
from contextlib import closing

from chunkserve.errors import Problem
from chunkserve.formats.encoded import Encoded
from chunkserve.runtime.builds import usable_cores
from chunkserve.world.resource import Resource
from chunkserve.world.service import Service
from chunkserve.world.world import open_world


def render(location: str, resource: Resource) -> Encoded:
    with closing(Service(open_world(location), usable_cores())) as service:
        rendered = asyncio.run(service.read(lambda snapshot: resource.render(service, snapshot)))
    if rendered.omitted:
        raise Problem(f"region {rendered.omitted[0]} needs a damaged chunk; `chunkserve verify` names it")
    return rendered.body
