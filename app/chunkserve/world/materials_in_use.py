from chunkserve.world.snapshot import Snapshot
from chunkserve_storage.store import Store


def materials_in_use(store: Store, snapshot: Snapshot) -> set[int]:
    """The ids that must keep their meaning. The answer holds for as long as the write lock is held."""
    generator = snapshot.generator
    return snapshot.used_materials() | generator.ground_materials | generator.other_materials
