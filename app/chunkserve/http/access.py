"""Tokens: who may read, and who may edit what."""

import functools
import time
from http import HTTPStatus
from typing import Annotated, Literal, NamedTuple

import jwt
from pydantic import BaseModel, ConfigDict, Discriminator, Field, TypeAdapter, ValidationError

from chunkserve.errors import Problem, Refused, describe_invalid
from chunkserve.http.problems import HttpProblem
from chunkserve.voxels.coordinates import Box
from chunkserve.voxels.size import WorldSize
from chunkserve.world.edits import Corners, EditBatch

MIN_SECRET_BYTES = 32
_ALGORITHM = "HS256"
_REMEMBERED_TOKENS = 4096
# Backends add `iat` and `nbf` by their own clock, which may run a little ahead of this one.
_CLOCK_SKEW_SECONDS = 60

Finite = Annotated[float, Field(allow_inf_nan=False)]


class Admin(BaseModel):
    model_config = ConfigDict(frozen=True)

    role: Literal["admin"] = "admin"
    sub: str = "admin"
    exp: Finite | None = None


class Bounds(Corners):
    def holds(self, box: Box, size: WorldSize) -> bool:
        """On any lap of the world, since clients keep their coordinates unwrapped."""
        for axis in (0, 2):
            width = self.max[axis] - self.min[axis] + 1
            offset = (box.min[axis] - self.min[axis]) % size.cells
            if width < size.cells and offset + box.max[axis] - box.min[axis] >= width:
                return False
        return self.min[1] <= box.min[1] and box.max[1] <= self.max[1]


class Player(BaseModel):
    model_config = ConfigDict(frozen=True)

    role: Literal["player"] = "player"
    sub: Annotated[str, Field(min_length=1, max_length=256)]
    exp: Finite
    # With no box a player may only read.
    box: Bounds | None = None
    max_cells: Annotated[int, Field(ge=1)] = 4096
    rate: Annotated[Finite, Field(ge=0.001)] = 10

    def check_batch(self, batch: EditBatch, size: WorldSize) -> None:
        if self.box is None:
            raise Refused("this token has no box, so it may only read")
        if (count := batch.cell_count()) > self.max_cells:
            raise Refused(
                f"the batch covers {count:,} cells, and this token allows {self.max_cells:,}",
                limit=self.max_cells,
            )
        for number, box in enumerate(batch.boxes()):
            if not self.box.holds(box, size):
                raise Refused(
                    f"ops.{number} leaves this token's box, {list(self.box.min)} to {list(self.box.max)}",
                    op=number,
                )


Grant = Admin | Player
_CLAIMS: TypeAdapter[Grant] = TypeAdapter(Annotated[Grant, Discriminator("role")])


class Audience(NamedTuple):
    """The `aud` of a world's tokens. They must have it where other worlds have the same secret."""

    name: str
    is_required: bool


class Access:
    """No message of this class holds a token or the secret."""

    def __init__(self, secret: str, audience: Audience | None = None) -> None:
        self._audience = audience
        self._key = secret.encode()
        if len(self._key) < MIN_SECRET_BYTES:
            raise Problem(
                f"the secret has {len(self._key)} bytes and needs at least {MIN_SECRET_BYTES}; "
                "`openssl rand -hex 32` makes a good one"
            )
        self._verified = functools.lru_cache(_REMEMBERED_TOKENS)(self._verify)

    def mint(self, grant: Grant, audience: str | None = None) -> str:
        claims = grant.model_dump(mode="json", exclude_none=True) | ({"aud": audience} if audience else {})
        return jwt.encode(claims, self._key, _ALGORITHM)

    def admit(self, authorization: str | None) -> Grant:
        """The grant in an `Authorization` header; raises a 401 if there is none."""
        scheme, _, token = (authorization or "").strip().partition(" ")
        if scheme.lower() != "bearer":
            raise _unauthorized(
                "this needs the header `Authorization: Bearer TOKEN`; `chunkserve token` prints one"
            )
        return self.admit_token(token.strip())

    def admit_token(self, token: str) -> Grant:
        grant = self._verified(token)
        if grant.exp is not None and grant.exp <= time.time():
            raise _unauthorized("the token has expired")
        return grant

    def _verify(self, token: str) -> Grant:
        try:
            claims = jwt.decode(
                token.encode(errors="replace"),
                self._key,
                [_ALGORITHM],
                options={"verify_exp": False, "verify_aud": False},
                leeway=_CLOCK_SKEW_SECONDS,
            )
            self._check_audience(claims.get("aud"))
            return _CLAIMS.validate_python(claims)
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
                raise _unauthorized("the token has an aud, so it is meant for another service")
            return
        name, is_required = self._audience
        if claimed not in (name, [name]) and (claimed or is_required):
            raise _unauthorized(
                f'the token needs the aud "{name}"; `chunkserve token --aud {name}` prints one'
            )


def _unauthorized(cause: str) -> Problem:
    return HttpProblem(cause, HTTPStatus.UNAUTHORIZED, headers={"WWW-Authenticate": "Bearer"})
