"""An open world: its store, and a snapshot that follows the store's revision."""

import dataclasses
import secrets
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import TypeVar

import numpy as np

from chunkserve.errors import Busy, Problem
from chunkserve.voxels.boxes import cell_boxes_of_chunks
from chunkserve.voxels.size import chunk_of_key
from chunkserve.world.bans import Bans
from chunkserve.world.change_log import ChangeLog
from chunkserve.world.config import accepting
from chunkserve.world.config.schema import HistorySettings, WorldOptions, load_config
from chunkserve.world.config.terrain_documents import fingerprint, load_generator, load_palette, new_documents
from chunkserve.world.edit_index import EditIndex
from chunkserve.world.edits.authors import DEFAULT_AUTHOR
from chunkserve.world.edits.draft import Draft
from chunkserve.world.edits.group import CommitGroup
from chunkserve.world.edits.transactions import Committed, Transactions
from chunkserve.world.history.search import History
from chunkserve.world.snapshot import Snapshot
from chunkserve.world.stored_chunks import StoredChunks, Superseded
from chunkserve.world.summaries.bricks import Bricks
from chunkserve.world.summaries.writer import SummaryWriter
from chunkserve_storage.documents import SECRET_DOCUMENT, secret_text
from chunkserve_storage.opening import open_store
from chunkserve_storage.reading import TooLarge
from chunkserve_storage.store import Changes, Commit, Damaged, DiskFull, Store

Result = TypeVar("Result")

_READ_ATTEMPTS = 16


class OpenWorld:
    """A world that this process has open. It reads through snapshots, and writes through transactions."""

    def __init__(self, store: Store, options: WorldOptions | None = None) -> None:
        self.store = store
        index = store.index()
        try:
            self.config = accepting.load_accepted(store, options)
        except (Problem, TooLarge):
            # A hand edit may be what mends it, as when a texture has been removed.
            self.config = load_config(store.document, options)
        generator = load_generator(self.config, store.document)
        self.size = generator.size
        stored_chunks = StoredChunks(store)
        self._snapshot = Snapshot(
            revision=index.revision,
            palette=load_palette(self.config, generator),
            fingerprint=fingerprint(self.config, store.document),
            generator=generator,
            edits=EditIndex.of(generator.size, *index.of_cells()),
            data_index=EditIndex.of(generator.size, *index.of_data()),
            stored_chunks=stored_chunks,
            bricks=Bricks(store, stored_chunks),
            changes=ChangeLog(index.revision),
        )
        self.bans = Bans(store)
        self._catching_up = threading.Lock()
        self.summary_writer = SummaryWriter(store, self.snapshot)
        self._hand_edits = accepting.HandEditLog(store, self.check_config)
        self.history = History(store, self.size, self._history_settings)
        self._transactions = Transactions(store, self.snapshot, self._follow_commit)

    def current_snapshot(self) -> Snapshot | None:
        """The newest snapshot if no I/O is needed to get it. The event loop may call this."""
        snapshot = self._snapshot
        return snapshot if self.store.is_current(snapshot.revision) else None

    def snapshot(self) -> Snapshot:
        """Shows every commit that was acknowledged before this call."""
        return self.current_snapshot() or self.catch_up()

    def catch_up(self) -> Snapshot:
        """Asks the store what has changed, whatever its `revision()` says."""
        with self._catching_up:
            return self._advance(self.store.changes_since(self._snapshot.revision))

    def read(self, reader: Callable[[Snapshot], Result]) -> Result:
        """Runs `reader` on the newest snapshot, and again if a commit takes a chunk from under it."""
        snapshot, attempt = self.snapshot(), 0
        while True:
            try:
                return reader(snapshot)
            except Superseded as superseded:
                snapshot = self.successor(snapshot, superseded, attempt)
                attempt += 1

    def successor(self, snapshot: Snapshot, superseded: Superseded, attempt: int) -> Snapshot:
        """The snapshot for a reader's next attempt, counted from 0; raises if there should be none."""
        newer = self.catch_up()
        if newer.revision == snapshot.revision:
            raise Damaged(superseded.key, "it differs from what was committed")
        if attempt + 1 >= _READ_ATTEMPTS:
            raise Busy("this ground changes faster than it can be read")
        return newer

    def transact(
        self, change: Callable[[Draft], Result], *, author: str = DEFAULT_AUTHOR
    ) -> Committed[Result]:
        """Runs `change` on this thread, in a commit of its own. If it raises, nothing is written."""
        return self._transactions.run(change, author)

    def submit(
        self, change: Callable[[Draft], Result], *, author: str = DEFAULT_AUTHOR
    ) -> Future[Committed[Result]]:
        """Queues `change` to share a commit with others, each of which still succeeds or fails alone.

        It must read cells through its draft, as the draft's snapshot lacks the others' writes.
        """
        return self._transactions.submit(change, author)

    def preview(self, change: Callable[[Draft], Result]) -> Result:
        """Runs `change` with no lock, on a draft that is then dropped."""
        return self.read(lambda snapshot: change(Draft(CommitGroup(self.store, snapshot))))

    def check_config(self, proposal: accepting.Proposal) -> None:
        """Takes no lock, so the answer may be old by the time that it is given."""
        self.read(lambda snapshot: accepting.check(proposal, self.store, snapshot))

    def replace_config(self, proposal: accepting.Proposal) -> int:
        """Returns the revision."""
        # The first look at which ids are in use may be slow, and should not hold the write lock.
        with suppress(Busy):
            self.check_config(proposal)
        return self.transact(lambda draft: accepting.put_config(proposal, self.store, draft)).revision

    def take_hand_edit(self, *, is_restart: bool = False) -> None:
        """Checks `world.toml` if it has been edited, and puts it in force."""

        def take(draft: Draft) -> None:
            if edit := accepting.hand_edit(self.store):  # again, now that no commit can come between
                accepting.put_config(edit, self.store, draft)

        try:
            accepting.accept_first(self.store)
            if edit := accepting.hand_edit(self.store):
                with suppress(Problem):
                    self.check_config(edit)  # as above
                self.transact(take)
        except DiskFull as error:
            accepting.log_refusal(self.store, error)
        except (Problem, Damaged, TooLarge):
            if not is_restart:
                raise
            self._hand_edits.wake()

    def put_ban(self, sub: str, *, is_banned: bool) -> int:
        """Returns the revision. In this process the change is in force by then."""
        self.transact(lambda draft: self.bans.put(draft, sub, is_banned=is_banned))
        return self.catch_up().revision

    def secret(self) -> str:
        """What signs the world's tokens. If it has been deleted, to revoke them, a new one is made."""

        def renew() -> Commit:
            return Commit(documents={} if self.store.document(SECRET_DOCUMENT) else new_secret())

        if not self.store.document(SECRET_DOCUMENT):
            self.store.commit(renew)
        return secret_text(self.store.document(SECRET_DOCUMENT) or b"")

    def close(self) -> None:
        self._transactions.close()
        self.history.upkeep.close()
        self._hand_edits.close()
        self.summary_writer.close()
        self.store.close()

    def _advance(self, changes: Changes) -> Snapshot:
        """The caller holds `_catching_up`."""
        old = self._snapshot
        if changes.revision == old.revision and not changes.documents_changed:
            return old
        of_cells, of_data = changes.of_cells(), changes.of_data()
        new = dataclasses.replace(
            old,
            revision=changes.revision,
            edits=old.edits.updated(of_cells),
            data_index=old.data_index.updated(of_data),
        )
        chunks = np.array(list(map(chunk_of_key, of_cells | of_data)), np.int64).reshape(-1, 3)
        new.changes.advance(new.revision, cell_boxes_of_chunks(chunks), old.edits, new.edits)
        if changes.documents_changed:
            self.bans.reload()
            new = self._with_new_settings(new)
        self._snapshot = new
        self._hand_edits.wake()
        return new

    def _follow_commit(self, commit: Commit, revision: int) -> None:
        """What this process has just written, it need not ask the store for."""
        if commit.changed_digests and not commit.documents:
            with self._catching_up:
                if revision == self._snapshot.revision + 1:
                    self._advance(Changes(revision, commit.changed_digests, documents_changed=False))
        self.summary_writer.follow(commit)
        self.history.upkeep.note(commit)

    def _history_settings(self) -> HistorySettings:
        self.snapshot()  # which brings the config up to date
        return self.config.history or HistorySettings()

    def _with_new_settings(self, snapshot: Snapshot) -> Snapshot:
        try:
            config = accepting.load_accepted(self.store)
            palette, digest = (
                load_palette(config, snapshot.generator),
                fingerprint(config, self.store.document),
            )
        except (Problem, TooLarge) as problem:
            accepting.log_refusal(self.store, problem)
            return snapshot
        self.config = config
        return dataclasses.replace(snapshot, palette=palette, fingerprint=digest)


def open_world(
    location: str, options: WorldOptions | None = None, *, may_create: bool = True, is_restart: bool = False
) -> OpenWorld:
    """`location` is a folder or a store's URL. With `options`, a missing world is made to them.

    A bad `world.toml` is an error. With `is_restart`, as when a running server opens its world again, the
    last good one is used.
    """
    create = (lambda: new_documents(options) | new_secret()) if options and may_create else None
    store = open_store(location, create)
    try:
        world = OpenWorld(store, options)
    except BaseException:
        store.close()
        raise
    try:
        world.take_hand_edit(is_restart=is_restart)
    except BaseException:
        world.close()
        raise
    return world


def new_secret() -> dict[str, bytes]:
    return {SECRET_DOCUMENT: f"{secrets.token_hex(32)}\n".encode()}
