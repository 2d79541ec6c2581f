import platform
import subprocess
import sys

import pytest

from tests.support.server import environment

PROGRAM = """
import ctypes, mmap, time
from concurrent.futures import ThreadPoolExecutor
from chunkserve.runtime import heap

def resident_mib():
    return int(open("/proc/self/statm").read().split()[1]) * mmap.PAGESIZE >> 20

heap.TRIM_SECONDS = 0.01
heap.tune_heap()
with ThreadPoolExecutor(4) as pool:
    batches = list(pool.map(lambda _: [b"1" * size for size in [100_000, 1000] * 400], range(4)))
before_mib, deadline = resident_mib(), time.monotonic() + 30
batches = [batch[1::2] for batch in batches]
while resident_mib() > before_mib / 2 and time.monotonic() < deadline:
    time.sleep(0.01)
print(resident_mib() / before_mib)
ctypes.CDLL(None).malloc_stats()
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc's heap is tuned")
def test_threads_share_one_heap_and_what_is_freed_between_kept_objects_is_given_back():
    command = [sys.executable, "-c", PROGRAM]
    ran = subprocess.run(command, env=environment(), capture_output=True, text=True, check=True)
    assert float(ran.stdout) <= 0.5
    assert ran.stderr.count("Arena ") == 1
