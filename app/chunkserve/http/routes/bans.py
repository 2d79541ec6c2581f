"""Shutting players out before their tokens end. Admins only."""

from typing import Annotated

from fastapi import APIRouter, Depends, Path, Response
from pydantic import BaseModel, Field

from chunkserve.http.parameters import NO_QUERY
from chunkserve.http.parts import CurrentParts, Parts, current_admin
from chunkserve.runtime.blocking import run_blocking
from chunkserve.world.edits.authors import PlayerName

Sub = Annotated[PlayerName, Path(description="The `sub` of the player's tokens.", examples=["mallory"])]


class BanList(BaseModel):
    """The players who are banned."""

    bans: list[str] = Field(description="In order.", examples=[["mallory"]])


class BanOutcome(BaseModel):
    """Whether one player is now banned."""

    sub: str = Field(examples=["mallory"])
    banned: bool
    revision: int


router = APIRouter(prefix="/v1", tags=["bans"], dependencies=[Depends(current_admin), NO_QUERY])


@router.get("/bans")
async def bans(response: Response, parts: CurrentParts) -> BanList:
    """The `sub` of each banned player."""
    response.headers["Cache-Control"] = "no-store"
    await parts.freshness.catch_up()
    return BanList(bans=sorted(parts.world.bans.subs()))


@router.put("/bans/{sub:path}")
async def ban(sub: Sub, response: Response, parts: CurrentParts) -> BanOutcome:
    """Refuse a player's tokens and end their streams, on every server within a second."""
    return await _put(sub, response, parts, is_banned=True)


@router.delete("/bans/{sub:path}")
async def unban(sub: Sub, response: Response, parts: CurrentParts) -> BanOutcome:
    """Lift a ban. It is no error if there is none."""
    return await _put(sub, response, parts, is_banned=False)


async def _put(sub: str, response: Response, parts: Parts, *, is_banned: bool) -> BanOutcome:
    revision = await run_blocking(lambda: parts.world.put_ban(sub, is_banned=is_banned))
    response.headers["World-Revision"] = str(revision)
    return BanOutcome(sub=sub, banned=is_banned, revision=revision)
