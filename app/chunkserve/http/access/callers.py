"""Tells who a request's caller is: the subject of its token if that is valid, and else its address."""

import functools
import ipaddress
from collections.abc import Hashable
from contextlib import suppress

from starlette.datastructures import Headers
from starlette.types import Scope

from chunkserve.errors import Problem
from chunkserve.http.access.tokens import Access
from chunkserve.runtime.callers import CALLER
from chunkserve_storage.store import StoreError

# One home or one rented machine has all the addresses of such a network.
_IPV6_NETWORK_BITS = 64
_MAX_ADDRESS_CHARACTERS = 64


def note_caller(scope: Scope, access: Access, token: str | None = None) -> None:
    """Makes this task, and those that it starts, work for the request's caller.

    `token` is one that came in a stream's message and not in a header.
    """
    found: list[Hashable] = []

    def caller() -> Hashable:
        if not found:
            found.append(_subject_of(headers, access, token) or address_of(client, headers))
        return found[0]

    # Not the scope, which an idle connection would then keep, and the world with it.
    client, headers = scope.get("client"), scope["headers"]
    CALLER.set(caller)


def address_of(client: tuple[str, int] | None, headers: list[tuple[bytes, bytes]]) -> str:
    """A peer on a private network may be a proxy, so its word for the client's address is taken."""
    address, is_public = _parse(client[0] if client else "")
    if not is_public:
        for name, value in reversed(headers):
            if name == b"x-forwarded-for":
                # The proxy wrote the last entry. The client may have made up the others.
                last = value.rpartition(b",")[2].strip()[:_MAX_ADDRESS_CHARACTERS]
                return _parse(last.decode("latin-1"))[0] or address
    return address


def _subject_of(headers: list[tuple[bytes, bytes]], access: Access, token: str | None) -> Hashable:
    """None without a valid token. The same name in another world is another caller."""
    header = Headers(raw=headers).get("authorization")
    if token or header:
        with suppress(Problem, StoreError):
            return id(access), (access.admit_token(token) if token else access.admit(header)).sub
    return None


@functools.lru_cache(maxsize=4096)
def _parse(text: str) -> tuple[str, bool]:
    """The address, which is empty if the text is none, and whether it is on the public internet."""
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        return "", False
    if isinstance(address, ipaddress.IPv6Address):
        address = address.ipv4_mapped or address
    bits = _IPV6_NETWORK_BITS if address.version == 6 else address.max_prefixlen
    return str(ipaddress.ip_network((address.packed, bits), strict=False)), address.is_global
