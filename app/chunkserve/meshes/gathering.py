"""Regions' meshes: ruled out by height where possible, else taken from the cache, else built."""

import functools
import hashlib
import threading
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from chunkserve.errors import Problem
from chunkserve.formats.mesh import ENCODER_VERSION, Mesh, PlacedMesh
from chunkserve.lod.regions import REACH_CHUNKS, STEP, Region, Regions, padded_boxes
from chunkserve.meshes.region_faces import faces_between, padded_grid, region_faces
from chunkserve.terrain.generator import Relief
from chunkserve.voxels.coordinates import CHUNK_SIZE, MIN_CHUNK_Y
from chunkserve.voxels.faces import MeshOptions
from chunkserve.world.edit_index import Digests
from chunkserve.world.service import Service
from chunkserve.world.snapshot import Snapshot
from chunkserve_storage.store import Damaged

MAX_FACES = 4_000_000
UNEDITED = bytes(16)

# More than a default view has.
_MOST_REGIONS_ON_THE_LOOP = 2048
_REACH = np.array(REACH_CHUNKS)
# Two builds of one region take the same lock, so the second finds the first's mesh.
_BUILD_LOCKS = [threading.Lock() for _ in range(509)]


class Gathered(NamedTuple):
    """Both in the order that the regions were asked for."""

    meshes: list[PlacedMesh]
    omitted: list[tuple[Region, Damaged]]


def make_etag(snapshot: Snapshot, request: str, stamps: bytes) -> bytes:
    named = f"{ENCODER_VERSION} {request}".encode()
    return hashlib.sha256(snapshot.fingerprint + named + stamps).digest()[:8]


def region_etag(
    snapshot: Snapshot, region: Region, options: MeshOptions, stamp: bytes | None = None
) -> bytes:
    """The same in every format, and wherever the region is in the wrap."""
    if stamp is None:
        stamp = snapshot.stamps(padded_boxes(np.array([region]))).tobytes()
    return make_etag(snapshot, f"{region.wrapped.id} {options.flags}", stamp)


class _Wanted(NamedTuple):
    row: int
    region: Region
    stamp: bytes


class Meshes:
    def __init__(self, service: Service) -> None:
        self._builds = service.builds
        self._cache = service.cache

    async def gather(
        self,
        snapshot: Snapshot,
        regions: Regions,
        options: MeshOptions,
        *,
        empty: bool = False,
        max_faces: int | None = MAX_FACES,
    ) -> Gathered:
        """Meshes that have faces, or all with `empty`. With no `max_faces` they come without their blocks."""
        stamps = snapshot.stamps(padded_boxes(regions))
        outcomes = _Outcomes(max_faces)
        find_missing = functools.partial(self._find_missing, snapshot, regions, stamps, options, outcomes)
        is_large = len(regions) > _MOST_REGIONS_ON_THE_LOOP
        missing = await self._builds.plan(find_missing) if is_large else find_missing()
        await self._builds.map(
            lambda stack: self._build_stack(snapshot, stack, options, outcomes),
            missing,
            cost=sum(STEP[stack[0].region.level] for stack in missing),
        )
        if empty:
            add_empty = functools.partial(_add_empty, snapshot, regions, stamps, options, outcomes)
            await self._builds.run(add_empty, bulk=True) if is_large else add_empty()
        return Gathered(
            [outcomes.meshes[index] for index in sorted(outcomes.meshes)],
            [outcomes.omitted[index] for index in sorted(outcomes.omitted)],
        )

    def _find_missing(
        self,
        snapshot: Snapshot,
        regions: Regions,
        stamps: Digests,
        options: MeshOptions,
        outcomes: "_Outcomes",
    ) -> list[list[_Wanted]]:
        """Adds the cached meshes to `outcomes`, and gives the stacks that must be built."""
        missing = []
        for stack in _stacks(snapshot, regions, stamps).values():
            relief = snapshot.generator.known_relief(padded_grid(stack[0].region))
            unbuilt = []
            for wanted in stack if relief is None else _near_surface(snapshot, stack, relief):
                mesh = self._cached(_key(snapshot, wanted, options))
                if mesh is None:
                    unbuilt.append(wanted)
                else:
                    outcomes.add(wanted, mesh)
            if unbuilt:
                missing.append(unbuilt)
        return missing

    def _build_stack(
        self, snapshot: Snapshot, stack: list[_Wanted], options: MeshOptions, outcomes: "_Outcomes"
    ) -> None:
        grid = padded_grid(stack[0].region)
        if len(stack) > 1:
            stack = _near_surface(
                snapshot, stack, snapshot.generator.relief(grid.between(*snapshot.generator.bounds))
            )
        for wanted in stack:
            try:
                outcomes.add(wanted, self._build(snapshot, wanted, options))
            except Damaged as damaged:
                outcomes.omitted[wanted.row] = wanted.region, damaged

    def _build(self, snapshot: Snapshot, wanted: _Wanted, options: MeshOptions) -> Mesh:
        key = _key(snapshot, wanted, options)
        with _BUILD_LOCKS[hash(key) % len(_BUILD_LOCKS)]:
            mesh = self._cached(key)
            if mesh is None:
                etag = region_etag(snapshot, wanted.region, options, wanted.stamp)
                mesh = Mesh.pack(etag, *region_faces(snapshot, wanted.region, options))
                self._cache.put(key, tuple(mesh), len(mesh.block))
            return mesh

    def _cached(self, key: tuple[object, ...]) -> Mesh | None:
        """Keys and values are plain tuples, which the garbage collector learns to skip, unlike named ones."""
        fields = self._cache.get(key)
        return None if fields is None else Mesh._make(fields)


class _Outcomes:
    """What one gathering has found so far, by the index of the region."""

    def __init__(self, max_faces: int | None) -> None:
        self.meshes: dict[int, PlacedMesh] = {}
        self.omitted: dict[int, tuple[Region, Damaged]] = {}
        self._max_faces = max_faces
        self._faces = 0
        self._counting = threading.Lock()

    def add(self, wanted: _Wanted, mesh: Mesh) -> None:
        if self._max_faces is None:
            mesh = mesh._replace(block=b"")
        else:
            with self._counting:
                self._faces += mesh.face_count
            if self._faces > self._max_faces:
                raise Problem(
                    f"this answer would have over {self._max_faces:,} faces; ask for the listing "
                    "(/v1/lod/x/y/z, with no format) and fetch its regions one by one",
                    limit=self._max_faces,
                )
        if mesh.face_count:
            self.meshes[wanted.row] = PlacedMesh(wanted.region, mesh)


def _add_empty(
    snapshot: Snapshot, regions: Regions, stamps: Digests, options: MeshOptions, outcomes: _Outcomes
) -> None:
    for row, region in enumerate(map(Region._make, regions.tolist())):
        # A view has the layer under the world only for the floor of a pit that reaches it.
        is_listed = region.y + REACH_CHUNKS[region.level] >= MIN_CHUNK_Y
        if is_listed and row not in outcomes.meshes and row not in outcomes.omitted:
            etag = region_etag(snapshot, region, options, stamps[row].tobytes())
            outcomes.meshes[row] = PlacedMesh(region, Mesh(etag, 0, 0, b""))


def _key(snapshot: Snapshot, wanted: _Wanted, options: MeshOptions) -> tuple[object, ...]:
    return *wanted.region.wrapped, options.flags, wanted.stamp, snapshot.fingerprint


def _stacks(snapshot: Snapshot, regions: Regions, stamps: Digests) -> dict[object, list[_Wanted]]:
    """The regions that may have faces, by footprint, since those share one survey."""
    y, reach = regions[:, 2], _REACH[regions[:, 0]]
    low_y, high_y = snapshot.generator.bounds
    edited = stamps[:, 0] | stamps[:, 1] != 0
    near_surface = ((y + reach + 1) * CHUNK_SIZE > low_y - STEP[-1]) & ((y - reach) * CHUNK_SIZE < high_y)
    indices = np.flatnonzero(edited | near_surface)
    stacks: dict[object, list[_Wanted]] = defaultdict(list)
    for index, row, is_edited in zip(
        indices.tolist(), regions[indices].tolist(), edited[indices].tolist(), strict=True
    ):
        stamp = stamps[index].tobytes() if is_edited else UNEDITED
        stacks[row[0], row[1], row[3]].append(_Wanted(index, Region(*row), stamp))
    return stacks


def _near_surface(snapshot: Snapshot, stack: list[_Wanted], relief: Relief) -> list[_Wanted]:
    """Those that are edited, or neither all air nor all buried."""
    level = stack[0].region.level
    low_y, high_y = faces_between(relief, snapshot.generator.bounds, STEP[level])
    lowest, highest = (
        low_y // CHUNK_SIZE - REACH_CHUNKS[level],
        (high_y - 1) // CHUNK_SIZE + REACH_CHUNKS[level],
    )
    return [wanted for wanted in stack if lowest <= wanted.region.y <= highest or wanted.stamp != UNEDITED]
