"""JSON request bodies. FastAPI would read one whole, before any limit or token is checked."""

import asyncio
import json
from http import HTTPStatus
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from starlette.requests import ClientDisconnect, Request

from chunkserve.errors import Problem, describe_invalid
from chunkserve.http.errors import HttpProblem
from chunkserve.http.limits import STALL_SECONDS
from chunkserve.http.repeats import distinct_members

Model = TypeVar("Model", bound=BaseModel)


async def read_body(request: Request, max_bytes: int) -> bytes:
    body = bytearray()
    _check_size(int(request.headers.get("content-length", 0)), max_bytes)
    try:
        async with asyncio.timeout(STALL_SECONDS):
            async for part in request.stream():
                body += part
                _check_size(len(body), max_bytes)
    except TimeoutError:
        raise HttpProblem(
            f"the body did not arrive within {STALL_SECONDS} s",
            HTTPStatus.REQUEST_TIMEOUT,
            headers={"Connection": "close"},
            limit=STALL_SECONDS,
        ) from None
    except ClientDisconnect:
        raise HttpProblem("the client left before its body was whole", HTTPStatus.BAD_REQUEST) from None
    return bytes(body)


def parse_body(model: type[Model], body: bytes) -> Model:
    """Whatever the `Content-Type`, so that a bare `curl -d` works."""
    try:
        document = json.loads(body, object_pairs_hook=distinct_members)
    except (ValueError, RecursionError) as error:
        raise HttpProblem(f"the body is not JSON: {error}", HTTPStatus.BAD_REQUEST) from None
    if not isinstance(document, dict):
        raise Problem(f"the body must be a JSON object with {', '.join(map(json.dumps, model.model_fields))}")
    try:
        return model.model_validate(document)
    except ValidationError as error:
        raise Problem(describe_invalid(error.errors())) from None


def documented_body(model: type[BaseModel], example: object) -> dict[str, Any]:
    """The `openapi_extra` of a route that reads its own body."""
    schema = model.model_json_schema()
    content = {"schema": _inlined(schema, schema.pop("$defs", {})), "example": example}
    return {"requestBody": {"required": True, "content": {"application/json": content}}}


def _check_size(size: int, max_bytes: int) -> None:
    if size > max_bytes:
        raise HttpProblem(
            f"the body is over the limit of {max_bytes:,} bytes",
            HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
            limit=max_bytes,
        )


def _inlined(node: Any, definitions: dict[str, Any]) -> Any:
    """The same schema with no references, which would not resolve inside the OpenAPI document."""
    if isinstance(node, list):
        return [_inlined(item, definitions) for item in node]
    if not isinstance(node, dict):
        return node
    node = definitions.get(node.get("$ref", "").rpartition("/")[2], {}) | node
    return {
        name: _inlined(part, definitions)
        for name, part in node.items()
        if name not in ("$ref", "discriminator")
    }
