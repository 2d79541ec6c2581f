"""What a client asks of its stream."""

import functools
from typing import Literal, NamedTuple

from chunkserve.lod.view import ViewOptions, plan_view
from chunkserve.voxels.faces import MeshOptions

StreamFormat = Literal["quads", "glb", "urls"]
_STREAM_BYTES, _REGION_BYTES = 64 * 1024, 200


class StreamOptions(NamedTuple):
    """The checked options of a stream."""

    view: ViewOptions
    mesh: MeshOptions
    format: StreamFormat
    empty: bool
    prefix: str = ""
    patches: bool = False
    changes: bool = False
    cells: bool = False
    data: bool = False

    def max_bytes_held(self, resumed_regions: int) -> int:
        """Returns the memory that such a stream may come to hold."""
        return _STREAM_BYTES + _REGION_BYTES * max(_region_count(self.view), resumed_regions)


@functools.lru_cache(maxsize=1024)
def _region_count(view: ViewOptions) -> int:
    """Counts a view's regions. The player's position hardly changes that, and never raises it much."""
    return len(plan_view((0, 0, 0), view))
