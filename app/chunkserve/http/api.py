"""The routes, which all the worlds of a process share."""

import functools
import importlib
import pkgutil
from typing import Any

from fastapi import FastAPI

from chunkserve.http import routes
from chunkserve.http.problems import PROBLEM_TYPE, ProblemDocument, answer_errors_as_problems

_PROBLEM: dict[str, Any] = {
    "description": "A problem (RFC 9457) that names its cause.",
    "content": {PROBLEM_TYPE: {"schema": ProblemDocument.model_json_schema()}},
}


@functools.cache
def shared_api() -> FastAPI:
    api = FastAPI(
        title="chunkserve",
        version="1",
        summary="Voxel terrain that is ready to draw, and edits that last.",
        openapi_url=None,
        redirect_slashes=False,
        responses={"4XX": _PROBLEM, "5XX": _PROBLEM},
    )
    answer_errors_as_problems(api)
    for module in pkgutil.iter_modules(routes.__path__):
        api.include_router(importlib.import_module(f"{routes.__name__}.{module.name}").router)
    # FastAPI builds a router's routes when it is first asked to match, which would delay the first view.
    for route in api.routes:
        route.matches({"type": "http", "method": "GET", "path": "/-", "headers": []})
    return api
