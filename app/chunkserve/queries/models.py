"""The request and the answer of `POST /v1/queries`."""

import math
from typing import Annotated, Literal, NotRequired, Self

from pydantic import BaseModel, ConfigDict, Field, GetPydanticSchema, StrictFloat, StrictInt, model_validator
from pydantic_core import core_schema
from typing_extensions import TypedDict

from chunkserve.collision.walking import MAX_BODY_HALF_EXTENT, MAX_STEP_HEIGHT
from chunkserve.voxels.cell import MAX_MATERIAL, CellDict
from chunkserve.voxels.coordinates import MAX_COORDINATE

MAX_QUERIES = 256
MAX_REACH_CELLS = 512
# A kilobyte a query. Checking a longer body would hold up the event loop.
MAX_QUERY_BYTES = 1 << 18
# Bounds a batch's time. The largest box passes through 33³ chunks.
MAX_SWEPT_CHUNKS = 36_000
MAX_MOVED_THROUGH_CELLS = 50_000_000
MAX_DROP_CELLS = 256
MIN_HALF_EXTENT = 0.001
MAX_RATE = 1e12
MAX_ARC_SECONDS = 1e9
EARTH_GRAVITY = (0.0, -9.81, 0.0)

Coordinate = Annotated[StrictFloat, Field(ge=-MAX_COORDINATE, le=MAX_COORDINATE)]
Position = tuple[Coordinate, Coordinate, Coordinate]
Direction = Annotated[
    tuple[StrictFloat, StrictFloat, StrictFloat], Field(description="Of any length but zero.")
]
Rate = Annotated[StrictFloat, Field(ge=-MAX_RATE, le=MAX_RATE)]
Distance = Annotated[StrictFloat, Field(ge=0, le=MAX_REACH_CELLS)]
HalfExtent = Annotated[StrictFloat, Field(ge=MIN_HALF_EXTENT, le=MAX_REACH_CELLS / 2)]
BodyHalfExtent = Annotated[StrictFloat, Field(ge=MIN_HALF_EXTENT, le=MAX_BODY_HALF_EXTENT)]
StepHeight = Annotated[
    StrictFloat, Field(ge=0, le=MAX_STEP_HEIGHT, description="The highest step that it climbs.")
]
Offset = Annotated[StrictFloat, Field(ge=-MAX_REACH_CELLS, le=MAX_REACH_CELLS)]
MaterialList = Annotated[
    tuple[Annotated[StrictInt, Field(ge=1, le=MAX_MATERIAL)] | Annotated[str, Field(max_length=64)], ...],
    Field(min_length=1, max_length=MAX_MATERIAL),
]
Targets = Literal["solid", "all"] | MaterialList
_TARGETS_ERROR = GetPydanticSchema(
    lambda kind, build: core_schema.custom_error_schema(
        build(kind),
        "materials",
        custom_error_message=(
            f"Input should be 'solid', 'all' or a list of names and of ids from 1 to {MAX_MATERIAL}"
        ),
    )
)


class _Model(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class _Query(_Model):
    materials: Annotated[Targets, _TARGETS_ERROR] = Field(
        default="solid",
        description="What can be hit: a class, or a list of names and ids. Ids with no entry are solid.",
    )


class _BodyQuery(_Query):
    radius: HalfExtent | None = Field(None, description="Makes the body a sphere.")
    half_extents: tuple[HalfExtent, HalfExtent, HalfExtent] | None = Field(
        None, description="Makes the body an axis-aligned box."
    )

    @model_validator(mode="after")
    def _has_one_body(self) -> Self:
        if (self.radius is None) == (self.half_extents is None):
            raise ValueError("give either radius, for a sphere, or half_extents, for a box")
        return self


class Ray(_Query):
    """A point that moves in a straight line."""

    kind: Literal["ray"]
    origin: Position
    direction: Direction
    max_distance: Distance = MAX_REACH_CELLS


class Overlap(_BodyQuery):
    """A box or a sphere that stands still. Its hit names the prism or box nearest to `center`."""

    kind: Literal["overlap"]
    center: Position


class Sweep(_BodyQuery):
    """A box or a sphere that moves in a straight line until it touches something."""

    kind: Literal["sweep"]
    origin: Position = Field(description="Where the body's centre starts.")
    direction: Direction
    max_distance: Distance
    restitution: StrictFloat = Field(
        1.0, ge=0, le=1, description="The share of the inward motion that bounces."
    )


class Arc(_Query):
    """A point at origin + velocity·t + gravity·t²/2, with t in seconds."""

    kind: Literal["arc"]
    origin: Position
    velocity: tuple[Rate, Rate, Rate]
    gravity: tuple[Rate, Rate, Rate] = EARTH_GRAVITY
    max_time: StrictFloat | None = Field(
        None, ge=0, le=MAX_ARC_SECONDS, description="Seconds. By default, as long as the reach allows."
    )

    def seconds_in_reach(self) -> float:
        """Returns the time until the point is `MAX_REACH_CELLS` from its origin along some axis."""
        times = [MAX_ARC_SECONDS]
        for speed, pull in zip(self.velocity, self.gravity, strict=True):
            for side in (1, -1):
                squared_speed_there = speed * speed + 2 * side * pull * MAX_REACH_CELLS
                if squared_speed_there < 0:
                    continue
                speed_there = math.sqrt(squared_speed_there)
                if side * speed > 0:
                    times.append(2 * MAX_REACH_CELLS / (side * speed + speed_there))
                elif side * pull > 0:
                    times.append((speed_there - side * speed) / (side * pull))
        return min(times)

    @model_validator(mode="after")
    def _moves_within_reach(self) -> Self:
        if not any(self.velocity) and not any(self.gravity):
            raise ValueError("velocity and gravity are both zero")
        if self.max_time is not None and self.max_time > (seconds := self.seconds_in_reach()):
            raise ValueError(
                f"the arc passes the limit of {MAX_REACH_CELLS} cells after {seconds!r} s; "
                "lower max_time or leave it out"
            )
        return self


class Curve(_Query):
    """A point that moves along a quadratic or cubic Bézier curve."""

    kind: Literal["curve"]
    points: list[Position] = Field(min_length=3, max_length=4, description="Bézier control points.")

    @model_validator(mode="after")
    def _moves_within_reach(self) -> Self:
        span = max(max(axis) - min(axis) for axis in zip(*self.points, strict=True))
        if span == 0:
            raise ValueError("the points are all the same")
        if span > MAX_REACH_CELLS:
            raise ValueError(f"the points span {span:g} cells, and the limit is {MAX_REACH_CELLS}")
        return self


class Move(_Query):
    """A character's box that slides along walls and climbs ramps and steps."""

    kind: Literal["move"]
    origin: Position = Field(description="Where the box's centre starts.")
    motion: tuple[Offset, Offset, Offset] = Field(
        description="How far it would go in the open, gravity included."
    )
    half_extents: tuple[BodyHalfExtent, BodyHalfExtent, BodyHalfExtent]
    step_height: StepHeight = 1.0


class Path(_Query):
    """A search for a way on foot, which `move` can follow."""

    kind: Literal["path"]
    origin: Position = Field(description="The box's centre where it stands now.")
    goal: Position = Field(description="Its centre where it should stand.")
    half_extents: tuple[BodyHalfExtent, BodyHalfExtent, BodyHalfExtent]
    step_height: StepHeight = 1.0
    max_drop: StrictFloat = Field(3.0, ge=0, le=MAX_DROP_CELLS, description="The deepest fall that it takes.")


TraceQuery = Ray | Arc | Curve
BodyQuery = Overlap | Sweep
Query = Annotated[TraceQuery | BodyQuery | Move | Path, Field(discriminator="kind")]


class QueryBatch(_Model):
    """Queries that are all answered from one revision of the world."""

    queries: list[Query] = Field(max_length=MAX_QUERIES)


Triple = Annotated[list[float], Field(min_length=3, max_length=3)]
CellTriple = Annotated[list[int], Field(min_length=3, max_length=3)]


class Hit(TypedDict):
    """Where a query first meets the ground."""

    distance: Annotated[float, Field(description="Cells travelled; 0 for an overlap.")]
    point: Annotated[Triple, Field(description="The point of contact.")]
    normal: Annotated[Triple, Field(description="Of unit length, pointing out of the ground.")]
    cell: Annotated[CellTriple, Field(description="Unwrapped, as the query was.")]
    side: Annotated[
        Literal["a", "b"],
        Field(description="The prism that was hit. In a shaped cell, a is the shape and b the fill."),
    ]
    material: Annotated[int, Field(description="That side's id.")]
    contents: CellDict
    adjacent: Annotated[
        CellTriple | None,
        Field(description="The neighbour that `normal` points to; of a slope's two, along y or else x."),
    ]
    time: NotRequired[
        Annotated[float, Field(description="A share of `max_distance`, an arc's seconds, or a curve's 0…1.")]
    ]
    velocity: NotRequired[Annotated[Triple, Field(description="An arc's, at the hit.")]]
    depth: NotRequired[
        Annotated[
            float,
            Field(description="How far along `normal` a body must go to leave the prism or box it is in."),
        ]
    ]
    position: NotRequired[Annotated[Triple, Field(description="A sweep's centre when it touches.")]]
    slide: NotRequired[
        Annotated[Triple, Field(description="A sweep's remaining motion, less its part into the surface.")]
    ]
    bounce: NotRequired[
        Annotated[
            Triple, Field(description="That motion reflected, its part along `normal` times `restitution`.")
        ]
    ]


class Moved(TypedDict):
    """Where a move ends."""

    position: Annotated[Triple, Field(description="The box's centre afterwards, never in the ground.")]
    grounded: Annotated[bool, Field(description="Whether it stands on something, to within 0.001.")]
    normal: Annotated[
        Triple, Field(description="Of what it stands on, else of the last wall or ceiling met, else zero.")
    ]


class FoundPath(TypedDict):
    """A way to a goal, or as near to it as the search came."""

    points: Annotated[list[Triple], Field(description="Where the box's centre stands, from the origin on.")]
    complete: Annotated[bool, Field(description="Whether the last point is at the goal.")]


Result = Hit | Moved | FoundPath | None


class QueryResults(TypedDict):
    """A result for each query, in their order. A miss is null."""

    results: list[Result]
