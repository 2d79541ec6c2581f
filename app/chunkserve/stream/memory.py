"""What a stream may come to hold in memory."""

import functools

from chunkserve.lod.view import ViewOptions, plan_view

_STREAM_BYTES = 64 * 1024
_REGION_BYTES = 200


def max_bytes_held(view: ViewOptions, resumed_regions: int) -> int:
    return _STREAM_BYTES + _REGION_BYTES * max(_region_count(view), resumed_regions)


@functools.lru_cache(maxsize=1024)
def _region_count(view: ViewOptions) -> int:
    """Where the player is hardly changes it, except that it shrinks outside the world's height."""
    return len(plan_view((0, 0, 0), view))
