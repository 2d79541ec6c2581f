from chunkserve.simulation.simulator import Simulator
from chunkserve.voxels.coordinates import Grid
from tests.support.building import fill

BRICK = 3


def test_resting_frees_the_planes_of_a_wide_fall_and_cells_still_fall_afterwards(new_world):
    world = new_world()
    sand = next(material.id for material in world.snapshot().palette.materials if material.motion == "powder")
    fill(world, (0, 600, 0), (300, 1, 300), BRICK)
    simulator = Simulator(world)

    def drop_grain():
        fill(world, (8, 604, 8), (1, 1, 1), sand)
        while not simulator.is_idle:
            simulator.tick()
        return (world.snapshot().sample(Grid((0, 601, 0), (16, 1, 16))) >> 24 == sand).sum()

    assert drop_grain() == 1
    held = simulator._chunks.held
    assert held.planes.nbytes > 500_000
    simulator.rest()
    assert held.planes.nbytes < 10_000
    assert drop_grain() == 2
