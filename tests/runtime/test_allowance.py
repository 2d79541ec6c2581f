import asyncio
import random
from collections import Counter

import pytest

from chunkserve.errors import Busy
from chunkserve.http.access.callers import address_of
from chunkserve.runtime.allowance import Allowance
from tests.support.callers import as_caller


async def hold(allowance, caller, amount=1, **options):
    """A task that holds its part until it is refused, shed or cancelled."""

    async def holding():
        async with allowance.taken(amount, **options):
            await asyncio.Event().wait()

    task = asyncio.create_task(as_caller(caller, holding()))
    for _ in range(6):
        await asyncio.sleep(0)
    return task


def refused(tasks):
    return [number for number, task in enumerate(tasks) if task.done() and isinstance(task.exception(), Busy)]


def test_the_newest_work_of_whoever_holds_most_makes_way_until_they_hold_alike():
    async def scenario(allowance):
        first = [await hold(allowance, "first") for _ in range(7)]
        assert refused(first) == [6]
        second = [await hold(allowance, "second") for _ in range(4)]
        assert (refused(first), refused(second)) == ([3, 4, 5, 6], [3])

    asyncio.run(scenario(Allowance(6, "places")))


@pytest.mark.parametrize("callers", ["aaaaa", "abcde"])
def test_among_equal_callers_only_much_larger_work_makes_way(callers):
    async def scenario(allowance):
        sizes = (100, 120, 110, 90, 30)
        tasks = [await hold(allowance, name, size=size) for name, size in zip(callers, sizes, strict=True)]
        assert refused(tasks) == [1, 3]

    asyncio.run(scenario(Allowance(3, "places")))


def test_room_is_kept_only_from_the_caller_that_holds_most():
    async def scenario(allowance):
        assert refused([await hold(allowance, name, 20) for name in "aaabbb"]) == [2, 5]

    asyncio.run(scenario(Allowance(100, "bytes", room_for=4)))


@pytest.mark.parametrize("seed", range(5))
def test_the_bound_holds_and_nobody_within_half_an_even_share_is_refused_or_shed(seed):
    async def scenario(allowance, choose):
        live, shared, refusals = {}, [object() for _ in range(8)], 0
        for _ in range(400):
            caller, amount = choose.choice("aaaaaabbbcd"), choose.randint(1, 8)
            thing = shared[amount - 1] if choose.random() < 0.2 else object()
            live[await hold(allowance, caller, amount, thing=thing)] = caller, amount, thing
            asked = Counter()
            for caller, amount, _ in live.values():
                asked[caller] += amount
            for task in [task for task in live if task.done()]:
                assert isinstance(task.exception(), Busy)
                assert asked[live.pop(task)[0]] > 200 / 4 / 2
                refusals += 1
            assert (
                allowance.used == sum({thing: amount for _, amount, thing in live.values()}.values()) <= 200
            )
            if choose.random() < 0.5:
                (task := choose.choice(list(live))).cancel()
                await asyncio.wait([task])
                del live[task]
        assert refusals > 50

    allowance = Allowance(200, "bytes")
    asyncio.run(scenario(allowance, random.Random(seed)))
    assert allowance.used == allowance.held_by("a") == 0


@pytest.mark.parametrize(
    ("peer", "forwarded", "same_as", "other_than"),
    [
        ("172.18.0.4", b"8.8.8.8", "8.8.8.8", "172.18.0.4"),
        (None, b"1.1.1.1, 8.8.8.8", "8.8.8.8", "1.1.1.1"),
        ("9.9.9.9", b"8.8.8.8", "9.9.9.9", "8.8.8.8"),
        ("127.0.0.1", b"\xff nobody", "127.0.0.1", "127.0.0.2"),
        ("::ffff:9.9.9.9", b"8.8.8.8", "9.9.9.9", "::ffff:9.9.9.8"),
        ("2a00:1:2:3::1", b"8.8.8.8", "2a00:1:2:3:4::9", "2a00:1:2:4::1"),
    ],
)
def test_only_a_private_peer_may_name_the_client_and_an_ipv6_network_is_one_caller(
    peer, forwarded, same_as, other_than
):
    address = address_of(peer and (peer, 1), [(b"x-forwarded-for", forwarded)])
    assert address_of((same_as, 2), []) == address != address_of((other_than, 1), [])
