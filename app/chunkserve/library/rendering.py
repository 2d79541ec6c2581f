"""Makes what a server would send, with no server."""

from chunkserve.errors import Problem
from chunkserve.formats.encoded import Encoded
from chunkserve.runtime.loop import LOOP
from chunkserve.service.resource import Resource
from chunkserve.service.service import Service
from chunkserve_storage.store import StoreError


def render(service: Service, resource: Resource) -> Encoded:
    """A file has no header to say what it lacks, so it is whole or an error."""
    rendered = LOOP.wait_for(service.read(lambda snapshot: resource.render(service, snapshot)))
    if not rendered.is_lasting:
        raise StoreError(f"region {rendered.omitted[0]} needs a damaged chunk; `chunkserve verify` names it")
    if rendered.omitted:
        raise Problem(
            f"more is built here than one view can hold, most densely in region {rendered.omitted[0]}"
        )
    return rendered.body
