"""People edit `world.toml` at any time, so a world runs on a copy of the last one that passed its checks."""

import logging
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import NamedTuple

from chunkserve.errors import Busy, Problem
from chunkserve.voxels.cell import FIRST_SHAPE_USE
from chunkserve.voxels.palette import Palette
from chunkserve.voxels.palette_changes import changes_of_meaning
from chunkserve.world.config.schema import (
    ReadDocument,
    WorldConfig,
    WorldOptions,
    load_config,
    parse_config,
    require_document,
)
from chunkserve.world.config.terrain_documents import load_palette
from chunkserve.world.edits.draft import Draft
from chunkserve.world.history.segments import materials_in_history
from chunkserve.world.snapshot import Snapshot
from chunkserve_storage.background import Background
from chunkserve_storage.formats import ACCEPTED, CONFIG
from chunkserve_storage.reading import TooLarge
from chunkserve_storage.store import Commit, Store, StoreError

_CHANGES_NAMED = 6

logger = logging.getLogger("chunkserve")


class Proposal(NamedTuple):
    """A `world.toml` that has yet to be checked."""

    document: bytes
    # New documents that it needs, such as textures.
    others: Mapping[str, bytes] = {}
    # Whether its owner has asked for it even if cells then become something else.
    is_forced: bool = False


def load_accepted(store: Store, options: WorldOptions | None = None) -> WorldConfig:
    accepted = store.document(ACCEPTED)
    return load_config(_reader(store, {CONFIG: accepted} if accepted else {}), options)


def hand_edit(store: Store) -> Proposal | None:
    typed, accepted = store.document(CONFIG), store.document(ACCEPTED)
    return Proposal(typed) if typed is not None and accepted and typed != accepted else None


def materials_in_use(store: Store, snapshot: Snapshot) -> set[int]:
    """Returns the materials that must keep their meaning, and FIRST_SHAPE_USE plus each such shape.

    The answer holds while the write lock is held.
    """
    generator = snapshot.generator
    stored = snapshot.used_materials() | materials_in_history(store.history)
    shapes = {FIRST_SHAPE_USE + shape_id for shape_id in generator.shape_ids}
    return stored | generator.ground_materials | generator.other_materials | shapes


def check(proposal: Proposal, store: Store, snapshot: Snapshot) -> None:
    config = load_config(_reader(store, {**proposal.others, CONFIG: proposal.document}))
    load_palette(config, snapshot.generator)
    old = _accepted_palette(store, snapshot)
    changes = changes_of_meaning(old.materials, config.palette)
    for shape_id, change in changes_of_meaning(old.shapes.own, config.shapes or ()).items():
        changes[FIRST_SHAPE_USE + shape_id] = f"the shape {change}"
    if proposal.is_forced or not changes:
        return
    used_ids = materials_in_use(store, snapshot)
    if harms := list(dict.fromkeys(change for each, change in changes.items() if each in used_ids)):
        more = f"; and {len(harms) - _CHANGES_NAMED} more" if len(harms) > _CHANGES_NAMED else ""
        raise Problem(
            f"{CONFIG} would turn cells of the world into something else: {'; '.join(harms[:_CHANGES_NAMED])}"
            f"{more}. Keep those entries (a world's folder has them in {ACCEPTED}), "
            "or ask for the change with `chunkserve config --replace FILE --force`"
        )


def put_config(proposal: Proposal, store: Store, draft: Draft) -> None:
    """The one way to change `world.toml`. The draft must have a commit of its own."""
    check(proposal, store, draft.snapshot)
    for name, content in {**proposal.others, ACCEPTED: proposal.document}.items():
        draft.put_document(name, content)
    # Writing it back unchanged could undo what its owner is saving just now.
    with suppress(TooLarge):
        if proposal.document == store.document(CONFIG):
            return
    draft.put_document(CONFIG, proposal.document)


def accept_first(store: Store) -> None:
    """For a world that is new, or of format 1. It must open even if nothing can be written."""

    def prepare() -> Commit:
        documents = {} if store.document(ACCEPTED) else {ACCEPTED: require_document(store.document, CONFIG)}
        return Commit(documents=documents, is_bookkeeping=True)

    if not store.document(ACCEPTED):
        with suppress(StoreError):
            store.commit(prepare)


class HandEditLog(Background):
    """Tells a running server's operator, once, of a `world.toml` that the next start would refuse."""

    def __init__(self, store: Store, check_config: Callable[[Proposal], None]) -> None:
        super().__init__("settings", self._look, delay_seconds=1)
        self._store = store
        self._check_config = check_config
        self._seen: Proposal | str | None = None

    def _look(self) -> None:
        with suppress(StoreError):
            try:
                edit = hand_edit(self._store)
            except TooLarge as error:
                if self._seen != str(error):
                    log_refusal(self._store, error)
                self._seen = str(error)
                return
            try:
                if edit and edit != self._seen:
                    self._check_config(edit)
            except Busy:
                return  # the next commit brings another look
            except (Problem, TooLarge) as problem:
                if edit == hand_edit(self._store):  # else a commit came between the reads
                    log_refusal(self._store, problem)
            self._seen = edit


def log_refusal(store: Store, cause: Exception) -> None:
    logger.error("%s keeps its last good settings: %s", store, cause)


def _accepted_palette(store: Store, snapshot: Snapshot) -> Palette:
    """The snapshot's own is older or newer if a file that the accepted one names has been lost."""
    with suppress(Problem):
        return parse_config(require_document(store.document, ACCEPTED)).make_palette()
    return snapshot.palette


def _reader(store: Store, documents: Mapping[str, bytes]) -> ReadDocument:
    return lambda name: documents[name] if name in documents else store.document(name)
