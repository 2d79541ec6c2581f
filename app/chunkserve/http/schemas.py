"""The shapes of JSON answers, for the OpenAPI document. Answers are encoded without them."""

from typing import Annotated, Any

from pydantic import BaseModel, Field

from chunkserve.service.resource import MEDIA_TYPES
from chunkserve.voxels.palette import Material
from chunkserve.voxels.shapes import Shape

# Not a tuple, whose schema many client generators cannot read.
Vector = Annotated[list[int], Field(min_length=3, max_length=3)]


class Spawn(BaseModel):
    """A place to start."""

    cell: Vector = Field(description="Air, on dry ground.", examples=[[0, 9, 0]])
    chunk: Vector = Field(examples=[[0, 0, 0]])
    url: str = Field(examples=["/v1/lod/0/0/0.glb"])


class PaletteEntry(Material):
    """A material, with the layers of its textures."""

    layers: dict[str, int] | None = Field(
        description="Its textures' places in the strip.", examples=[{"top": 0, "side": 1, "bottom": 2}]
    )


class Strip(BaseModel):
    """The image that holds all of a world's textures."""

    url: str = Field(examples=["/v1/textures.png"])
    size: int = Field(description="Of each texture, in pixels.", examples=[16])
    layers: int = Field(examples=[32])


class WorldDocument(BaseModel):
    """What a client needs to know of a world."""

    seed: int
    generator: str = Field(examples=["landscape"])
    settings: dict[str, Any] = Field(examples=[{"ocean": 0.33, "trees": 1.0}])
    revision: int
    spawn: Spawn
    palette: list[PaletteEntry]
    shapes: list[Shape]
    textures: Strip | None
    limits: dict[str, float] = Field(examples=[{"answer_faces": 4_000_000}])


class ChunkDocument(BaseModel):
    """What a chunk is made of."""

    key: str = Field(examples=["000-255-012"])
    chunk: Vector = Field(examples=[[0, -1, 12]])
    edited: bool
    materials: dict[str, float] = Field(
        description="Cells of each material; a prism counts half.",
        examples=[{"air": 3000.5, "grass": 1095.5}],
    )
    links: dict[str, str] = Field(examples=[{"bytes": "/v1/chunks/0/-1/12.bytes"}])


class MeshDocument(BaseModel):
    """A mesh as flat lists of numbers."""

    positions: list[float] = Field(examples=[[0, 1, 0, 0, 1, 1, 1, 1, 1]])
    normals: list[float] = Field(examples=[[0, 1, 0, 0, 1, 0, 0, 1, 0]])
    materials: list[int] = Field(examples=[[1, 1, 1]])
    indices: list[int] = Field(examples=[[0, 1, 2]])
    ao: list[float] | None = Field(None, description="Brightness of each vertex, with `ao=true`.")
    uvs: list[float] | None = Field(None, description="With `uv=true` or `textures=true`.")
    sky: list[int] | None = Field(None, description="Each vertex's level, 0…15, with `light=true`.")
    lamp: list[int] | None = Field(None, description="Likewise.")


class ListingEntry(BaseModel):
    """One region of a view."""

    id: str = Field(examples=["1/3/0/-3"])
    level: int = Field(examples=[1])
    center: Vector = Field(description="In chunks.", examples=[[3, 0, -3]])
    origin: Vector = Field(description="In cells.", examples=[[32, -16, -64]])
    size: int = Field(description="In cells.", examples=[48])
    triangles: int
    etag: str = Field(examples=["5c1f0e7a9b3d2c48"])
    url: str = Field(examples=["/v1/meshes/1/3/0/253.glb?v=5c1f0e7a9b3d2c48"])
    collider_url: str | None = Field(None, description="At level 0.")
    mesh: MeshDocument | None = Field(None, description="In a view's `.json`.")


class OmittedRegion(BaseModel):
    """A region that a view leaves out, with the cause."""

    id: str
    key: str | None = Field(None, description="The damaged chunk, if that is the cause.")
    triangles: int | None = Field(None, description="If the region is too dense.")


class Listing(BaseModel):
    """The regions of a view, nearest first."""

    player: Vector
    links: dict[str, str] = Field(examples=[{"glb": "/v1/lod/0/0/0.glb"}])
    omitted: list[OmittedRegion] | None = None
    regions: list[ListingEntry]


class Tileset(BaseModel):
    """A tileset of OGC 3D Tiles 1.1."""

    asset: dict[str, Any] = Field(examples=[{"version": "1.1"}])
    geometric_error: float = Field(alias="geometricError")
    root: dict[str, Any]


def answers(model: type | None, *binary_formats: str) -> dict[int | str, dict[str, Any]]:
    """The `responses` of a route that gives this JSON, or files in these formats."""
    content: dict[str, Any] = {MEDIA_TYPES["json"]: {}} if model else {}
    content |= {
        MEDIA_TYPES[name]: {"schema": {"type": "string", "format": "binary"}} for name in binary_formats
    }
    return {
        200: {"description": "The resource.", "content": content} | ({"model": model} if model else {}),
        304: {"description": "`If-None-Match` holds the current ETag."},
        307: {"description": "`v` is stale; `Location` has the current one."},
    }
