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
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime

import lz4.frame

from chunkserve_storage.backup.history import pack_segments, segments_in
from chunkserve_storage.backup.places import Place
from chunkserve_storage.backup.receipts import pack_receipts, receipts_in
from chunkserve_storage.contents import Record
from chunkserve_storage.copying import Check, Progress, no_progress, read_world
from chunkserve_storage.disk import MIB
from chunkserve_storage.documents import max_document_bytes
from chunkserve_storage.formats import DOCUMENT_NAME, FORMAT
from chunkserve_storage.history import Segment
from chunkserve_storage.reading import TooLarge
from chunkserve_storage.store import CHUNK_BYTES, Receipt, Store, StoreError

MANIFEST = "manifest.json"
PARTS = "parts"
KEY_BYTES_BY_FORMAT = {1: 3, 2: 5, 3: 6}
LENGTH_BYTES_BY_FORMAT = {1: 0, 2: 0, 3: 4}
MAX_MANIFEST_BYTES = 64 * MIB
# Only the history of a huge edit makes a larger pack, so that is read whole only once its hash is right.
USUAL_PACK_BYTES = 32 * MIB

logger = logging.getLogger("chunkserve.storage")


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
    progress: Progress = no_progress,
    *,
    check_documents: Check = lambda _: None,
) -> Manifest:
    """Writes a pack for each batch that `read_world` gives, and then the manifest."""
    _refuse_if_used(place)
    packs, history, receipts = [], [], []
    stored: set[int] = set()
    packed: set[int] = set()
    for batch in read_world(store, progress, check_documents=check_documents):
        keys = [record.key for record in batch.records]
        stored.difference_update(batch.dropped)
        stored.update(keys)
        packed.update(keys)
        if batch.records:
            packs.append(_write_part(place, _pack_records(batch.records)))
        if batch.segments:
            history.append(_write_part(place, pack_segments(batch.segments)))
        if batch.receipts:
            receipts.append(_write_part(place, pack_receipts(batch.receipts)))
    manifest = Manifest(
        format=FORMAT,
        taken=datetime.now(UTC).isoformat(timespec="seconds"),
        revision=batch.revision,
        chunks=len(stored),
        documents={name: _write_part(place, data) for name, data in batch.documents.items()},
        packs=packs,
        dropped=sorted(packed - stored),
        history=history,
        receipts=receipts,
    )
    _refuse_if_used(place)
    fields = asdict(manifest)
    place.write(MANIFEST, json.dumps(fields | {"sha256": _checksum(fields)}, indent=2).encode())
    return manifest


def _pack_records(records: Iterable[Record]) -> bytes:
    key_bytes, length_bytes = KEY_BYTES_BY_FORMAT[FORMAT], LENGTH_BYTES_BY_FORMAT[FORMAT]
    pieces = (
        piece
        for key, raw, *_ in records
        for piece in (key.to_bytes(key_bytes, "big"), len(raw).to_bytes(length_bytes, "big"), raw)
    )
    return bytes(lz4.frame.compress(b"".join(pieces)))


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
