"""Gives a call a thread at once. The threads are reused, and none of them delays the process's exit."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue

# An idle thread waits this long for another call, as starting a thread costs more than a small call does.
LINGER_SECONDS = 1.0

_Inbox = SimpleQueue[Callable[[], None]]

# The inboxes of the idle threads. The last one is taken first, so that the others can end.
_idle_inboxes: list[_Inbox] = []
os.register_at_fork(after_in_child=_idle_inboxes.clear)


def start_call(call: Callable[[], None]) -> None:
    """Runs `call`, which must not raise, on an idle thread or else on a new one."""
    try:
        inbox = _idle_inboxes.pop()
    except IndexError:
        inbox = SimpleQueue()
        threading.Thread(target=_run_calls, args=[inbox], name="calls", daemon=True).start()
    inbox.put(call)


def _run_calls(inbox: _Inbox) -> None:
    while True:
        try:
            inbox.get(timeout=LINGER_SECONDS)()
        except Empty:
            with suppress(ValueError):  # the inbox has just been taken, so a call is on its way
                _idle_inboxes.remove(inbox)
                return
        else:
            _idle_inboxes.append(inbox)
