"""Refuses a name that a request gives twice, where a parser would keep only the last value."""

from typing import Any

from starlette.datastructures import QueryParams

from chunkserve.errors import Problem


def check_query(query_string: bytes) -> None:
    """The same value twice loses nothing, and clients that pass a query on to other URLs may send that."""
    if b"&" in query_string:
        query = QueryParams(query_string)
        for name, value in query.multi_items():
            if value != query[name]:
                raise _repeated(name)


def distinct_members(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """This is an `object_pairs_hook` for `json.loads`."""
    members = dict(pairs)
    if len(members) < len(pairs):
        for name, value in pairs:
            if value != members[name]:
                raise _repeated(name)
    return members


def _repeated(name: str) -> Problem:
    return Problem(f"{name[:100]!r} is given more than once, and takes only one value")
