"""Reads one revision of a world that is being written to, whatever its store. Backups and clones use it."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext

from chunkserve_storage import contents
from chunkserve_storage.chunk_files import BadFrame, decode
from chunkserve_storage.contents import Batch, Record, batches_of_history
from chunkserve_storage.documents import SECRET_DOCUMENT, check_sizes
from chunkserve_storage.history import Segment, Series
from chunkserve_storage.keys import DATA, pack_key
from chunkserve_storage.reading import TooLarge
from chunkserve_storage.store import Commit, Store, digest_of

# Writers wait while the last chunks are read, so a copy first tries to leave only this few.
CHUNKS_UNDER_LOCK = 256
CATCH_UP_ROUNDS = 8
# Far more than can be committed in one second.
RECEIPTS_PER_BATCH = 65_536
_CHUNKS_AT_ONCE = 64
# Chunks whose keys differ only in these bits lie in one cube of 8³ chunks.
_NEARBY_BITS = pack_key(7, 7, 7)

logger = logging.getLogger("chunkserve.storage")

# Given a number of chunks, gives a function to call as some of them are done.
Progress = Callable[[int], AbstractContextManager[Callable[[int], None]]]
# Given a way to read documents by name, raises unless they make a world.
Check = Callable[[Callable[[str], bytes | None]], None]


def no_progress(_total: int) -> AbstractContextManager[Callable[[int], None]]:
    return nullcontext(lambda _: None)


def read_world(
    store: Store, progress: Progress = no_progress, *, check_documents: Check = lambda _: None
) -> Iterator[Batch]:
    """Yields all chunks, then those that changed meanwhile, and the last few as the write lock showed them.

    A chunk's cells and its data always come in one batch, and so do most chunks that lie near each other.
    """
    checked = _checked_documents(store, check_documents)
    reader = _Reader(store)
    yield from reader.new_history()
    for _ in range(CATCH_UP_ROUNDS):
        reader.find_changes()
        if len(reader.stale) <= CHUNKS_UNDER_LOCK:
            break
        with progress(len(reader.stale)) as advance:
            for batch, chunk_count in reader.stale_chunks():
                yield batch
                advance(chunk_count)
    yield from reader.new_history()
    yield from reader.new_receipts()
    last: list[Batch] = []

    def finish() -> Commit:
        reader.find_changes()
        last.extend(batch for batch, _ in reader.stale_chunks())
        last.extend([*reader.new_history(), *reader.new_receipts()])
        last.append(Batch(reader.revision, documents=_documents(store, set(checked))))
        return Commit()

    store.commit(finish)
    if any(last[-1].documents.get(name) != content for name, content in checked.items()):
        check_documents(last[-1].documents.get)
    yield from last


def read_documents(store: Store, check_documents: Check) -> dict[str, bytes]:
    """Returns the documents that a copy would have if it ended now."""
    return _documents(store, set(_checked_documents(store, check_documents)))


def _checked_documents(store: Store, check_documents: Check) -> dict[str, bytes | None]:
    """Returns those that the check reads, as the store does not list one that was put there by hand."""
    checked: dict[str, bytes | None] = {}
    check_documents(lambda name: checked.setdefault(name, store.document(name)))
    return checked


def _documents(store: Store, needed_names: set[str]) -> dict[str, bytes]:
    documents = {}
    for name in sorted(needed_names.union(store.document_names())):
        try:
            if (content := store.document(name)) is not None:
                check_sizes({name: content})  # an earlier release may have put it into a database
                documents[name] = content
        except TooLarge as error:
            if name in needed_names or name == SECRET_DOCUMENT:
                raise
            logger.warning("%s. The world does not use it, so it is left out", error)
    return documents


class _Reader:
    """Keeps track of what a copy still needs to match the store at `revision`."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.revision, keys, digests = store.index()
        self._digests: dict[int, bytes] = dict(
            zip(keys.tolist(), digests.view("V16").ravel().tolist(), strict=True)
        )
        # The keys of the chunks whose cells or data are still to be read.
        self.stale = {key & ~DATA for key in self._digests}
        self._copied_ids = dict.fromkeys(Series, 0)
        self._copied_expiry = int(time.time())

    def find_changes(self) -> None:
        self.revision, digests, _ = self._store.changes_since(self.revision)
        for key, digest in digests.items():
            self.stale.add(key & ~DATA)
            if digest is None:
                self._digests.pop(key, None)
            else:
                self._digests[key] = digest

    def stale_chunks(self) -> Iterator[tuple[Batch, int]]:
        """Yields batches, and their numbers of chunks.

        A record may be newer than `revision`; the next `find_changes` then names its chunk again.
        """
        chunks, self.stale = sorted(self.stale, key=lambda key: (key & ~_NEARBY_BITS, key)), set()
        step = min(_CHUNKS_AT_ONCE, contents.BATCH_RECORDS)
        records: list[Record] = []
        dropped: list[int] = []
        raw_bytes = first = 0
        for start in range(0, len(chunks), step):
            keys = [key for chunk in chunks[start : start + step] for key in (chunk, chunk | DATA)]
            found = self._read({key: self._digests[key] for key in keys if key in self._digests})
            records += found.values()
            dropped += (key for key in keys if key not in found)
            raw_bytes += sum(len(record.raw) for record in found.values())
            end = min(start + step, len(chunks))
            if (
                raw_bytes >= contents.BATCH_BYTES
                or end - first >= contents.BATCH_RECORDS
                or end == len(chunks)
            ):
                yield Batch(self.revision, records, dropped), end - first
                records, dropped, raw_bytes, first = [], [], 0, end

    def new_history(self) -> Iterator[Batch]:
        """Yields all that was committed before the call and has not been read."""
        return batches_of_history(self._new_segments(), self.revision)

    def new_receipts(self) -> Iterator[Batch]:
        """Receipts expire in the order of commits. A batch's last second is read again, as it may grow."""
        while receipts := self._store.receipts(self._copied_expiry, limit=RECEIPTS_PER_BATCH):
            yield Batch(self.revision, receipts=receipts)
            self._copied_expiry = receipts[-1].expiry
            if len(receipts) < RECEIPTS_PER_BATCH:
                return

    def _read(self, digests: dict[int, bytes]) -> dict[int, Record]:
        """A stored frame is checked and passed on as it is, which spares compressing it again."""
        found = {}
        for key, frame in self._store.frames(digests):
            try:
                raw = decode(frame, key)
            except BadFrame:
                continue
            if digest_of(key, raw) == digests[key]:
                found[key] = Record(key, raw, digests[key], frame)
        for key in digests.keys() - found.keys():
            if newest := self._store.get(key):  # which raises if it is damaged
                found[key] = Record.of(key, newest)
        return found

    def _new_segments(self) -> Iterator[Segment]:
        log = self._store.history
        newest_id = log.newest_id()
        for series in Series:
            for listed in log.all_labels(series, self._copied_ids[series]):
                if listed.first_id > newest_id:
                    break
                if listed.last_id > self._copied_ids[series]:
                    yield (segment := log.whole(listed))
                    self._copied_ids[series] = segment.label.last_id
