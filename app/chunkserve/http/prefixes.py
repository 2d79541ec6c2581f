"""An application may be mounted under a prefix. Inside it paths have none, and URLs given out have it."""

from typing import Annotated
from urllib.parse import quote

from fastapi import Depends
from starlette.requests import HTTPConnection
from starlette.types import Scope

_PREFIX = "chunkserve.prefix"
# What a host's router has noted of its own routes.
_HOSTS_ROUTING = ("app_root_path", "endpoint", "path_params", "route", "router")


def inside(scope: Scope, folder: str = "") -> Scope:
    """The scope with its root path, and then `folder`, moved from its path to its prefix.

    So the check of a token and the router see one and the same path.
    """
    root = scope.get("root_path", "")
    if not root and not folder:
        return scope
    path, root = scope["path"], root.rstrip("/")
    # A proxy in front of the host may have taken the host's own root off already.
    for start in (root, root.removeprefix(scope.get("app_root_path", ""))):
        if f"{path}/".startswith(f"{start}/"):
            path = path.removeprefix(start)
            break
    return {name: value for name, value in scope.items() if name not in _HOSTS_ROUTING} | {
        "path": path.removeprefix(folder),
        "root_path": "",
        _PREFIX: prefix_of(scope) + quote(root + folder),
    }


def prefix_of(scope: Scope) -> str:
    """Ready for a URL, with no slash at its end."""
    prefix: str = scope.get(_PREFIX, "")
    return prefix


async def _current_prefix(connection: HTTPConnection) -> str:
    return prefix_of(connection.scope)


Prefix = Annotated[str, Depends(_current_prefix)]
