import subprocess
import sys
import threading
from contextlib import ExitStack, closing

import pytest

from chunkserve_storage.background import MAX_TIMED_CALLS, Background
from tests.support.daemons import eventually


def test_a_wake_during_the_work_is_not_lost_and_one_after_the_close_is():
    begun, may_end, calls = threading.Event(), threading.Event(), []

    def work():
        calls.append(None)
        begun.set()
        may_end.wait(30)

    background = Background("test", work)
    background.wake()
    assert begun.wait(30)
    background.wake()
    background.wake()
    may_end.set()
    eventually(lambda: len(calls) >= 2)
    background.close()
    background.wake()
    background.close()
    assert len(calls) == 2


@pytest.mark.slow
def test_a_thread_ends_when_idle():
    # In a process of its own, as the work of any other test would keep the shared thread busy.
    program = """
import queue, threading
from chunkserve_storage.background import Background
threads = queue.Queue()
Background("test", lambda: threads.put(threading.current_thread())).wake()
threads.get(timeout=30).join(30)
assert threading.active_count() == 1
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_work_repeats_until_it_returns_none_or_raises_and_a_wake_cuts_a_long_wait_short(caplog):
    results, calls = [0.001, 3600, None, ZeroDivisionError(), None], []

    def work():
        calls.append(result := results[len(calls)])
        if isinstance(result, Exception):
            raise result
        return result

    with closing(Background("counting", work)) as background:
        for count in (2, 3, 4, 5):
            background.wake()
            eventually(lambda count=count: len(calls) >= count)
            assert len(calls) == count
    assert "'counting' failed" in caplog.text


def test_close_waits_for_the_call_under_way_and_drops_the_next():
    begun, may_end, calls = threading.Event(), threading.Event(), []

    def work():
        begun.set()
        calls.append(may_end.wait(30))
        return 0

    background = Background("test", work)
    background.wake()
    assert begun.wait(30)
    background.wake()
    (closer := threading.Thread(target=background.close)).start()
    closer.join(0.05)
    assert closer.is_alive()
    may_end.set()
    closer.join(30)
    assert (closer.is_alive(), calls) == (False, [True])


def test_a_hundred_repeating_tasks_share_a_few_threads():
    threads, counts = set(), [0] * 100

    def tick(number):
        threads.add(threading.current_thread())
        counts[number] += 1
        return 0.01

    with ExitStack() as stack:
        for number in range(100):
            task = Background("tick", lambda number=number: tick(number), delay_seconds=0.01)
            stack.enter_context(closing(task)).wake()
        eventually(lambda: min(counts) >= 5)
    assert len(threads) <= 3 * MAX_TIMED_CALLS


def test_calls_that_hang_stop_neither_an_urgent_call_nor_a_timed_one():
    may_end, calls = threading.Event(), []

    def hang():
        calls.append("hung")
        may_end.wait(60)

    with ExitStack() as stack:

        def start(work, **options):
            stack.enter_context(closing(Background("test", work, **options))).wake()
            stack.callback(may_end.set)

        for _ in range(MAX_TIMED_CALLS):
            start(hang, delay_seconds=0.001)
        eventually(lambda: len(calls) == MAX_TIMED_CALLS)
        start(lambda: calls.append("timed"), delay_seconds=0.001)
        start(lambda: calls.append("urgent"))
        eventually(lambda: {"timed", "urgent"} <= set(calls))
