"""Tokens: who may read, and who may edit what."""

import functools
import time
from http import HTTPStatus
from typing import Annotated, NamedTuple

import jwt
from pydantic import Discriminator, TypeAdapter, ValidationError

from chunkserve.errors import Problem, Refused, describe_invalid
from chunkserve.http.access.grants import Admin, Grant, Player
from chunkserve.http.access.twins import SecretOwners
from chunkserve.http.errors import HttpProblem
from chunkserve.world.bans import Bans

MIN_SECRET_BYTES = 32
_ALGORITHM = "HS256"
_REMEMBERED_TOKENS = 4096
# Backends add `iat` and `nbf` by their own clock, which may run a little ahead of this one.
_CLOCK_SKEW_SECONDS = 60

_CLAIMS: TypeAdapter[Grant] = TypeAdapter(Annotated[Grant, Discriminator("role")])


class Audience(NamedTuple):
    """The `aud` of a world's tokens. They may leave it out only while `owners` finds no twin of the world."""

    name: str
    owners: SecretOwners | None = None


class Access:
    """Signs and checks a world's tokens. None of its messages holds a token or the secret."""

    def __init__(self, secret: str, audience: Audience | None = None, bans: Bans | None = None) -> None:
        self._bans = bans
        self._audience = audience
        self._secret = secret
        self._key = secret.encode()
        if len(self._key) < MIN_SECRET_BYTES:
            raise Problem(
                f"the secret has {len(self._key)} bytes and needs at least {MIN_SECRET_BYTES}; "
                "`openssl rand -hex 32` makes a good one"
            )

    def mint(self, grant: Grant, audience: str | None = None) -> str:
        claims = grant.model_dump(mode="json", exclude_none=True) | ({"aud": audience} if audience else {})
        return jwt.encode(claims, self._key, _ALGORITHM)

    def admit(self, authorization: str | None) -> Grant:
        """The grant in an `Authorization` header; raises a 401 if there is none."""
        if (token := bearer_token(authorization)) is None:
            raise _unauthorized(
                "this needs the header `Authorization: Bearer TOKEN`; `chunkserve token` prints one"
            )
        return self.admit_token(token)

    def admit_admin(self, authorization: str | None) -> Admin:
        if not isinstance(grant := self.admit(authorization), Admin):
            raise Refused("this needs an admin's token")
        return grant

    def admit_token(self, token: str) -> Grant:
        grant, claimed = self._verify(token)
        self._check_audience(claimed)
        if grant.exp is not None and grant.exp <= time.time():
            raise _unauthorized("the token has expired")
        self._check_ban(grant)
        return grant

    def refuse_banned(self, token: str | None) -> None:
        """For reads that need no token. One that is not valid counts as none."""
        if token and self._bans and not self._bans.is_empty:
            try:
                grant, _ = self._verify(token)
            except Problem:
                return
            self._check_ban(grant)

    def _check_ban(self, grant: Grant) -> None:
        if self._bans and isinstance(grant, Player) and grant.sub in self._bans.subs():
            raise _unauthorized("this player is banned")

    @functools.lru_cache(_REMEMBERED_TOKENS)  # noqa: B019 (one bound for all the worlds of the process)
    def _verify(self, token: str) -> tuple[Grant, object]:
        """Returns the grant and the `aud`, which is judged at every use, as a twin may appear at any time."""
        try:
            claims = jwt.decode(
                token.encode(errors="replace"),
                self._key,
                [_ALGORITHM],
                options={"verify_exp": False, "verify_aud": False},
                leeway=_CLOCK_SKEW_SECONDS,
            )
            if not claims.get("aud") and self._audience and self._audience.owners:
                self._audience.owners.forget()  # a new token may come from a twin that has only just appeared
            return _CLAIMS.validate_python(claims), claims.get("aud")
        except jwt.InvalidSignatureError:
            raise _unauthorized("the token was not signed with this world's secret") from None
        except jwt.DecodeError:
            raise _unauthorized("the token is not a JWT") from None
        except jwt.InvalidTokenError as error:
            raise _unauthorized(f"the token is not valid: {error}") from None
        except ValidationError as error:
            raise _unauthorized(f"the token's claims are wrong: {describe_invalid(error.errors())}") from None

    def _check_audience(self, claimed: object) -> None:
        if self._audience is None:
            if claimed:
                raise _unauthorized("the token names an audience, so it is meant for another service")
            return
        name, owners = self._audience
        if claimed:
            is_ours = name in (claimed if isinstance(claimed, list) else [claimed])
        else:
            is_ours = owners is not None and owners.is_only_owner(name, self._secret)
        if not is_ours:
            raise _unauthorized(
                f'the token needs the aud "{name}"; `chunkserve token --aud {name}` prints one'
            )


def bearer_token(authorization: str | None) -> str | None:
    scheme, _, token = (authorization or "").strip().partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None


def _unauthorized(cause: str) -> Problem:
    return HttpProblem(cause, HTTPStatus.UNAUTHORIZED, headers={"WWW-Authenticate": "Bearer"})
