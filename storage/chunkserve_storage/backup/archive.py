"""Consistent copies of a world that is being written to, whatever its store.

    manifest.json    written last, so a backup without one is no backup
    parts/<sha256>   a document as it is, or a pack of chunks, of history or of receipts

A pack is one LZ4 frame of records: a key of 6 bytes, a length of 4, and that many bytes of cells or data.
Numbers are big-endian. Formats 1 and 2 have shorter keys, no length, and only the 16,384 bytes of cells.
Where several packs hold a key, the last one in the manifest counts.
"""

import hashlib
import json
import logging
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime

import lz4.frame

from chunkserve_storage.backup.history import HistoryCopy, segments_in
from chunkserve_storage.backup.places import Place
from chunkserve_storage.backup.receipts import ReceiptCopy, receipts_in
from chunkserve_storage.disk import MIB
from chunkserve_storage.documents import SECRET_DOCUMENT, check_sizes, max_document_bytes
from chunkserve_storage.formats import DOCUMENT_NAME, FORMAT
from chunkserve_storage.history import Segment
from chunkserve_storage.reading import TooLarge
from chunkserve_storage.store import CHUNK_BYTES, Commit, Receipt, Store, StoreError

MANIFEST = "manifest.json"
PARTS = "parts"
KEY_BYTES_BY_FORMAT = {1: 3, 2: 5, 3: 6}
LENGTH_BYTES_BY_FORMAT = {1: 0, 2: 0, 3: 4}
CHUNKS_PER_PACK = 1024
# Writers wait while the last chunks are read, so the backup first tries to leave only this few.
CHUNKS_UNDER_LOCK = 256
CATCH_UP_ROUNDS = 8
MAX_MANIFEST_BYTES = 64 * MIB
# Only the history of a huge edit makes a larger pack, so that is read whole only once its hash is right.
USUAL_PACK_BYTES = 32 * MIB

logger = logging.getLogger("chunkserve.storage")

# Given a number of chunks, gives a function to call as some of them are done.
Progress = Callable[[int], AbstractContextManager[Callable[[int], None]]]
# Given a way to read documents by name, raises unless they make a world.
Check = Callable[[Callable[[str], bytes | None]], None]


@dataclass(frozen=True)
class Manifest:
    """The list of a backup's parts. A field that a later format adds needs a default."""

    format: int
    taken: str
    revision: int
    chunks: int
    documents: dict[str, str]
    packs: list[str]
    # Keys that were set aside after they had been copied.
    dropped: list[int]
    history: list[str] = field(default_factory=list)
    receipts: list[str] = field(default_factory=list)


def back_up(
    store: Store,
    place: Place,
    progress: Progress = lambda _: nullcontext(lambda _: None),
    *,
    check_documents: Check = lambda _: None,
) -> Manifest:
    """Copies all chunks, then those that changed meanwhile, and only the last few under the write lock."""
    _refuse_if_used(place)
    # The store does not list a document that was put into its folder by hand.
    needed_names: set[str] = set()

    def read_needed(name: str) -> bytes | None:
        needed_names.add(name)
        return store.document(name)

    check_documents(read_needed)
    history, receipts = HistoryCopy(store.history), ReceiptCopy(store)

    def write(parts: Iterable[bytes]) -> list[str]:
        return [_write_part(place, part) for part in parts]

    history_packs = write(history.new_packs())
    chunks, packs = _ChunkCopy(store), []
    for _ in range(CATCH_UP_ROUNDS):
        chunks.find_changes()
        if len(chunks.stale) <= CHUNKS_UNDER_LOCK:
            break
        with progress(len(chunks.stale)) as advance:
            for pack, count in chunks.pack_stale():
                packs.append(_write_part(place, pack))
                advance(count)

    history_packs += write(history.new_packs())
    receipt_packs = write(receipts.new_packs())
    last_history_packs: list[bytes] = []
    last_receipt_packs: list[bytes] = []
    last_packs: list[bytes] = []
    documents: dict[str, bytes] = {}

    def finish() -> Commit:
        chunks.find_changes()
        last_packs.extend(pack for pack, _ in chunks.pack_stale())
        last_history_packs.extend(history.new_packs())
        last_receipt_packs.extend(receipts.new_packs())
        for name in sorted(needed_names.union(store.document_names())):
            try:
                if (content := store.document(name)) is not None:
                    check_sizes({name: content})  # an earlier release may have put it into a database
                    documents[name] = content
            except TooLarge as error:
                if name in needed_names or name == SECRET_DOCUMENT:
                    raise
                logger.warning("%s. The world does not use it, so it is left out", error)
        return Commit()

    store.commit(finish)
    check_documents(documents.get)
    manifest = Manifest(
        format=FORMAT,
        taken=datetime.now(UTC).isoformat(timespec="seconds"),
        revision=chunks.revision,
        chunks=len(chunks.edited),
        documents={name: _write_part(place, data) for name, data in documents.items()},
        packs=packs + write(last_packs),
        dropped=sorted(chunks.packed - chunks.edited),
        history=history_packs + write(last_history_packs),
        receipts=receipt_packs + write(last_receipt_packs),
    )
    _refuse_if_used(place)
    fields = asdict(manifest)
    place.write(MANIFEST, json.dumps(fields | {"sha256": _checksum(fields)}, indent=2).encode())
    return manifest


class _ChunkCopy:
    """Which chunks a backup still needs to match the store at `revision`."""

    def __init__(self, store: Store) -> None:
        self._store = store
        index = store.index()
        self.revision = index.revision
        self.edited: set[int] = set(index.keys.tolist())
        self.stale = set(self.edited)
        self.packed: set[int] = set()

    def find_changes(self) -> None:
        changes = self._store.changes_since(self.revision)
        self.revision = changes.revision
        for key, digest in changes.digests.items():
            for keys in (self.edited, self.stale):
                if digest is None:
                    keys.discard(key)
                else:
                    keys.add(key)

    def pack_stale(self) -> Iterator[tuple[bytes, int]]:
        """Packs, and their numbers of chunks.

        A chunk may be newer than `revision`; the next `find_changes` then names it again.
        """
        keys, self.stale = sorted(self.stale), set()
        self.packed.update(keys)
        key_bytes, length_bytes = KEY_BYTES_BY_FORMAT[FORMAT], LENGTH_BYTES_BY_FORMAT[FORMAT]
        records: list[bytes] = []
        raw_bytes = 0
        for number, key in enumerate(keys, 1):
            if raw := self._store.get(key):
                records.append(key.to_bytes(key_bytes, "big") + len(raw).to_bytes(length_bytes, "big") + raw)
                raw_bytes += len(raw)
            if raw_bytes >= CHUNKS_PER_PACK * CHUNK_BYTES or number == len(keys):
                yield lz4.frame.compress(b"".join(records)), len(records)
                records, raw_bytes = [], 0


def _records_in(pack: bytes, stored_format: int) -> Iterator[tuple[int, bytes]]:
    key_bytes, length_bytes = KEY_BYTES_BY_FORMAT[stored_format], LENGTH_BYTES_BY_FORMAT[stored_format]
    end = 0
    while end < len(pack):
        key_end = end + key_bytes
        key, start = int.from_bytes(pack[end:key_end], "big"), key_end + length_bytes
        end = start + (int.from_bytes(pack[key_end:start], "big") if length_bytes else CHUNK_BYTES)
        yield key, pack[start:end]


def _refuse_if_used(place: Place) -> None:
    names = set(place.names())
    if MANIFEST in names:
        raise StoreError(f"{place} already holds a backup; give each backup a place of its own")
    if others := names - {PARTS}:
        raise StoreError(f"{place} is not empty: it holds {min(others)}")


def _write_part(place: Place, data: bytes) -> str:
    """Named by its contents, so the leavings of another run can never be mistaken for it."""
    name = hashlib.sha256(data).hexdigest()
    place.write(f"{PARTS}/{name}", data)
    return name


def _checksum(fields: Mapping[str, object]) -> str:
    return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()


class Backup:
    """A finished backup, read with every byte checked."""

    def __init__(self, place: Place) -> None:
        self._place = place
        self.manifest = self._read_manifest()

    def documents(self) -> dict[str, bytes]:
        """It leaves out any that is too large, as an earlier release copied stray files of any size."""
        documents = {}
        for name, part in self.manifest.documents.items():
            try:
                documents[name] = self._read_part(part, max_document_bytes(name))
            except TooLarge:
                logger.warning("%s is too large for a world, so it stays in %s/%s", name, PARTS, part)
        return documents

    def raws(self) -> Iterable[tuple[int, bytes]]:
        """Each edited chunk and each record of data once, one pack in memory at a time."""
        seen = set(self.manifest.dropped)
        for part in reversed(self.manifest.packs):
            for key, raw in _records_in(lz4.frame.decompress(self._read_pack(part)), self.manifest.format):
                if key not in seen:
                    seen.add(key)
                    yield key, raw

    def segments(self) -> Iterator[Segment]:
        for part in self.manifest.history:
            yield from segments_in(self._read_pack(part))

    def receipts(self) -> Iterator[Receipt]:
        for part in self.manifest.receipts:
            yield from receipts_in(self._read_pack(part))

    def _read_manifest(self) -> Manifest:
        text = self._place.read(MANIFEST, MAX_MANIFEST_BYTES)
        if text is None:
            if PARTS in self._place.names():
                raise StoreError(f"the backup in {self._place} was never finished: it has no {MANIFEST}")
            raise StoreError(f"there is no backup in {self._place}")
        try:
            fields = dict(json.loads(text))
            if fields["format"] > FORMAT:
                raise StoreError(f"the backup has format {fields['format']}, and needs a newer chunkserve")
            is_whole = fields.pop("sha256") == _checksum(fields)
            # Document names become file names.
            if is_whole and all(DOCUMENT_NAME.fullmatch(name) for name in fields["documents"]):
                return Manifest(**fields)
        except (ValueError, TypeError, KeyError):
            pass
        raise StoreError(f"the backup in {self._place} has a damaged {MANIFEST}")

    def _read_pack(self, name: str) -> bytes:
        try:
            return self._read_part(name, USUAL_PACK_BYTES)
        except TooLarge:
            return self._read_part(name, sys.maxsize)

    def _read_part(self, name: str, max_bytes: int) -> bytes:
        """Raises `TooLarge` only for a part that is sound."""
        try:
            data = self._place.read(f"{PARTS}/{name}", max_bytes)
        except TooLarge:
            if self._place.sha256(f"{PARTS}/{name}") != name:
                raise self._not_whole(name, "damaged") from None
            raise
        if data is None or hashlib.sha256(data).hexdigest() != name:
            raise self._not_whole(name, "missing" if data is None else "damaged")
        return data

    def _not_whole(self, part: str, state: str) -> StoreError:
        return StoreError(f"the backup in {self._place} is not whole: {PARTS}/{part} is {state}")
