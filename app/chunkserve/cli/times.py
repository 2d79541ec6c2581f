"""Lengths of time and moments, as they are typed on the command line."""

import re
import time
from datetime import UTC, datetime
from typing import Annotated

import typer

from chunkserve.errors import Problem

SinceOption = Annotated[
    str | None,
    typer.Option("--since", metavar="TIME", help="So long ago, such as 15m, 12h or 3d, or an ISO 8601 time."),
]

_SECONDS_IN = {"s": 1, "m": 60, "h": 3600, "d": 86_400}


def duration_seconds(text: str) -> int | None:
    match = re.fullmatch(r"([1-9]\d{0,9}) *([smhd])", text.strip().lower())
    return int(match[1]) * _SECONDS_IN[match[2]] if match else None


def parse_since(text: str | None) -> datetime | None:
    """A time with no zone is this machine's."""
    if text is None:
        return None
    if seconds := duration_seconds(text):
        return datetime.fromtimestamp(max(time.time() - seconds, 0), UTC)
    try:
        return datetime.fromisoformat(text.strip().upper()).astimezone(UTC)
    except (ValueError, OverflowError):
        raise Problem(
            f"--since takes a time such as 15m, 12h, 3d or 2027-01-02T09:00Z, not {text!r}"
        ) from None
