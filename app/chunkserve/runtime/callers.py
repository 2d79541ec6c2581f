"""The caller that a task works for. Queues and limits are shared fairly between callers."""

from collections.abc import Callable, Hashable
from contextvars import ContextVar

# It holds a function, so that a request which never waits does not pay for finding out.
# The caller None is the process itself: the library, the command line and the server's own work.
CALLER: ContextVar[Callable[[], Hashable]] = ContextVar("caller", default=lambda: None)


def current_caller() -> Hashable:
    return CALLER.get()()
