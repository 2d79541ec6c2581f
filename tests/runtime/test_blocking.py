import asyncio
import threading
import time

import pytest

from chunkserve.runtime.blocking import run_blocking
from chunkserve.runtime.callers import current_caller
from tests.support.callers import as_caller


def test_any_number_of_calls_wait_together_on_threads_that_do_not_delay_an_exit():
    barrier = threading.Barrier(50, timeout=30)

    def meet():
        barrier.wait()
        return threading.current_thread().daemon, current_caller()

    async def scenario():
        return await asyncio.gather(*(as_caller(name, run_blocking(meet)) for name in range(50)))

    assert asyncio.run(scenario()) == [(True, name) for name in range(50)]


def test_calls_of_one_queue_run_one_after_another_on_each_event_loop():
    steps = []

    def call():
        steps.append("start")
        time.sleep(0.001)
        steps.append("end")

    async def scenario():
        await asyncio.gather(*(run_blocking(call, queue="one") for _ in range(10)))

    for _ in range(2):
        asyncio.run(scenario())
    assert steps == ["start", "end"] * 20


@pytest.mark.parametrize(
    ("raised", "seen"), [(KeyError, KeyError), (StopIteration, RuntimeError), (SystemExit, RuntimeError)]
)
def test_every_error_reaches_the_caller(raised, seen):
    def fail():
        raise raised

    with pytest.raises(seen):
        asyncio.run(run_blocking(fail))
