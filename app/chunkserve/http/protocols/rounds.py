"""A crowd's moves are read in rounds. One after another they cost less than each on its own.

The streams that a round wakes then go through the steps of their updates together, which pays again.
"""

import asyncio
from collections.abc import Callable

_ROUND_SECONDS = 0.01
# Up to this many reads in a round are no crowd, and none of them waits.
_CROWD_READS = 12


class Rounds:
    """Counts the small reads of a worker's streams, and holds back those of a crowd."""

    def __init__(self) -> None:
        self._reads = 0
        self._is_running = self._is_crowd = False
        self._waiting: list[Callable[[], None]] = []

    def take_turn(self, parse: Callable[[], None]) -> None:
        """Calls `parse` at once, or in a crowd at the end of the round."""
        if not self._is_running:
            self._is_running = True
            asyncio.get_running_loop().call_later(_ROUND_SECONDS, self._finish)
        self._reads += 1
        if self._is_crowd:
            self._waiting.append(parse)
        else:
            parse()

    def _finish(self) -> None:
        self._is_running = self._is_crowd = self._reads > _CROWD_READS
        waiting, self._waiting, self._reads, loop = self._waiting, [], 0, asyncio.get_running_loop()
        if self._is_running:
            loop.call_later(_ROUND_SECONDS, self._finish)
        for parse in waiting:
            try:
                parse()
            except Exception as error:  # one stream's fault must not cost the others their moves
                loop.call_exception_handler({"message": "a stream's read failed", "exception": error})


ROUNDS = Rounds()
