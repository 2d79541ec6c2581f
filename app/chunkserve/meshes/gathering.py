"""Gets the meshes of many regions. Each is ruled out by its height, taken from the cache, or built."""

import functools
import itertools
import threading
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from chunkserve.errors import Problem
from chunkserve.formats.mesh import Mesh, PlacedMesh
from chunkserve.lod.boxes import within_heights
from chunkserve.lod.regions import REACH_CHUNKS, STEP, Region, Regions
from chunkserve.meshes.density import MAX_BUILT_FACES, counts_as_built, over_budget
from chunkserve.meshes.naming import empty_mesh
from chunkserve.meshes.region_faces import MeshReader, boxes_read
from chunkserve.meshes.stacks import Footing, Places, build_mesh, build_meshes, stacks_of
from chunkserve.service.service import Service
from chunkserve.voxels.coordinates import MIN_CHUNK_Y, Vector
from chunkserve.voxels.faces import MeshOptions
from chunkserve.voxels.wrapping import wrapped
from chunkserve.world.edit_index import as_bytes
from chunkserve.world.index_runs import Digests
from chunkserve.world.snapshot import Snapshot
from chunkserve_storage.store import Damaged

MAX_FACES = 4_000_000
# More than a default view has.
MAX_REGIONS_ON_THE_LOOP = 2048

# About this many regions of a view share a stack.
_REGIONS_IN_A_STACK = 12
# A built region with more is first only counted, as it may well be left out.
_HEAVY_FACES = 16_384
_BYTES_PER_REGION, _BYTES_PER_MESH = 112, 400
_BLOCK, _SLOPES = map(Mesh._fields.index, ("block", "slopes"))


class Gathered(NamedTuple):
    """The meshes of some regions, and those that were left out. Each list keeps the regions' order."""

    meshes: list[PlacedMesh]
    damaged: list[tuple[Region, Damaged]]
    # These meshes lack their `block` of packed faces.
    too_dense: list[PlacedMesh]
    # The row of each entry of `meshes`, `too_dense` and then `damaged` among the regions that were asked for.
    rows: list[int]


def region_stamps(snapshot: Snapshot, regions: Regions, options: MeshOptions) -> Digests:
    """Returns the stamp of all that each region's mesh reads."""
    return snapshot.stamps(boxes_read(regions, options))


async def gather(
    service: Service,
    snapshot: Snapshot,
    regions: Regions,
    options: MeshOptions,
    *,
    stamps: Digests | None = None,
    empty: bool = False,
    max_faces: int | None = MAX_FACES,
    may_omit: bool = True,
) -> Gathered:
    """Returns the meshes that have faces, or all with `empty`. With no `max_faces` they lack their blocks.

    `stamps` are the `region_stamps`, if the caller has them.
    """
    gathering, builds = _Gathering(service, snapshot, options, max_faces), service.builds
    is_large = len(regions) > MAX_REGIONS_ON_THE_LOOP
    if is_large:
        size = int(np.take(STEP, regions[:, 0]).sum()) // _REGIONS_IN_A_STACK
        stacks = await builds.plan(lambda: gathering.look_up(regions, stamps), size=size)
    else:
        size, stacks = 0, gathering.look_up(regions, stamps)
    if stacks:
        cost = sum([STEP[stack[0][0]] for stack in stacks])
        await builds.map(gathering.build_stack, stacks, cost=cost, size=size)
    gathering.drop_densest(may_omit)
    if lacking_blocks := gathering.lacking_blocks():
        await builds.map(gathering.add_block, lacking_blocks)
    if empty and is_large:
        await builds.run(lambda: gathering.add_empty(regions), bulk=True)
    elif empty:
        gathering.add_empty(regions)
    meshes, damaged, too_dense = gathering.meshes, gathering.damaged, gathering.too_dense
    rows, damaged_rows = sorted(meshes), sorted(damaged)
    return Gathered(
        [meshes[row] for row in rows],
        [damaged[row] for row in damaged_rows],
        list(too_dense.values()),
        [*rows, *too_dense, *damaged_rows],
    )


# Keys and meshes are cached as plain tuples, which the garbage collector learns to skip, unlike named ones.
_Fields = tuple[Any, ...]
# What the cache has for a stack: by place, a region's stamp if it is edited, and its mesh unless it is empty.
_Entry = Mapping[Vector, tuple[bytes | None, _Fields]]
# A stack, with the places that it lacks, its key, and the entry that lacked them.
_Stack = tuple[Footing, Places, _Fields, _Entry]
_NO_ENTRY: _Entry = {}
_UNKNOWN, _EMPTY = (b"", ()), (None, ())


class _Gathering:
    """What has been found so far, by the row of the region."""

    def __init__(
        self, service: Service, snapshot: Snapshot, options: MeshOptions, max_faces: int | None
    ) -> None:
        self.meshes: dict[int, PlacedMesh] = {}
        self.damaged: dict[int, tuple[Region, Damaged]] = {}
        self.too_dense: dict[int, PlacedMesh] = {}
        self._cache, self._snapshot, self._options = service.cache, snapshot, options
        self._size_chunks, self._kind = snapshot.size.chunks, (snapshot.fingerprint, options.flags)
        self._max_faces = max_faces
        # The stamps of the edited regions.
        self._stamps: dict[int, bytes] = {}
        self._built_rows: list[int] = []
        # Meshes with no face. They are kept, as their etags may still cover a collider.
        self._faceless: dict[int, Mesh] = {}
        self._generated_faces = 0
        self._counting = threading.Lock()

    @functools.cached_property
    def _reader(self) -> MeshReader:
        return MeshReader(self._snapshot, self._options)

    @functools.cached_property
    def _unedited(self) -> MeshReader:
        return MeshReader(self._snapshot.unedited(), self._options)

    def look_up(self, regions: Regions, stamps: Digests | None) -> list[_Stack]:
        """Adds the cached meshes, and gives the stacks that lack some."""
        if stamps is None:
            stamps = region_stamps(self._snapshot, regions, self._options)
        rows, edited_rows = within_heights(regions, stamps, *self._snapshot.generator.heights_with_faces)
        if len(edited_rows):
            self._stamps = dict(zip(edited_rows.tolist(), as_bytes(stamps.take(edited_rows, 0)), strict=True))
        stacks = []
        for footing, places in stacks_of(regions, rows).items():
            entry = self._cache.get(key := self._key(footing)) or _NO_ENTRY
            if lacking := self._add_cached(footing, places, entry) if entry else places:
                stacks.append((footing, lacking, key, entry))
        return stacks

    def build_stack(self, stack: _Stack) -> None:
        (footing, places, key, seen), stamps = stack, self._stamps
        with self._cache.building(key):
            entry = self._cache.get(key) or _NO_ENTRY
            # Another build may have been at this stack meanwhile.
            if entry is not seen and not (places := self._add_cached(footing, places, entry)):
                return
            found = {**entry, **dict.fromkeys(places, _EMPTY)}
            if is_edited := stamps and not stamps.keys().isdisjoint(places.values()):
                found |= {place: (stamps[row], ()) for place, row in places.items() if row in stamps}
            (level, x, z), face_count = footing, 0
            for place, mesh in build_meshes(
                self._reader if is_edited else self._unedited, footing, places
            ).items():
                row, region = places[place], Region(level, x + place[0], place[1], z + place[2])
                if isinstance(mesh, Damaged):
                    self.damaged[row] = region, mesh
                    del found[place]
                    continue
                if mesh.drawn_faces > _HEAVY_FACES and counts_as_built(mesh.drawn_faces, row in stamps):
                    mesh = self._keep_block_apart(row, region, mesh)._replace(block=b"")
                found[place] = stamps.get(row), tuple(mesh)
                face_count += self._add(row, region, mesh)
            self._cache.put(key, found, _bytes_of(found))
        self._count(face_count)

    def _key(self, footing: Footing) -> _Fields:
        level, x, z = footing
        return level, wrapped(x, self._size_chunks), wrapped(z, self._size_chunks), self._kind

    def _add_cached(self, footing: Footing, places: Places, entry: _Entry) -> Places:
        """Adds a stack's cached meshes. Returns the places of which the cache knows nothing."""
        (level, x, z), stamps, lacking, face_count = footing, self._stamps, {}, 0
        for place, row in places.items():
            stamp, fields = entry.get(place, _UNKNOWN)
            if stamp != stamps.get(row):
                lacking[place] = row
            elif fields:
                region = Region(level, x + place[0], place[1], z + place[2])
                face_count += self._add(row, region, Mesh._make(fields))
        self._count(face_count)
        return lacking

    def drop_densest(self, may_omit: bool) -> None:
        self._built_rows.sort()
        counts = [self.meshes[row].mesh.drawn_faces for row in self._built_rows]
        if not may_omit:
            if self._max_faces is not None and sum(counts) > self._max_faces:
                raise Problem(
                    f"this region has over {self._max_faces:,} faces; ask for its chunks at level 0",
                    limit=self._max_faces,
                )
            return
        room = MAX_BUILT_FACES
        if self._max_faces is not None:
            room = min(room, self._max_faces - self._generated_faces)
        if sum(counts) > room:
            for row in itertools.compress(self._built_rows, over_budget(np.array(counts), room)):
                region, mesh = self.meshes.pop(row)
                self.too_dense[row] = PlacedMesh(region, mesh._replace(block=b""))

    def lacking_blocks(self) -> list[int]:
        if self._max_faces is None:
            return []
        return [row for row in self._built_rows if row in self.meshes and not self.meshes[row].mesh.block]

    def add_block(self, row: int) -> None:
        region = self.meshes.pop(row).region
        key = self._block_key(row, region)
        with self._cache.building(key):
            try:
                fields = self._cache.get(key) or self._keep_block_apart(
                    row, region, build_mesh(self._reader, region)
                )
                self.meshes[row] = PlacedMesh(region, Mesh._make(fields))
            except Damaged as damaged:
                self.damaged[row] = region, damaged

    def add_empty(self, regions: Regions) -> None:
        accounted = self.meshes.keys() | self.damaged.keys() | self.too_dense.keys()
        for row, region in enumerate(map(Region._make, regions.tolist())):
            # A view has the layer under the world only for the floor of a pit that reaches it.
            if row not in accounted and region.y + REACH_CHUNKS[region.level] >= MIN_CHUNK_Y:
                self.meshes[row] = PlacedMesh(
                    region, self._faceless.get(row) or empty_mesh(region.level, self._options)
                )

    def _block_key(self, row: int, region: Region) -> _Fields:
        level, x, y, z = region
        return *self._key((level, x, z)), y, self._stamps.get(row), "with its block"

    def _keep_block_apart(self, row: int, region: Region, mesh: Mesh) -> Mesh:
        self._cache.put(self._block_key(row, region), tuple(mesh), len(mesh.block))
        return mesh

    def _add(self, row: int, region: Region, mesh: Mesh) -> int:
        """Adds one mesh. Returns its number of faces, or 0 if it is built ground."""
        if not mesh.face_count:
            self._faceless[row] = mesh
            return 0
        self.meshes[row] = PlacedMesh(region, mesh if self._max_faces else mesh._replace(block=b""))
        if counts_as_built(face_count := mesh.drawn_faces, row in self._stamps):
            self._built_rows.append(row)
            return 0
        return face_count

    def _count(self, face_count: int) -> None:
        with self._counting:
            self._generated_faces += face_count
        if self._max_faces is not None and self._generated_faces > self._max_faces:
            raise Problem(
                f"this answer would have over {self._max_faces:,} faces; ask for the listing "
                "(/v1/lod/x/y/z, with no format) and fetch its regions one by one",
                limit=self._max_faces,
            )


def _bytes_of(entry: _Entry) -> int:
    meshes = [len(fields[_BLOCK]) + len(fields[_SLOPES]) for _, fields in entry.values() if fields]
    return _BYTES_PER_REGION * len(entry) + _BYTES_PER_MESH * len(meshes) + sum(meshes)
