"""What a client asks of its stream."""

from typing import Literal, NamedTuple

from chunkserve.lod.view import ViewOptions
from chunkserve.voxels.faces import MeshOptions

StreamFormat = Literal["quads", "glb", "urls"]


class StreamOptions(NamedTuple):
    view: ViewOptions
    mesh: MeshOptions
    format: StreamFormat
    empty: bool
    prefix: str = ""
    patches: bool = False
    changes: bool = False
    cells: bool = False
