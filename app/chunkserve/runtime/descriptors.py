"""How a server shares out its file descriptors, so that clients can never take those that edits need."""

import resource
import sys
from typing import NamedTuple

MAX_CONNECTIONS = 8192
MAX_OPEN_WORLDS = 1024

# macOS calls its hard limit infinite, and refuses more than this.
_WANTED = 10_240 if sys.platform == "darwin" else 32_768
# A flush has 128 files open at once.
_RESERVE = 256
_FOR_A_WORLD = 16


class Shares(NamedTuple):
    """How many connections and open worlds a server has descriptors for."""

    connections: int
    open_worlds: int


def raise_limit() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(_finite(soft), min(_finite(hard), _WANTED)), hard))


def shares(*, has_many_worlds: bool) -> Shares:
    limit = _finite(resource.getrlimit(resource.RLIMIT_NOFILE)[0])
    free = max(limit - _RESERVE, limit // 4)
    open_worlds = min(free // 2 // _FOR_A_WORLD, MAX_OPEN_WORLDS) if has_many_worlds else 0
    return Shares(min(free - open_worlds * _FOR_A_WORLD, MAX_CONNECTIONS), max(open_worlds, 1))


def _finite(limit: int) -> int:
    return _WANTED if limit == resource.RLIM_INFINITY else limit
