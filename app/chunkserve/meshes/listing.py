"""Describes regions for a listing: where each is, and the permanent URL of its mesh."""

import functools
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import urlencode

from chunkserve.formats.mesh import PlacedMesh
from chunkserve.lod.regions import Region, region_id
from chunkserve.lod.view import ViewOptions
from chunkserve.meshes.gathering import Gathered
from chunkserve.meshes.region_faces import COLLIDER
from chunkserve.voxels.faces import MeshOptions
from chunkserve.voxels.size import WorldSize
from chunkserve_storage.keys import key_name


@functools.lru_cache(maxsize=256)
def listing_entries(
    size: WorldSize, options: MeshOptions, prefix: str
) -> Callable[[PlacedMesh], dict[str, Any]]:
    """Returns the function that gives a mesh's entry, with all that entries have in common worked out."""
    query, collider_query, period = _options_query(options), _options_query(COLLIDER), size.chunks

    def entry_of(placed: PlacedMesh) -> dict[str, Any]:
        region, mesh = placed
        (level, x, y, z), etag = region, mesh.etag.hex()
        path = prefix + _mesh_path(region, period)
        entry = {
            "id": region_id(region),
            "level": level,
            "center": (x, y, z),
            "origin": region.origin_cell,
            "size": region.size_cells,
            "triangles": mesh.triangles,
            "etag": etag,
            "url": f"{path}?{query}v={etag}",
        }
        if level == 0:
            entry["collider_url"] = f"{path}?{collider_query}v={mesh.collider_etag.hex()}"
        return entry

    return entry_of


def omitted_entries(gathered: Gathered) -> list[dict[str, Any]]:
    damaged = [{"id": region.id, "key": key_name(damage.key)} for region, damage in gathered.damaged]
    dense = [{"id": region.id, "triangles": mesh.triangles} for region, mesh in gathered.too_dense]
    return [*damaged, *dense]


def view_query(view: ViewOptions, options: MeshOptions, empty: bool) -> str:
    """Returns the query string, with its `?`, of all options that are not at their defaults."""
    changed = _changed(view) | _changed(options) | ({"empty": "true"} if empty else {})
    return f"?{urlencode(changed)}" if changed else ""


def mesh_query(options: MeshOptions) -> str:
    return view_query(ViewOptions(), options, empty=False)


def mesh_url(region: Region, size: WorldSize, options: MeshOptions, etag: bytes) -> str:
    return f"{_mesh_path(region, size.chunks)}?{_options_query(options)}v={etag.hex()}"


def _mesh_path(region: Region, size_chunks: int) -> str:
    level, x, y, z = region
    return f"/v1/meshes/{level}/{x % size_chunks}/{y}/{z % size_chunks}.glb"


@functools.cache
def _options_query(options: MeshOptions) -> str:
    return "".join(f"{name}={value}&" for name, value in _changed(options).items())


def _changed(options: ViewOptions | MeshOptions) -> dict[str, str]:
    defaults: Mapping[str, object] = options._field_defaults
    return {name: str(value).lower() for name, value in options._asdict().items() if value != defaults[name]}
