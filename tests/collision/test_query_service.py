import asyncio

import pytest

from chunkserve.errors import Busy, Problem
from chunkserve.queries import held_ground
from chunkserve.queries import service as query_service
from chunkserve.queries.models import Overlap, Ray
from chunkserve.queries.service import QueryService
from chunkserve.service.service import Service

SLOW = [Overlap(kind="overlap", center=(0, -300, 0), radius=256, materials=("lamp",))]
QUICK = [Ray(kind="ray", origin=(0, 300, 0), direction=(0, 1, 0))]


def test_slow_batches_are_bounded_let_quick_ones_by_and_stop_when_their_client_leaves(
    world, monkeypatch, reads
):
    monkeypatch.setattr(query_service.SLOW_BATCHES, "capacity", 1)
    monkeypatch.setattr(held_ground, "TURN_SECONDS", 0)

    async def stays():
        return False

    async def scenario(queries):
        started, left = asyncio.Event(), asyncio.Event()

        async def has_left():
            started.set()
            return left.is_set()

        await queries.answer(QUICK, stays)
        slow = asyncio.create_task(queries.answer(SLOW, has_left))
        await started.wait()
        assert await queries.answer(QUICK, stays) == (0, [None])
        with pytest.raises(Busy, match="slow query batches"):
            await queries.answer([SLOW[0].model_copy(update={"center": (2000, -300, 0)})], stays)
        left.set()
        with pytest.raises(Problem, match="client left"):
            await slow

    asyncio.run(scenario(QueryService(Service(world))))
    assert len(reads) < 1000, "the whole sphere holds some 20,000 chunks"
