"""How a listing names a region: where it is, and the URL that its mesh can be kept under for good."""

import functools
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode

from chunkserve.formats.mesh import PlacedMesh
from chunkserve.lod.regions import Region
from chunkserve.lod.view import ViewOptions
from chunkserve.meshes.gathering import Gathered
from chunkserve.meshes.region_faces import COLLIDER
from chunkserve.voxels.faces import MeshOptions
from chunkserve.world.snapshot import Snapshot
from chunkserve_storage.keys import key_name


def listing_entry(
    snapshot: Snapshot, placed: PlacedMesh, options: MeshOptions, prefix: str
) -> dict[str, Any]:
    region, mesh = placed
    wrapped = region.wrapped(snapshot.size)
    entry = {
        "id": region.id,
        "level": region.level,
        "center": region.center_chunk,
        "origin": region.origin_cell,
        "size": region.size_cells,
        "triangles": mesh.triangles,
        "etag": mesh.etag.hex(),
        "url": prefix + mesh_url(wrapped, options, mesh.etag),
    }
    if region.level == 0:
        entry["collider_url"] = prefix + mesh_url(wrapped, COLLIDER, mesh.collider_etag)
    return entry


def omitted_entries(gathered: Gathered) -> list[dict[str, Any]]:
    damaged = [{"id": region.id, "key": key_name(damage.key)} for region, damage in gathered.damaged]
    return [
        *damaged,
        *({"id": region.id, "triangles": mesh.triangles} for region, mesh in gathered.too_dense),
    ]


def view_query(view: ViewOptions, options: MeshOptions, empty: bool) -> str:
    """The query string, with its `?`, of all that is not at its default."""
    changed = _changed(view) | _changed(options) | ({"empty": "true"} if empty else {})
    return f"?{urlencode(changed)}" if changed else ""


def mesh_query(options: MeshOptions) -> str:
    return view_query(ViewOptions(), options, empty=False)


def mesh_url(wrapped: Region, options: MeshOptions, etag: bytes) -> str:
    return f"/v1/meshes/{wrapped.id}.glb?{_options_query(options)}v={etag.hex()}"


@functools.cache
def _options_query(options: MeshOptions) -> str:
    return "".join(f"{name}={value}&" for name, value in _changed(options).items())


def _changed(options: ViewOptions | MeshOptions) -> dict[str, str]:
    defaults: Mapping[str, object] = options._field_defaults
    return {name: str(value).lower() for name, value in options._asdict().items() if value != defaults[name]}
