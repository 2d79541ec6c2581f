"""Keeps a server's resident memory near what it uses. With glibc's defaults it keeps creeping up."""

import ctypes
import platform

from chunkserve_storage.background import Background

TRIM_SECONDS = 30.0
_M_ARENA_MAX = -8  # from malloc.h


def tune_heap() -> None:
    if platform.libc_ver()[0] != "glibc":
        return
    libc = ctypes.CDLL(None)
    # Cached entries are made on any thread, so a heap for each would grow towards the size of the caches.
    # Threads seldom wait for the one heap, as they mostly allocate under the GIL.
    libc.mallopt(_M_ARENA_MAX, 1)

    def trim() -> float:
        """What large answers leave free between cached entries is otherwise never given back."""
        libc.malloc_trim(0)
        return TRIM_SECONDS

    Background("trim", trim).wake()
