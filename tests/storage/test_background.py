import threading

from chunkserve_storage.background import Background
from tests.support.daemons import eventually


def test_a_wake_during_the_work_is_not_lost_and_the_thread_ends_when_idle():
    begun, may_end, calls = threading.Event(), threading.Event(), []

    def work():
        calls.append(threading.current_thread())
        begun.set()
        may_end.wait(30)

    background = Background("test", work)
    background.wake()
    assert begun.wait(30)
    background.wake()
    background.wake()
    may_end.set()
    calls[0].join(30)
    assert (len(calls), calls[0].is_alive()) == (2, False)
    background.wake()
    eventually(lambda: len(calls) == 3)
    background.close()
    background.wake()
    assert not calls[2].is_alive() and len(calls) == 3
