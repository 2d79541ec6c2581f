import asyncio
import threading
import time

import pytest

from chunkserve.errors import Busy
from chunkserve.runtime.builds import HEAVY_JOBS, MAX_HEAVY_BUILDS, Builds
from tests.support.callers import as_caller

HORIZON = range(1000)


def on_one_thread(scenario, patience_seconds=600):
    """Runs `scenario(builds, gate)`. The thread is held until the gate is set."""

    async def main():
        gate = threading.Event()
        builds = Builds(1, patience_seconds=patience_seconds)
        holder = asyncio.create_task(builds.run(lambda: gate.wait(30), bulk=True))
        await asyncio.sleep(0)
        while builds.queued_jobs:
            await asyncio.sleep(0.001)
        try:
            await asyncio.wait_for(scenario(builds, gate), 60)
        finally:
            gate.set()
            await holder

    asyncio.run(main())


async def queued(*coroutines):
    tasks = [asyncio.create_task(coroutine) for coroutine in coroutines]
    await asyncio.sleep(0)
    return tasks


@pytest.fixture
def work(monkeypatch):
    """Jobs that note their name in `work.done`, and take one second each on the pool's clock."""

    def job(name):
        return lambda *_: job.done.append(name)

    job.done = []
    monkeypatch.setattr(time, "perf_counter", lambda: len(job.done))
    return job


def test_small_work_overtakes_horizon_views_however_long_they_have_waited(work):
    async def scenario(builds, gate):
        horizons = await queued(*(builds.map(work("horizon"), HORIZON) for _ in range(3)))
        others = await queued(builds.map(work("view"), range(HEAVY_JOBS)), builds.run(work("small")))
        gate.set()
        await asyncio.gather(*horizons, *others)

    on_one_thread(scenario)
    assert "small" in work.done[:3]
    assert work.done[: 2 * HEAVY_JOBS + 2].count("view") == HEAVY_JOBS


def test_a_flood_of_small_work_does_not_starve_a_heavy_build(work):
    async def scenario(builds, gate):
        tasks = await queued(
            *(builds.run(work("small")) for _ in range(200)), builds.map(work("heavy"), HORIZON)
        )
        gate.set()
        await asyncio.gather(*tasks)

    on_one_thread(scenario)
    assert work.done[:100].count("heavy") == 50


def test_callers_share_the_time_evenly_however_much_each_has_queued_and_in_whichever_lanes(work):
    async def scenario(builds, gate):
        sizes = (1, 10, HEAVY_JOBS, 300, 2000) * 10
        flood = [as_caller("greedy", builds.map(work("greedy"), range(size))) for size in sizes]
        tasks = await queued(*flood, as_caller("modest", builds.map(work("modest"), HORIZON)))
        gate.set()
        await asyncio.gather(*tasks)

    on_one_thread(scenario)
    assert work.done[:2000].count("modest") == 1000


def test_a_caller_with_slow_jobs_gets_no_more_time_by_sending_them_one_after_another(work):
    async def slow_jobs(builds):
        for _ in range(20):
            await builds.run(lambda: work.done.extend(["slow"] * 50))

    async def scenario(builds, gate):
        tasks = await queued(
            as_caller("a", slow_jobs(builds)), as_caller("b", builds.map(work("b"), HORIZON))
        )
        gate.set()
        await asyncio.gather(*tasks)

    on_one_thread(scenario)
    assert work.done[:1000].count("b") >= 450


def test_past_the_bound_only_builds_of_that_size_are_refused(work):
    async def scenario(builds, gate):
        tasks = await queued(*(builds.map(str, [0], cost=len(HORIZON)) for _ in range(MAX_HEAVY_BUILDS)))
        for refused in (
            builds.map(work("refused"), HORIZON),
            builds.plan(work("refused"), size=len(HORIZON)),
        ):
            with pytest.raises(Busy):
                await refused
        tasks += await queued(builds.map(str, range(HEAVY_JOBS)))
        gate.set()
        await asyncio.gather(*tasks)
        assert await builds.map(str, HORIZON) == list(map(str, HORIZON))

    on_one_thread(scenario)
    assert work.done == []


def test_a_cancelled_batch_frees_its_place_and_runs_no_job(work):
    async def scenario(builds, gate):
        [task] = await queued(builds.map(work("cancelled"), HORIZON))
        assert (builds.heavy_builds, builds.queued_jobs) == (1, len(HORIZON))
        task.cancel()
        await asyncio.wait([task])
        assert (builds.heavy_builds, builds.queued_jobs) == (0, 0)
        gate.set()
        await builds.map(work("next"), HORIZON)

    on_one_thread(scenario)
    assert set(work.done) == {"next"}


def test_while_slow_jobs_hold_every_thread_other_builds_get_spare_ones_up_to_a_bound():
    async def scenario(builds, gate):
        assert await builds.map(lambda item: 2 * item, range(HEAVY_JOBS)) == list(range(0, 2 * HEAVY_JOBS, 2))
        held = []
        slow = await queued(
            *(builds.map(lambda _: held.append(1) or gate.wait(30), HORIZON) for _ in range(12))
        )
        while len(held) < 8:
            await asyncio.sleep(0.001)
        assert await builds.run(lambda: "small") == "small"
        await asyncio.sleep(0.05)
        assert len(held) == 8
        gate.set()
        await asyncio.gather(*slow)

    on_one_thread(scenario, patience_seconds=0.01)
