"""Lets a `kernel_with_gil` release the GIL only for a long job. Getting it back costs tens of microseconds.

    thread = release_gil(cells.size > 100_000)
    ...
    take_gil(thread)

Nothing between the two may raise, so allocate first.
"""

import numba

from chunkserve.compiler.jit import helper

_save_thread = numba.types.ExternalFunction("PyEval_SaveThread", numba.intp())
_restore_thread = numba.types.ExternalFunction("PyEval_RestoreThread", numba.void(numba.intp))
# With bounds checks any index may raise.
_MAY_RELEASE = not numba.config.BOUNDSCHECK


@helper
def release_gil(is_long: bool) -> int:
    thread: int = _save_thread() if is_long and _MAY_RELEASE else 0
    return thread


@helper
def take_gil(thread: int) -> None:
    if thread:
        _restore_thread(thread)
