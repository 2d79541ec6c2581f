import asyncio

from chunkserve.runtime.polling import until


def test_each_waiter_ends_by_its_own_condition_whatever_becomes_of_the_others():
    met, asked = set(), []

    def is_met(name):
        asked.append(name)
        return name in met

    async def wait():
        early, late, leaving = (asyncio.create_task(until(lambda name=name: is_met(name))) for name in "abc")
        [failure] = await asyncio.gather(until(lambda: 1 / 0), return_exceptions=True)
        assert isinstance(failure, ZeroDivisionError)
        leaving.cancel()
        met.update("ac")
        await early
        assert not late.done()
        met.add("b")
        await late
        asked.clear()
        await until(lambda: True)
        assert not asked

    asyncio.run(asyncio.wait_for(wait(), 60))
