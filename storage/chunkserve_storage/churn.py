"""Tells work that follows commits in rounds what is not worth doing yet, as it is about to change again."""

import threading
from collections import Counter
from collections.abc import Hashable, Iterable
from typing import Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)

# Commits in one round, which lasts about a second.
_CHURNING_COMMITS = 3
# So that what never rests is not put off for ever.
_ROUNDS_BETWEEN_FULL_ONES = 10


class Churn(Generic[Key]):
    """Counts how often each key has changed in the current round."""

    def __init__(self) -> None:
        self._commits: Counter[Key] = Counter()
        self._rounds_in_a_row = 0
        self._lock = threading.Lock()

    def note_commit(self, changed: Iterable[Key]) -> None:
        with self._lock:
            self._commits.update(set(changed))

    def start_round(self) -> set[Key]:
        """What to leave out. If there is any, the caller owes another round."""
        with self._lock:
            commits, self._commits = self._commits, Counter()
        churning = {key for key, count in commits.items() if count >= _CHURNING_COMMITS}
        self._rounds_in_a_row = (self._rounds_in_a_row + 1) % _ROUNDS_BETWEEN_FULL_ONES if churning else 0
        return churning if self._rounds_in_a_row else set()
