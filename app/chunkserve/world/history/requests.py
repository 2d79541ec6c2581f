"""What users ask of history, over HTTP, in the library and on the command line."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Self

import numpy as np
from pydantic import AwareDatetime, BeforeValidator, Field, StrictBool, model_validator

from chunkserve.voxels.coordinates import Box
from chunkserve.world.edits.authors import AuthorName
from chunkserve.world.edits.fields import Position, Strict, check_order
from chunkserve.world.history.reading import Selection

MAX_PAGE_ENTRIES = 1000
MAX_PAGE_CELLS = 65_536
MAX_WAIT_SECONDS = 60
MAX_ROLLBACK_IDS = 100_000

EPOCH = datetime.fromtimestamp(0, UTC)

Id = Annotated[int, Field(ge=0, lt=2**53)]


def _split_text(value: Any) -> Any:
    """A URL gives a position as X,Y,Z, and FastAPI hands that over in a list."""
    text = value[0] if isinstance(value, list) and len(value) == 1 else value
    if not isinstance(text, str):
        return value
    try:
        x, y, z = map(int, text.split(","))
    except ValueError:
        raise ValueError("a position is three whole numbers, X,Y,Z") from None
    return x, y, z


Corner = Annotated[
    Position | None, BeforeValidator(_split_text, json_schema_input_type=str | list[int] | None)
]


def _refuse_number(value: Any) -> Any:
    """Pydantic would take a year, or a number of hours, for seconds after 1970."""
    try:
        float(value)
    except (TypeError, ValueError, OverflowError):
        return value
    raise ValueError("a time is written like 2027-01-02T09:00:00Z")


Moment = Annotated[AwareDatetime, BeforeValidator(_refuse_number)]


class Within(Strict):
    """A request that may be limited to a box."""

    min: Corner = Field(None, description="With `max`: only cells in this box, corners included.")
    max: Corner = None

    @model_validator(mode="after")
    def _check_corners(self) -> Self:
        if (self.min is None) != (self.max is None):
            raise ValueError("min and max go together; give the same position twice for one cell")
        if box := self.box:
            check_order(box)
        return self

    @property
    def box(self) -> Box | None:
        return Box(self.min, self.max) if self.min and self.max else None


class Matching(Within):
    """A request that selects entries by author, time and box."""

    author: AuthorName | None = None
    since: Moment | None = Field(None, description="Such as 2027-01-02T09:00:00Z.")

    def selection(self) -> Selection:
        since_ms = max((self.since - EPOCH) // timedelta(milliseconds=1), 0) if self.since else 0
        return Selection(author=self.author, since_ms=since_ms, box=self.box)


class PageRequest(Matching):
    """A request for a page of entries."""

    after: Id | None = Field(
        None,
        description="An id, or the `next` of the page before. 410 if it is trimmed, 409 if it is unknown.",
    )
    limit: int = Field(
        100, ge=1, le=MAX_PAGE_ENTRIES, description=f"A page also ends at {MAX_PAGE_CELLS:,} cells."
    )
    newest: bool = Field(False, description="The last `limit` entries that match, in place of the first.")
    wait: float = Field(0, ge=0, le=MAX_WAIT_SECONDS, description="Seconds to wait for a first entry.")


class CellsRequest(Within):
    """A request for a page of one entry's cells."""

    after: Id = Field(0, description="The `next` of the page before.")
    limit: int = Field(4096, ge=1, le=MAX_PAGE_CELLS)


class RollbackRequest(Matching):
    """A request to undo the entries that it selects."""

    ids: Annotated[list[Id], Field(min_length=1, max_length=MAX_ROLLBACK_IDS)] | None = None
    dry_run: StrictBool = False

    @model_validator(mode="after")
    def _check_narrowed(self) -> Self:
        if not (self.ids or self.author or self.since or self.box):
            raise ValueError("say what to roll back: give ids, an author, since, or a box")
        return self

    def selection(self) -> Selection:
        return super().selection()._replace(ids=None if self.ids is None else np.unique(self.ids))
