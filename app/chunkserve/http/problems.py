"""Every error as RFC 9457 problem JSON."""

import logging
from http import HTTPStatus

import orjson
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ConfigDict
from starlette.exceptions import HTTPException
from starlette.responses import Response

from chunkserve.errors import Problem, describe_invalid, try_again
from chunkserve_storage.keys import key_name
from chunkserve_storage.store import Damaged, DiskFull, StoreError, Unavailable

PROBLEM_TYPE = "application/problem+json"

_log = logging.getLogger(__name__)


class ProblemDocument(BaseModel):
    """Some problems add members, such as `limit` or `key`."""

    model_config = ConfigDict(extra="allow")

    title: str
    status: int
    detail: str


def as_problem(error: Exception) -> Problem:
    match error:
        case Problem():
            return error
        case RequestValidationError():
            # The first part of each place only says "path", "query" or "body".
            return Problem(
                describe_invalid(item | {"loc": item["loc"][1:] or item["loc"]} for item in error.errors())
            )
        case HTTPException(status_code=HTTPStatus.NOT_FOUND):
            return Problem(
                "there is no such route; /docs lists them, and /v1/stream is a WebSocket",
                HTTPStatus.NOT_FOUND,
            )
        case HTTPException(status_code=HTTPStatus.METHOD_NOT_ALLOWED, headers={"Allow": allowed}):
            return Problem(f"this route takes only {allowed}", error.status_code, headers=error.headers)
        case HTTPException():
            return Problem(error.detail, error.status_code, headers=error.headers)
        case DiskFull():
            return Problem(str(error), HTTPStatus.INSUFFICIENT_STORAGE)
        case Unavailable():
            return try_again(str(error))
        case Damaged():
            _log.error("%s", error)
            return Problem(str(error), HTTPStatus.INTERNAL_SERVER_ERROR, key=key_name(error.key))
        case StoreError():
            _log.error("%s", error)
            return Problem(str(error), HTTPStatus.INTERNAL_SERVER_ERROR)
    return Problem("the server failed; its log has the cause", HTTPStatus.INTERNAL_SERVER_ERROR)


def problem_response(error: Exception) -> Response:
    problem = as_problem(error)
    # A lone surrogate in the user's text must not fail the answer that quotes it.
    detail = problem.detail.encode(errors="backslashreplace").decode()
    document = {"title": HTTPStatus(problem.status).phrase, "status": problem.status, "detail": detail}
    headers = {"Cache-Control": "no-store", **problem.headers}
    return Response(orjson.dumps(document | problem.members), problem.status, headers, PROBLEM_TYPE)


def answer_errors_as_problems(app: FastAPI) -> None:
    async def handle(_request: Request, error: Exception) -> Response:
        return problem_response(error)

    for kind in (Problem, RequestValidationError, HTTPException, StoreError, Exception):
        app.add_exception_handler(kind, handle)
