"""Every error as RFC 9457 problem JSON."""

import logging
from http import HTTPStatus

import orjson
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ConfigDict
from starlette.exceptions import HTTPException
from starlette.responses import Response

from chunkserve.errors import Busy, Conflict, NotFound, Problem, Refused, Trimmed, describe_invalid
from chunkserve.http.errors import HttpProblem
from chunkserve_storage.keys import key_name
from chunkserve_storage.store import Damaged, DiskFull, StoreError, Unavailable

PROBLEM_TYPE = "application/problem+json"

_STATUSES: dict[type, HTTPStatus] = {
    Problem: HTTPStatus.UNPROCESSABLE_ENTITY,
    NotFound: HTTPStatus.NOT_FOUND,
    Conflict: HTTPStatus.CONFLICT,
    Trimmed: HTTPStatus.GONE,
    Refused: HTTPStatus.FORBIDDEN,
    Busy: HTTPStatus.SERVICE_UNAVAILABLE,
    StoreError: HTTPStatus.INTERNAL_SERVER_ERROR,
    DiskFull: HTTPStatus.INSUFFICIENT_STORAGE,
    Unavailable: HTTPStatus.SERVICE_UNAVAILABLE,
}

_log = logging.getLogger(__name__)


class ProblemDocument(BaseModel):
    """Some problems add members, such as `limit` or `key`."""

    model_config = ConfigDict(extra="allow")

    title: str
    status: int
    detail: str


def as_problem(error: Exception) -> HttpProblem:
    match error:
        case HttpProblem():
            return error
        case RequestValidationError():
            # The first part of each place only says "path", "query" or "body".
            complaints = (item | {"loc": item["loc"][1:] or item["loc"]} for item in error.errors())
            return as_problem(Problem(describe_invalid(complaints)))
        case HTTPException(status_code=HTTPStatus.NOT_FOUND):
            return HttpProblem(
                "there is no such route; /docs lists them, and /v1/stream is a WebSocket",
                HTTPStatus.NOT_FOUND,
            )
        case HTTPException(status_code=HTTPStatus.METHOD_NOT_ALLOWED, headers={"Allow": allowed}):
            return HttpProblem(f"this route takes only {allowed}", error.status_code, headers=error.headers)
        case HTTPException():
            return HttpProblem(error.detail, error.status_code, headers=error.headers)
        case Problem() | StoreError():
            return _with_status(error)
    return HttpProblem("the server failed; its log has the cause", HTTPStatus.INTERNAL_SERVER_ERROR)


def _with_status(error: Problem | StoreError) -> HttpProblem:
    status = next(_STATUSES[kind] for kind in type(error).__mro__ if kind in _STATUSES)
    problem = HttpProblem(str(error), status)
    if isinstance(error, Problem):
        problem.members = error.members
    elif isinstance(error, Damaged):
        problem.members = {"key": key_name(error.key)}
    if status == HTTPStatus.SERVICE_UNAVAILABLE:
        problem.headers = {"Retry-After": "1"}
    elif status == HTTPStatus.INTERNAL_SERVER_ERROR:
        _log.error("%s", error)
    return problem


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
