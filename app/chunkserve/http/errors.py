"""A problem that knows its status. Apart from `problems.py`, so that `chunkserve token` needs no FastAPI."""

from collections.abc import Mapping

from chunkserve.errors import Problem


class HttpProblem(Problem):
    """A problem with its own HTTP status and headers."""

    def __init__(
        self, detail: str, status: int, *, headers: Mapping[str, str] | None = None, **members: object
    ) -> None:
        super().__init__(detail, **members)
        self.status = int(status)
        self.headers = dict(headers or {})
