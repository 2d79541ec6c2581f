"""Work behind the caller's back, on a thread that exists only while there is some."""

import threading
from collections.abc import Callable

# Starting a thread for each of a series of small jobs would cost more than they do.
_LINGER_SECONDS = 1.0


class Background:
    """After a `wake`, `work` is called once more from its start. Wakes that come together share a call."""

    def __init__(self, name: str, work: Callable[[], None], *, delay_seconds: float = 0) -> None:
        self._name = name
        self._work = work
        self._delay_seconds = delay_seconds
        self._changed = threading.Condition()
        self._thread: threading.Thread | None = None
        self._is_due = self._is_closed = False

    def wake(self) -> None:
        with self._changed:
            if self._is_due or self._is_closed:
                return
            self._is_due = True
            self._changed.notify()
            self._thread = self._thread or self._start()

    def close(self) -> None:
        """Waits for the call under way. One that is only due is dropped."""
        with self._changed:
            self._is_closed, thread = True, self._thread
            self._changed.notify()
        if thread:
            thread.join()

    def _start(self) -> threading.Thread:
        thread = threading.Thread(target=self._run, name=self._name, daemon=True)
        thread.start()
        return thread

    def _run(self) -> None:
        try:
            while self._await_turn():
                self._work()
        except BaseException:
            with self._changed:
                self._thread = self._start() if self._is_due else None
            raise

    def _await_turn(self) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: self._is_due or self._is_closed, _LINGER_SECONDS)
            if self._is_due and self._delay_seconds:
                self._changed.wait_for(lambda: self._is_closed, self._delay_seconds)
            has_turn, self._is_due = self._is_due and not self._is_closed, False
            if not has_turn:
                self._thread = None
            return has_turn
