"""An open world, with its use of the process's thread pool and caches."""

import functools
from collections.abc import Awaitable, Callable
from typing import TypeVar

from chunkserve.lod.regions import Regions
from chunkserve.runtime import budget
from chunkserve.runtime.blocking import run_blocking
from chunkserve.runtime.builds import BUILDS
from chunkserve.terrain.generator import Generator
from chunkserve.voxels.coordinates import Grid, Vector
from chunkserve.world.snapshot import Snapshot
from chunkserve.world.stored_chunks import Superseded
from chunkserve.world.world import OpenWorld
from chunkserve_storage.files.generated import GeneratedChunks
from chunkserve_storage.opening import world_folder

Result = TypeVar("Result")


class Service:
    """An open world with the caches and the threads that build its answers."""

    def __init__(self, world: OpenWorld, location: str | None = None) -> None:
        """If `location` is a folder, chunks that are read are kept in its `generated/`."""
        self.world = world
        self.builds = BUILDS
        # Meshes and whole answers. Each key holds a stamp, so an entry is never stale, only unused.
        self.cache = budget.ANSWERS.section()
        folder = world_folder(location) if location else None
        self.generated = (
            GeneratedChunks(folder / "generated", is_busy=lambda: BUILDS.queued_jobs) if folder else None
        )

    async def snapshot(self) -> Snapshot:
        return self.world.current_snapshot() or await run_blocking(self.world.snapshot, queue=self)

    async def read(self, reader: Callable[[Snapshot], Awaitable[Result]]) -> Result:
        """`OpenWorld.read` for coroutines."""
        snapshot, attempt = await self.snapshot(), 0
        while True:
            try:
                return await reader(snapshot)
            except Superseded as superseded:
                find_successor = functools.partial(self.world.successor, snapshot, superseded, attempt)
                snapshot = await run_blocking(find_successor, queue=self)
                attempt += 1

    def read_chunk(self, snapshot: Snapshot, chunk: Vector) -> bytes:
        """From its file if it has one. If not, one is written behind the request."""
        if self.generated is None or any(snapshot.stamp(Grid.of_chunk(chunk).box)):
            return snapshot.chunk(chunk)
        key = snapshot.size.key_of(chunk)
        if (stored := self.generated.get(key)) is not None:
            return stored
        raw = snapshot.chunk(chunk)
        self.generated.put_later(key, lambda: raw)
        return raw

    def keep_generated(self, snapshot: Snapshot, regions: Regions) -> None:
        """Writes those of level 0, as the generator makes them, to `generated/` behind the request."""
        if self.generated is not None and self.generated.has_room():
            for x, y, z in regions[regions[:, 0] == 0, 1:].tolist():
                make_raw = functools.partial(_generate, snapshot.generator, (x, y, z))
                self.generated.put_later(snapshot.size.key_of((x, y, z)), make_raw)

    def close(self) -> None:
        self.world.close()
        if self.generated is not None:
            self.generated.close()


def _generate(generator: Generator, chunk: Vector) -> bytes:
    return generator.sample(Grid.of_chunk(chunk)).tobytes()
