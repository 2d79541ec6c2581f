"""Changes that wait for the write lock. No author waits for, or is refused for, all that another sent."""

from collections import Counter, deque
from typing import Generic, TypeVar

Job = TypeVar("Job")


def has_room(held: Counter[str], author: str, amount: int, limit: int) -> bool:
    """Whether an author may add to what all hold. Past the limit, each may still fill an even share of it."""
    author_count = len(held) + (author not in held)
    return held[author] + amount <= limit // author_count or held.total() + amount <= limit


class AuthorQueue(Generic[Job]):
    """Authors take turns, and each one's jobs keep their order. The caller locks it."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        # In the order of their turns.
        self._jobs: dict[str, deque[Job]] = {}

    def __bool__(self) -> bool:
        return bool(self._jobs)

    def append(self, author: str, job: Job) -> None:
        self._jobs.setdefault(author, deque()).append(job)
        self.counts[author] += 1

    def pop_next(self) -> Job:
        author = next(iter(self._jobs))
        jobs = self._jobs[author]
        job = jobs.popleft()
        self.counts[author] -= 1
        if jobs:
            self._jobs[author] = self._jobs.pop(author)
        else:
            del self._jobs[author], self.counts[author]
        return job
