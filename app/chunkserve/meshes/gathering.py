"""Regions' meshes: ruled out by height where possible, else taken from the cache, else built."""

import functools
import threading
from typing import NamedTuple

import numpy as np

from chunkserve.errors import Problem
from chunkserve.formats.mesh import Mesh, PlacedMesh
from chunkserve.lod.regions import REACH_CHUNKS, STEP, Region, Regions
from chunkserve.meshes.density import MAX_BUILT_FACES, counts_as_built, over_budget
from chunkserve.meshes.naming import build_mesh, empty_mesh
from chunkserve.meshes.region_faces import MeshReader
from chunkserve.meshes.shading import boxes_read
from chunkserve.meshes.stacks import build_meshes
from chunkserve.voxels.coordinates import CHUNK_SIZE, MIN_CHUNK_Y
from chunkserve.voxels.faces import MeshOptions
from chunkserve.world.edit_index import UNEDITED
from chunkserve.world.index_runs import Digests
from chunkserve.world.service import Service
from chunkserve.world.snapshot import Snapshot
from chunkserve_storage.store import Damaged

MAX_FACES = 4_000_000
# More than a default view has.
MOST_REGIONS_ON_THE_LOOP = 2048

# A built region with more is first only counted, as it may well be left out.
_HEAVY_FACES = 16_384
_WITH_BLOCK = "with its block"
_BYTES_PER_CLASSIFIED = 64
_REACH = np.array(REACH_CHUNKS)


class Gathered(NamedTuple):
    """Each in the order that the regions were asked for."""

    meshes: list[PlacedMesh]
    damaged: list[tuple[Region, Damaged]]
    # Without their blocks.
    too_dense: list[PlacedMesh]


def region_stamps(snapshot: Snapshot, regions: Regions, options: MeshOptions) -> Digests:
    """Of all that each region's mesh reads."""
    return snapshot.stamps(boxes_read(regions, options))


async def gather(
    service: Service,
    snapshot: Snapshot,
    regions: Regions,
    options: MeshOptions,
    *,
    empty: bool = False,
    max_faces: int | None = MAX_FACES,
    may_omit: bool = True,
) -> Gathered:
    """Meshes that have faces, or all with `empty`. With no `max_faces` they come without their blocks."""
    gathering, builds = _Gathering(service, snapshot, options, max_faces), service.builds
    is_large = len(regions) > MOST_REGIONS_ON_THE_LOOP
    stacks = await builds.plan(lambda: gathering.look_up(regions)) if is_large else gathering.look_up(regions)
    await builds.map(gathering.build_stack, stacks, cost=sum(STEP[stack.level] for stack in stacks))
    too_dense = gathering.drop_densest(may_omit)
    await builds.map(gathering.add_block, gathering.lacking_blocks())
    if empty and is_large:
        await builds.run(lambda: gathering.add_empty(regions), bulk=True)
    elif empty:
        gathering.add_empty(regions)
    return Gathered(
        [gathering.meshes[row] for row in sorted(gathering.meshes)],
        [gathering.damaged[row] for row in sorted(gathering.damaged)],
        too_dense,
    )


class _Wanted(NamedTuple):
    row: int
    region: Region
    stamp: bytes
    # Keys and values are plain tuples, which the garbage collector learns to skip, unlike named ones.
    key: tuple[object, ...]

    def is_built(self, mesh: Mesh) -> bool:
        return counts_as_built(mesh.face_count, is_edited=self.stamp != UNEDITED)


class _Stack(NamedTuple):
    """The regions of one footprint, which are classified together."""

    level: int
    x: int
    z: int
    key: tuple[object, ...]
    # By y, for those classified so far, while they are unedited. Most regions are ruled out, so they share
    # this one entry of the cache.
    may_have_faces: dict[int, bool]
    # Row, y and stamp.
    lacking: list[tuple[int, int, bytes]]


class _Gathering:
    """What has been found so far, by the row of the region."""

    def __init__(
        self, service: Service, snapshot: Snapshot, options: MeshOptions, max_faces: int | None
    ) -> None:
        self.meshes: dict[int, PlacedMesh] = {}
        self.damaged: dict[int, tuple[Region, Damaged]] = {}
        self._cache, self._locks = service.cache, service.build_locks
        self._snapshot, self._options, self._flags = snapshot, options, options.flags
        self._max_faces = max_faces
        self._built: list[_Wanted] = []
        # Their names may still cover a collider.
        self._faceless: dict[int, Mesh] = {}
        self._dropped_rows: set[int] = set()
        self._generated_faces = 0
        self._counting = threading.Lock()

    @functools.cached_property
    def _reader(self) -> MeshReader:
        return MeshReader(self._snapshot, self._options)

    @functools.cached_property
    def _unedited(self) -> MeshReader:
        return MeshReader(self._snapshot.unedited(), self._options)

    def look_up(self, regions: Regions) -> list[_Stack]:
        """Adds the cached meshes, and gives the stacks that lack some."""
        snapshot, stamps = self._snapshot, region_stamps(self._snapshot, regions, self._options)
        y, reach, (low_y, high_y) = (
            regions[:, 2],
            _REACH[regions[:, 0]],
            snapshot.generator.heights_with_faces,
        )
        edited = stamps[:, 0] | stamps[:, 1] != 0
        rows = np.flatnonzero(
            edited | ((y + reach + 1) * CHUNK_SIZE > low_y) & ((y - reach) * CHUNK_SIZE < high_y)
        )
        stacks: dict[tuple[int, int, int], _Stack] = {}
        for row, level, x, y, z, is_edited in zip(
            rows.tolist(), *regions[rows].T.tolist(), edited[rows].tolist(), strict=True
        ):
            stack = stacks.get((level, x, z)) or stacks.setdefault((level, x, z), self._stack_at(level, x, z))
            stamp = stamps[row].tobytes() if is_edited else UNEDITED
            if not (is_edited or stack.may_have_faces) or not self._add_cached(
                stack, stack.may_have_faces, row, y, stamp
            ):
                stack.lacking.append((row, y, stamp))
        return [stack for stack in stacks.values() if stack.lacking]

    def _stack_at(self, level: int, x: int, z: int) -> _Stack:
        around = self._snapshot.size.chunks
        key = level, x % around, z % around, self._snapshot.fingerprint
        return _Stack(level, x, z, key, self._cache.get(key) or {}, [])

    def _wanted(self, stack: _Stack, row: int, y: int, stamp: bytes) -> _Wanted:
        return _Wanted(
            row, Region(stack.level, stack.x, y, stack.z), stamp, (*stack.key, y, self._flags, stamp)
        )

    def build_stack(self, stack: _Stack) -> None:
        level, x, z, key, _, lacking = stack
        with self._locks[hash(key) % len(self._locks)]:
            # Another build may have been at this stack meanwhile.
            known = self._cache.get(key) or {}
            is_edited = any(stamp != UNEDITED for _, _, stamp in lacking)
            if known or is_edited:
                lacking = [each for each in lacking if not self._add_cached(stack, known, *each)]
            if not lacking:
                return
            reader, classified = self._reader if is_edited else self._unedited, dict(known)
            meshes = build_meshes(reader, level, x, z, [y for _, y, _ in lacking])
            for (row, y, stamp), mesh in zip(lacking, meshes, strict=True):
                if stamp == UNEDITED:
                    classified[y] = mesh is not None
                    if mesh is None:
                        continue
                wanted = self._wanted(stack, row, y, stamp)
                if mesh is None:
                    self._cache.put(wanted.key, (), 0)
                elif isinstance(mesh, Damaged):
                    self.damaged[row] = wanted.region, mesh
                else:
                    self._add(wanted, self._kept(wanted, mesh))
            if len(classified) > len(known):
                self._cache.put(key, classified, _BYTES_PER_CLASSIFIED * len(classified))

    def _add_cached(self, stack: _Stack, known: dict[int, bool], row: int, y: int, stamp: bytes) -> bool:
        """Whether the cache had the region's mesh, or knew that it has none."""
        may_have_faces = stamp != UNEDITED or known.get(y)
        if not may_have_faces:
            return may_have_faces is not None
        wanted = self._wanted(stack, row, y, stamp)
        if fields := self._cache.get(wanted.key):
            self._add(wanted, Mesh._make(fields))
        return fields is not None

    def drop_densest(self, may_omit: bool) -> list[PlacedMesh]:
        self._built.sort()
        counts = np.array([self.meshes[wanted.row].mesh.face_count for wanted in self._built], np.int64)
        if not may_omit:
            self._check_count(self._generated_faces + int(counts.sum()))
            return []
        room = MAX_BUILT_FACES if self._max_faces is None else self._max_faces - self._generated_faces
        rows = [
            self._built[index].row
            for index in np.flatnonzero(over_budget(counts, min(room, MAX_BUILT_FACES)))
        ]
        self._dropped_rows = set(rows)
        return [PlacedMesh(region, mesh._replace(block=b"")) for region, mesh in map(self.meshes.pop, rows)]

    def lacking_blocks(self) -> list[_Wanted]:
        if self._max_faces is None:
            return []
        kept = (wanted for wanted in self._built if wanted.row in self.meshes)
        return [wanted for wanted in kept if not self.meshes[wanted.row].mesh.block]

    def add_block(self, wanted: _Wanted) -> None:
        try:
            self.meshes[wanted.row] = PlacedMesh(wanted.region, self._with_block(wanted))
        except Damaged as damaged:
            self.damaged[wanted.row] = self.meshes.pop(wanted.row).region, damaged

    def add_empty(self, regions: Regions) -> None:
        accounted = self.meshes.keys() | self.damaged.keys() | self._dropped_rows
        for row, region in enumerate(map(Region._make, regions.tolist())):
            # A view has the layer under the world only for the floor of a pit that reaches it.
            if row not in accounted and region.y + REACH_CHUNKS[region.level] >= MIN_CHUNK_Y:
                self.meshes[row] = PlacedMesh(
                    region, self._faceless.get(row) or empty_mesh(region.level, self._options)
                )

    def _with_block(self, wanted: _Wanted) -> Mesh:
        with self._locks[hash(wanted.key) % len(self._locks)]:
            if fields := self._cache.get((*wanted.key, _WITH_BLOCK)):
                return Mesh._make(fields)
            mesh = build_mesh(self._reader, wanted.region)
            self._kept(wanted, mesh)
            return mesh

    def _kept(self, wanted: _Wanted, mesh: Mesh) -> Mesh:
        """Caches it. A heavy one's block is kept apart, and left out of what this gives."""
        if mesh.face_count > _HEAVY_FACES and wanted.is_built(mesh):
            self._cache.put((*wanted.key, _WITH_BLOCK), tuple(mesh), len(mesh.block))
            mesh = mesh._replace(block=b"")
        self._cache.put(wanted.key, tuple(mesh), len(mesh.block) + len(mesh.slopes))
        return mesh

    def _add(self, wanted: _Wanted, mesh: Mesh) -> None:
        if not mesh.face_count:
            self._faceless[wanted.row] = mesh
            return
        self.meshes[wanted.row] = PlacedMesh(
            wanted.region, mesh if self._max_faces else mesh._replace(block=b"")
        )
        if wanted.is_built(mesh):
            self._built.append(wanted)
            return
        with self._counting:
            self._generated_faces += mesh.face_count
        self._check_count(self._generated_faces)

    def _check_count(self, face_count: int) -> None:
        if self._max_faces is not None and face_count > self._max_faces:
            raise Problem(
                f"this answer would have over {self._max_faces:,} faces; ask for the listing "
                "(/v1/lod/x/y/z, with no format) and fetch its regions one by one",
                limit=self._max_faces,
            )
