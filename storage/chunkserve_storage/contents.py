"""A world on its way from one place to another: from a store or a backup, to a new store or a backup."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, Self

from chunkserve_storage.chunk_files import encode
from chunkserve_storage.history import Segment
from chunkserve_storage.store import CHUNK_BYTES, Receipt, digest_of

# A batch is held in memory, so it ends once its chunks or its history have this many bytes.
BATCH_BYTES = 1024 * CHUNK_BYTES
BATCH_RECORDS = 2048


class Record(NamedTuple):
    """The cells or the data of one chunk, in each form that a store or a backup needs."""

    key: int
    raw: bytes
    digest: bytes
    frame: bytes

    @classmethod
    def of(cls, key: int, raw: bytes) -> Self:
        return cls(key, raw, digest_of(key, raw), encode(raw, key))


class Batch(NamedTuple):
    """Some of a world. What it holds takes the place of what earlier batches held under the same key or name.

    A world is an iterable of batches, which is read once and may raise. It has the last batch's revision.
    """

    revision: int
    records: Sequence[Record] = ()
    # Keys that now have no record. Earlier batches may have held them or not.
    dropped: Sequence[int] = ()
    segments: Sequence[Segment] = ()
    receipts: Sequence[Receipt] = ()
    # If there are any, they are all that the world has.
    documents: Mapping[str, bytes] = {}


def batches_of(
    documents: Mapping[str, bytes],
    raws: Iterable[tuple[int, bytes]] = (),
    revision: int = 0,
    segments: Iterable[Segment] = (),
    receipts: Iterable[Receipt] = (),
) -> Iterator[Batch]:
    """Yields a world that does not change while it is read."""
    records: list[Record] = []
    raw_bytes = 0
    for key, raw in raws:
        records.append(Record.of(key, raw))
        if (raw_bytes := raw_bytes + len(raw)) >= BATCH_BYTES or len(records) == BATCH_RECORDS:
            yield Batch(revision, records)
            records, raw_bytes = [], 0
    yield Batch(revision, records)
    yield from batches_of_history(segments, revision)
    remaining = iter(receipts)
    while some := list(itertools.islice(remaining, BATCH_RECORDS)):
        yield Batch(revision, receipts=some)
    yield Batch(revision, documents=documents)


def batches_of_history(segments: Iterable[Segment], revision: int) -> Iterator[Batch]:
    some: list[Segment] = []
    total_bytes = 0
    for segment in segments:
        some.append(segment)
        if (total_bytes := total_bytes + len(segment.content) + len(segment.label.bloom)) >= BATCH_BYTES:
            yield Batch(revision, segments=some)
            some, total_bytes = [], 0
    if some:
        yield Batch(revision, segments=some)
