"""Makes a clone: one revision of a world in a new place, with its own secret and perhaps a new terrain."""

import functools
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from chunkserve.errors import Busy, Conflict, Problem
from chunkserve.voxels.centering import centered_chunk
from chunkserve.voxels.coordinates import Box, Grid
from chunkserve.voxels.size import WorldSize, chunk_of_key
from chunkserve.world.cloning.merging import RISK_CELLS, Merge
from chunkserve.world.cloning.new_terrain import FileTerrain, NewTerrain, with_other_settings
from chunkserve.world.config.schema import load_config
from chunkserve.world.config.start_checks import check_documents
from chunkserve.world.config.terrain_documents import load_generator, load_palette
from chunkserve.world.history.segments import materials_in_history
from chunkserve.world.terrain_files.documents import TerrainFile
from chunkserve.world.world import new_secret
from chunkserve_storage.contents import Batch
from chunkserve_storage.copying import Progress, no_progress, read_documents, read_world
from chunkserve_storage.documents import CHECKPOINT_DOCUMENT
from chunkserve_storage.keys import is_data_key
from chunkserve_storage.opening import check_vacant, create_store
from chunkserve_storage.store import Store

_LISTED_CHUNKS = 100
_SHOWN_CHUNKS = 5
_ATTEMPTS = 3


@dataclass(frozen=True)
class CloneOptions:
    """What a clone should have, as the command's flags of the same names say."""

    file: TerrainFile | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    force: bool = False
    dry_run: bool = False
    same_secret: bool = False

    def __post_init__(self) -> None:
        if self.file and self.settings:
            raise Problem("a terrain file takes no --set: its settings go into the file")


@dataclass
class Cloned:
    """What a clone holds, or would hold. All but the first two fields are about a new terrain."""

    revision: int = 0
    chunks: int = 0
    # The source's edited chunks in which cells become the new terrain's.
    changed_chunks: int = 0
    # The chunks in which builds may be buried or undermined: how many, and the nearest to the origin.
    chunks_at_risk: int = 0
    boxes_at_risk: list[Box] = field(default_factory=list)
    added_materials: list[str] = field(default_factory=list)
    added_shapes: list[str] = field(default_factory=list)

    def document(self) -> dict[str, Any]:
        boxes = [{"min": list(box.min), "max": list(box.max)} for box in self.boxes_at_risk]
        return vars(self) | {"boxes_at_risk": boxes}

    def describe_risk(self) -> str:
        count, shown = self.chunks_at_risk, self.boxes_at_risk[:_SHOWN_CHUNKS]
        places = "; ".join("{},{},{} to {},{},{}".format(*box.min, *box.max) for box in shown)
        return (
            f"the new terrain may bury or undermine builds in {count:,} chunk{'s' * (count > 1)}, "
            f"as it changes air, sea or ground within {RISK_CELLS} cells of them. "
            f"They hold the cells {places}"
            + (f"; and {count - len(shown):,} more" if count > len(shown) else "")
        )


class _RetryNeeded(Exception):
    """The new terrain's materials need other ids than they were given at the start."""


def clone_world(
    store: Store, location: str, options: CloneOptions, progress: Progress = no_progress
) -> Cloned:
    """Raises a `Conflict` if builds are at risk, unless it is forced or only a dry run."""
    check_vacant(location, source=store)
    used_ids = materials_in_history(store.history) if options.file else set()
    for _ in range(_ATTEMPTS):
        cloned = Cloned()
        batches = read_world(store, progress, check_documents=check_documents)
        if options.file or options.settings:
            batches = _on_new_terrain(store, batches, options, used_ids, cloned)
        batches = _finished(batches, options, cloned)
        with suppress(_RetryNeeded):
            if options.dry_run:
                for _batch in batches:
                    pass
            else:
                create_store(location, batches)
            return cloned
    raise Busy("the world's palette changes faster than it can be cloned")


def _finished(batches: Iterator[Batch], options: CloneOptions, cloned: Cloned) -> Iterator[Batch]:
    """Counts what passes, and puts in the clone's own secret."""
    keys: set[int] = set()
    for batch in batches:
        keys.difference_update(batch.dropped)
        keys.update(record.key for record in batch.records if not is_data_key(record.key))
        cloned.revision, cloned.chunks = batch.revision, len(keys)
        is_kept = options.same_secret or not batch.documents
        yield batch if is_kept else batch._replace(documents={**batch.documents, **new_secret()})


def _on_new_terrain(
    store: Store, batches: Iterator[Batch], options: CloneOptions, used_ids: set[int], cloned: Cloned
) -> Iterator[Batch]:
    """Adds to `used_ids` what the cells turn out to use, for the next attempt."""
    source = read_documents(store, check_documents)
    config = load_config(source.get)
    old = load_generator(config, source.get)
    file = FileTerrain(options.file, config.seed, old) if options.file else None

    def plan(documents: Mapping[str, bytes]) -> NewTerrain:
        return (
            file.put_into(documents, used_ids) if file else with_other_settings(documents, options.settings)
        )

    first = plan(source)
    config = load_config(first.documents.get)
    new = load_generator(config, first.documents.get)
    merge = Merge(old, new, load_palette(config, new))
    for batch in batches:
        if not batch.documents:
            yield merge.apply(batch)
            continue
        # The palette may have changed meanwhile, and cells may use an id that has no entry.
        used_ids |= merge.used_ids
        last = plan(batch.documents)
        if not last.is_same_terrain(first):
            raise _RetryNeeded
        check_documents(last.documents.get)
        _note_outcome(cloned, merge, last, old.size)
        if merge.at_risk:
            if not (options.force or options.dry_run):
                detail = f"{cloned.describe_risk()}. Nothing was made. To go on, use --force"
                raise Conflict(detail, **cloned.document())
            last.documents.pop(CHECKPOINT_DOCUMENT, None)  # cells that rested may now fall
        yield batch._replace(documents=last.documents)


def _note_outcome(cloned: Cloned, merge: Merge, terrain: NewTerrain, size: WorldSize) -> None:
    chunks = map(functools.partial(centered_chunk, size=size), map(chunk_of_key, merge.at_risk))
    nearest = sorted(chunks, key=lambda chunk: (sum(each * each for each in chunk), chunk))[:_LISTED_CHUNKS]
    cloned.changed_chunks, cloned.chunks_at_risk = len(merge.changed), len(merge.at_risk)
    cloned.boxes_at_risk = [Grid.of_chunk(chunk).box for chunk in nearest]
    cloned.added_materials = [entry.name for entry in terrain.materials]
    cloned.added_shapes = [entry.name for entry in terrain.shapes]
