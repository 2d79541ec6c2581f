"""Runs query batches on the build pool in short turns, so that a slow one holds up nothing."""

from collections.abc import Awaitable, Callable, Sequence

from chunkserve.errors import Problem
from chunkserve.queries.held_ground import HeldGround
from chunkserve.queries.models import Query, Result
from chunkserve.queries.run import QueryRun
from chunkserve.runtime import budget
from chunkserve.runtime.allowance import Allowance
from chunkserve.runtime.cache import Section
from chunkserve.service.service import Service
from chunkserve.world.snapshot import Snapshot

# Batches that need more than one turn.
SLOW_BATCHES = Allowance(32, "slow query batches")

Results = list[Result]
HasClientLeft = Callable[[], Awaitable[bool]]


class QueryService:
    """Answers one world's query batches."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._held: Section[HeldGround] = budget.GROUND.section()

    async def answer(self, queries: Sequence[Query], client_left: HasClientLeft) -> tuple[int, Results]:
        """Returns the revision that all the results are of, and the results."""

        def first_turn(snapshot: Snapshot) -> tuple[QueryRun, Results | None]:
            run = QueryRun(snapshot, queries)
            return run, self._take_turn(run)

        async def answer_from(snapshot: Snapshot) -> tuple[int, Results]:
            run, results = await self._service.builds.run(lambda: first_turn(snapshot))
            return snapshot.revision, await self._finish(run, client_left) if results is None else results

        return await self._service.read(answer_from)

    def answer_here(self, queries: Sequence[Query]) -> Results:
        """Returns the results, which it works out on the caller's thread."""

        def answer_from(snapshot: Snapshot) -> Results:
            run, results = QueryRun(snapshot, queries), None
            while results is None:
                results = self._take_turn(run)
            return results

        return self._service.world.read(answer_from)

    def _take_turn(self, run: QueryRun) -> Results | None:
        """Runs one turn. The ground is an entry of a cache, so an idle world's is dropped."""
        ground = self._held.get("ground") or HeldGround()
        try:
            return run.take_turn(ground)
        finally:
            self._held.put("ground", ground, ground.held_bytes)

    async def _finish(self, run: QueryRun, client_left: HasClientLeft) -> Results:
        async with SLOW_BATCHES.taken(size=run.size_cells):
            while not await client_left():
                results = await self._service.builds.run(lambda: self._take_turn(run), bulk=True)
                if results is not None:
                    return results
            raise Problem("the client left before its answer was ready")
