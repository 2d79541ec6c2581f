"""Keeps freed memory reusable by every thread."""

import ctypes
import platform

_M_ARENA_MAX = -8  # from malloc.h


def share_one_heap() -> None:
    """glibc gives each thread a heap of its own, up to eight for each core.

    Cached entries are made on whichever thread is free, so each of those heaps would in time grow towards
    the size of the caches. Threads seldom wait for the one heap, as they mostly allocate under the GIL.
    """
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
