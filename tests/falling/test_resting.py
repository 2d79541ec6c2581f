import tracemalloc

import numpy as np
import pytest

from chunkserve.simulation.simulator import Simulator
from chunkserve.voxels.coordinates import Grid
from tests.support.building import fill

BRICK = 3


@pytest.mark.slow
def test_resting_frees_the_planes_of_a_wide_fall_and_cells_still_fall_afterwards(new_world):
    world = new_world(generator="classic")
    sand = next(material.id for material in world.snapshot().palette.materials if material.motion == "powder")
    fill(world, (0, 600, 0), (272, 1, 256), BRICK)
    simulator = Simulator(world)

    def drop_grain():
        fill(world, (8, 604, 8), (1, 1, 1), sand)
        while not simulator.is_idle:
            simulator.tick()
        return (world.snapshot().sample(Grid((0, 601, 0), (16, 1, 16))) >> 24 == sand).sum()

    def array_bytes():
        """Of the NumPy arrays that the simulation has made since tracing began, and still holds."""
        arrays = tracemalloc.DomainFilter(inclusive=True, domain=np.lib.tracemalloc_domain)
        in_simulation = tracemalloc.Filter(inclusive=True, filename_pattern="*/simulation/*")
        traces = tracemalloc.take_snapshot().filter_traces([arrays]).filter_traces([in_simulation]).traces
        return sum(trace.size for trace in traces)

    Simulator(world).tick()  # loads kernels, which is slow while memory is traced
    tracemalloc.start()
    try:
        assert drop_grain() == 1
        assert array_bytes() > 500_000
        simulator.rest()
        assert array_bytes() < 10_000
    finally:
        tracemalloc.stop()
    assert drop_grain() == 2
