from chunkserve.world.history.segments import materials_in_history
from chunkserve.world.snapshot import Snapshot
from chunkserve_storage.store import Store


def materials_in_use(store: Store, snapshot: Snapshot) -> set[int]:
    """The ids that must keep their meaning. The answer holds for as long as the write lock is held."""
    generator = snapshot.generator
    stored = snapshot.used_materials() | materials_in_history(store.history)
    return stored | generator.ground_materials | generator.other_materials
