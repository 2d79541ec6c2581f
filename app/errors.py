"""The error that users are meant to see."""

from collections.abc import Mapping
from http import HTTPStatus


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
