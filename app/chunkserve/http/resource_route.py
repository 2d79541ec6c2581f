"""Validates a resource's URL in one step. FastAPI's way takes as long as building a small mesh."""

import functools
import typing
from collections.abc import Callable, Coroutine
from typing import Any

from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import BaseModel, ValidationError, create_model
from pydantic_core import ErrorDetails
from starlette.requests import Request
from starlette.responses import Response

from chunkserve.http.prefixes import prefix_of


class ResourceRoute(APIRoute):
    """A route whose endpoint takes its path's parameters, a model named `query`, and perhaps the `prefix`."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        self._parameters = _model_of(self.endpoint)
        return self._handle

    async def _handle(self, request: Request) -> Response:
        try:
            arguments = vars(self._parameters(**request.path_params, query=dict(request.query_params)))
        except ValidationError as error:
            raise RequestValidationError(list(map(_with_source, error.errors()))) from None
        if "prefix" in self.endpoint.__annotations__:
            arguments["prefix"] = prefix_of(request.scope)
        response: Response = await self.endpoint(**arguments)
        return response


@functools.cache
def _model_of(endpoint: Callable[..., Any]) -> type[BaseModel]:
    hints = typing.get_type_hints(endpoint, include_extras=True)
    fields = {name: hint for name, hint in hints.items() if name not in ("prefix", "return")}
    return create_model(endpoint.__name__, **fields)


def _with_source(complaint: ErrorDetails) -> ErrorDetails:
    """As in FastAPI's complaints, the place starts with "path" or "query"."""
    return complaint if complaint["loc"][0] == "query" else complaint | {"loc": ("path", *complaint["loc"])}
