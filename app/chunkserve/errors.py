"""The error that users are meant to see."""

import itertools
import reprlib
from collections.abc import Iterable, Mapping
from http import HTTPStatus
from typing import Any


class Problem(Exception):
    """Names a cause that the user can act on. HTTP sends it as problem JSON; the command line prints it."""

    def __init__(
        self,
        detail: str,
        status: int = HTTPStatus.UNPROCESSABLE_ENTITY,
        *,
        headers: Mapping[str, str] | None = None,
        **members: object,
    ) -> None:
        super().__init__(detail)
        self.detail = detail
        self.status = int(status)
        self.headers = dict(headers or {})
        self.members = members


def try_again(detail: str, **members: object) -> Problem:
    """For a cause that will pass by itself."""
    return Problem(detail, HTTPStatus.SERVICE_UNAVAILABLE, headers={"Retry-After": "1"}, **members)


def describe_invalid(errors: Iterable[Mapping[str, Any]]) -> str:
    """Pydantic's first few complaints on one line, each with the place and the value."""
    return "; ".join(_describe(error) for error in itertools.islice(errors, 5))


def _describe(error: Mapping[str, Any]) -> str:
    place = ".".join(str(part) for part in error["loc"])
    if error["type"] == "extra_forbidden":
        return f"{place} is unknown"
    if error["type"] == "missing":
        return f"{place} is missing"
    message = error["msg"].removeprefix("Value error, ")
    if isinstance(error.get("input"), dict):
        return f"{place}: {message}" if place else str(message)
    return f"{place}: {message}, not {reprlib.repr(error.get('input'))}"
