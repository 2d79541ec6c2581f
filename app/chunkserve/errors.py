"""The errors that users are meant to see. Those of the stores are in `chunkserve_storage.store`."""

import itertools
import reprlib
from collections.abc import Iterable, Mapping
from typing import Any


class Problem(Exception):
    """Names a cause that the user can act on: bad input, unless a subclass says otherwise.

    `members` are facts for a program, such as the `limit` that was passed or the `op` that failed.
    """

    def __init__(self, detail: str, **members: object) -> None:
        super().__init__(detail)
        self.detail = detail
        self.members = members

    def __str__(self) -> str:
        return self.detail


class NotFound(Problem):
    """The world has no such thing."""


class Conflict(Problem):
    """The world is not as the caller expected."""


class Trimmed(Problem):
    """History no longer reaches that far back."""


class Refused(Problem):
    """The caller may not do this."""


class Busy(Problem):
    """The cause will pass by itself, so try again."""


class KernelError(RuntimeError):
    """This install cannot compile or load its kernels. No input is at fault, so it is no `Problem`."""


def describe_invalid(errors: Iterable[Mapping[str, Any]]) -> str:
    """Pydantic's first few complaints on one line, each with the field and the value."""
    return "; ".join(_describe(error) for error in itertools.islice(errors, 5))


def _describe(error: Mapping[str, Any]) -> str:
    field = ".".join(str(part) for part in error["loc"])
    if error["type"] == "extra_forbidden":
        return f"{field} is unknown"
    if error["type"] == "missing":
        return f"{field} is missing"
    message = error["msg"].removeprefix("Value error, ").replace(" after validation", "")
    # Of a list that is too long or too short, the message has the length already.
    if isinstance(error.get("input"), dict) or error["type"] in ("too_long", "too_short"):
        return f"{field}: {message}" if field else str(message)
    return f"{field}: {message}, not {reprlib.repr(error.get('input'))}"
