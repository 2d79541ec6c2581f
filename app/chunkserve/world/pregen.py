"""Writes generated chunks to their files ahead of time."""

import functools
import itertools
import multiprocessing
import os
import random
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from chunkserve.errors import Problem
from chunkserve.terrain.generator import Generator
from chunkserve.voxels.coordinates import CHUNK_SIZE, Box, Grid, Vector, first_cell
from chunkserve.world.edits.areas import distinct_chunks
from chunkserve_storage.chunk_files import encode, keys_in
from chunkserve_storage.files.generated import LINK_BYTES, GeneratedChunks
from chunkserve_storage.keys import unpack_key

MAX_CHUNKS = 1 << 24
# A strip is the chunks of one x, and of as many z as keep it near this size.
_STRIP_CHUNKS = 128
_STRIPS_PER_TASK = 8
_CHUNKS_TO_ESTIMATE_FROM = 256
_MIN_COLUMNS_TO_ESTIMATE_FROM = 8


class Pregeneration:
    """Of the chunks that a box touches, those with no file yet. So it resumes where another run stopped."""

    def __init__(self, generator: Generator, folder: Path, box: Box) -> None:
        """`folder` is the world's `generated/`."""
        self._generator = generator
        self._folder = folder
        self._xs, self._ys, self._zs = distinct_chunks(box, generator.size)
        self._strip_width = max(_STRIP_CHUNKS // len(self._ys), 1)
        if (count := len(self._xs) * len(self._ys) * len(self._zs)) > MAX_CHUNKS:
            raise Problem(f"that is {count:,} chunks, and the limit is {MAX_CHUNKS:,}; give a smaller area")
        # Indexed [x, z, y] from the first chunk.
        self._missing = np.ones((len(self._xs), len(self._zs), len(self._ys)), bool)
        x, y, z = unpack_key(np.fromiter(keys_in(folder), np.int64))
        around = generator.size.chunks
        places = np.array([(x - self._xs[0]) % around, (z - self._zs[0]) % around, (y - self._ys[0]) % 256])
        self._missing[tuple(places[:, np.less(places.T, self._missing.shape).all(axis=1)])] = False
        self.chunk_count = self._missing.size
        self.missing_count = int(np.count_nonzero(self._missing))
        # For a chunk that repeats one cell: a key whose file holds such a chunk.
        self._uniform_keys: dict[int, int] = {}

    def estimate_bytes(self) -> int:
        """The disk space that the missing chunks will take, from a sample of their columns."""
        block_bytes = os.statvfs(self._folder.parent).f_frsize
        columns = np.argwhere(self._missing.any(axis=2))
        count = max(_CHUNKS_TO_ESTIMATE_FROM // len(self._ys), _MIN_COLUMNS_TO_ESTIMATE_FROM)
        sample = columns[random.Random(0).sample(range(len(columns)), min(count, len(columns)))]
        blocks = [
            0 if uniform_cell is not None else -(-len(encode(cells.tobytes())) // block_bytes)
            for i, k in sample.tolist()
            for _, cells, uniform_cell in self._strip(i, k, 1)
        ]
        return round(self.missing_count * (sum(blocks) / max(len(blocks), 1) * block_bytes + LINK_BYTES))

    @contextmanager
    def running(self, workers: int, open_files: Callable[[], GeneratedChunks]) -> Iterator[Iterator[int]]:
        """Yields counts of chunks as they are done. It forks, so enter it before starting any thread.

        Processes, as a chunk is so little work that threads would spend their time passing the GIL.
        """
        task_width = _STRIPS_PER_TASK * self._strip_width
        # Neighbours in this order differ in x, so workers seldom wait for the same subfolder.
        tasks = (
            (i, range(k, k + task_width, self._strip_width))
            for k in range(0, len(self._zs), task_width)
            for i in range(len(self._xs))
            if self._missing[i, k : k + task_width].any()
        )
        fork = multiprocessing.get_context("fork")
        with ProcessPoolExecutor(workers, fork, _start_worker, (self, open_files)) as pool:
            writes = (pool.submit(_write_strips, *task) for task in tasks)
            under_way = deque(itertools.islice(writes, 3 * workers))

            def counts() -> Iterator[int]:
                while under_way:
                    yield under_way.popleft().result()
                    under_way.extend(itertools.islice(writes, 1))

            try:
                yield counts()
            except BrokenProcessPool:
                raise Problem("a worker process was killed; run the command again to resume") from None

    def _write_strip(self, files: GeneratedChunks, i: int, k: int) -> int:
        width = self._strip_width
        for chunk, cells, uniform_cell in self._strip(i, k, width):
            key = self._generator.size.key_of(chunk)
            # Most chunks are all air or all rock, and a link takes neither a disk block nor much time.
            if uniform_cell in self._uniform_keys and files.link(key, self._uniform_keys[uniform_cell]):
                continue
            if not files.put(key, cells.tobytes()):
                raise Problem(f"{self._folder} is full or cannot be written; what was written so far is kept")
            if uniform_cell is not None:
                self._uniform_keys[uniform_cell] = key
        return int(np.count_nonzero(self._missing[i, k : k + width]))

    def _strip(self, i: int, k: int, width: int) -> Iterator[tuple[Vector, NDArray[np.uint32], int | None]]:
        """Each missing chunk with its cells, and with its one cell if they are all the same."""
        layers = np.flatnonzero(self._missing[i, k : k + width].any(axis=0)).tolist()
        if not layers:
            return
        missing = self._missing[i, k : k + width, layers[0] : layers[-1] + 1]
        x, y, z = self._xs[i], self._ys[layers[0]], self._zs[k]
        width, height = missing.shape
        grid = Grid(first_cell((x, y, z)), (CHUNK_SIZE, height * CHUNK_SIZE, width * CHUNK_SIZE))
        cells = self._generator.sample(grid).reshape(CHUNK_SIZE, width, CHUNK_SIZE, height, CHUNK_SIZE)
        # An axis at a time, outermost first, is several times as fast as all three at once.
        lowest, highest = (fold(fold(fold(cells, 0), 1), 2).tolist() for fold in (np.min, np.max))
        for dz, dy in np.argwhere(missing).tolist():
            uniform_cell = lowest[dz][dy] if lowest[dz][dy] == highest[dz][dy] else None
            yield (x, y + dy, z + dz), cells[:, dz, :, dy], uniform_cell


# Set in each worker process.
_write_strip: Callable[[int, int], int]


def _start_worker(plan: Pregeneration, open_files: Callable[[], GeneratedChunks]) -> None:
    global _write_strip
    _write_strip = functools.partial(plan._write_strip, open_files())
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends the pool
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _write_strips(i: int, ks: range) -> int:
    return sum(_write_strip(i, k) for k in ks)
