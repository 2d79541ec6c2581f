"""What every store offers: get, commit and changes-since."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from chunkserve_storage.history import HistoryLog, Segment
from chunkserve_storage.keys import DATA, is_data_key, key_bytes, key_name

CHUNK_BYTES = 16_384
# Of the record that holds all the data on one chunk's cells: a MiB, and room for a table.
MAX_DATA_BYTES = (1 << 20) + (1 << 14)
DIGEST_BYTES = 16
# Stands for a chunk that is no longer edited, where None cannot.
NO_DIGEST = bytes(DIGEST_BYTES)
RECEIPT_SECONDS = 24 * 60 * 60
INDEX_RECORD = np.dtype([("key", ">i8"), ("digest", "<u8", 2)])


def digest_of(key: int, raw: bytes) -> bytes:
    """Covers the key too, so that a sum of digests tells where each chunk is."""
    hashed = hashlib.sha256(key_bytes(key))
    hashed.update(raw)
    return hashed.digest()[:DIGEST_BYTES]


class StoreError(Exception):
    """Its message names the cause and is fit to show to a user."""


class Damaged(StoreError):
    """An edited chunk cannot be read, or holds other cells than were committed."""

    def __init__(self, key: int, cause: str, found: bytes | None = None) -> None:
        """`found` is the sound chunk that is there in place of the right one, if there is one."""
        what = "the data of chunk" if is_data_key(key) else "edited chunk"
        super().__init__(f"{what} {key_name(key)} is damaged: {cause}")
        self.key = key
        self.found = found


class DiskFull(StoreError):
    """The disk has no room, so nothing was committed."""


class Unavailable(StoreError):
    """The store cannot be reached now; trying again may work."""


class Replaced(Unavailable):
    """Another world, or an earlier state of this one, has taken the store's place. It must be opened anew."""

    def __init__(self, what: str = "the world was replaced") -> None:
        super().__init__(f"{what} while this process had it open; restart it")


@dataclass
class Commit:
    """What one commit writes, all or nothing."""

    # Cells and data, each under its key.
    raws: dict[int, bytes] = field(default_factory=dict)
    documents: dict[str, bytes] = field(default_factory=dict)
    # Small records, such as the outcome of an idempotent request, kept for RECEIPT_SECONDS.
    receipts: dict[str, bytes] = field(default_factory=dict)
    # Chunks that stop being edited. The store keeps what it had of them for the operator to look at.
    set_aside: set[int] = field(default_factory=set)
    # Chunks that stop being edited, as they equal the generator's again. None of them is in `raws`.
    reverted: set[int] = field(default_factory=set)
    # In the order of their last ids, which follow `history.newest_id()`. They come with changed chunks.
    history: list[Segment] = field(default_factory=list)
    # Its documents change no answer, so they need no revision.
    is_bookkeeping: bool = False

    @property
    def makes_revision(self) -> bool:
        changes_documents = self.documents and not self.is_bookkeeping
        return bool(self.raws or changes_documents or self.set_aside or self.reverted)

    @cached_property
    def digests(self) -> dict[int, bytes]:
        """Of the raw chunks, which must not change after this is first read."""
        return {key: digest_of(key, raw) for key, raw in self.raws.items()}

    @cached_property
    def changed_digests(self) -> dict[int, bytes | None]:
        """As in `Changes`."""
        return {**dict.fromkeys(self.set_aside | self.reverted), **self.digests}


class Receipt(NamedTuple):
    """A small record of a request, which the store keeps for a day."""

    name: str
    content: bytes
    # In Unix seconds.
    expiry: int


class Changes(NamedTuple):
    """What has been committed after some revision."""

    revision: int
    # The digest of each chunk that changed, as of `revision`; None if it is no longer edited.
    digests: Mapping[int, bytes | None]
    documents_changed: bool

    def of_cells(self) -> dict[int, bytes | None]:
        """Returns the digests without those of data."""
        return {key: digest for key, digest in self.digests.items() if key < DATA}

    def chunk_keys(self) -> list[int]:
        """Returns each chunk whose cells or data changed."""
        return list(dict.fromkeys(key & ~DATA for key in self.digests))

    def of_data(self) -> dict[int, bytes | None]:
        """Returns the digests of data, by the key of their chunk."""
        return {key - DATA: digest for key, digest in self.digests.items() if key >= DATA}


class Index(NamedTuple):
    """Every edited chunk and every record of data as of a revision, in no order."""

    revision: int
    keys: NDArray[np.int64]
    # One row for each key: its digest as two little-endian words.
    digests: NDArray[np.uint64]

    @classmethod
    def from_records(cls, revision: int, records: bytes) -> Self:
        rows = np.frombuffer(records, INDEX_RECORD)
        return cls(revision, rows["key"].astype(np.int64), rows["digest"].copy())

    def of_cells(self) -> tuple[NDArray[np.int64], NDArray[np.uint64]]:
        """Returns the keys and digests without those of data."""
        is_cells = self.keys < DATA
        return (self.keys, self.digests) if is_cells.all() else (self.keys[is_cells], self.digests[is_cells])

    def of_data(self) -> tuple[NDArray[np.int64], NDArray[np.uint64]]:
        """Returns the keys of the chunks that have data, and the digests of that data."""
        is_data = self.keys >= DATA
        return self.keys[is_data] - DATA, self.digests[is_data]


class Store(ABC):
    """Edited chunks by key, and the world's documents by name. Safe across threads and processes."""

    history: HistoryLog

    @abstractmethod
    def revision(self) -> int:
        """The newest revision, with no I/O.

        In a folder it is never behind a commit that has returned, in any process. In a database it may
        trail another process's commit by one notification; `changes_since` never does.
        """

    @abstractmethod
    def is_current(self, revision: int) -> bool:
        """Whether that revision surely shows every commit that has returned, in any process.

        The event loop calls this for every request. If it says no, `changes_since` gives the answer.
        """

    @abstractmethod
    def is_replaced(self) -> bool:
        """Whether calls now raise `Replaced`. The event loop may call this."""

    @abstractmethod
    def is_removed(self) -> bool:
        """Whether the world is gone, with no other in its place. The event loop may call this."""

    @abstractmethod
    def get(self, key: int) -> bytes | None:
        """The newest bytes of an edited chunk, or None if it is not edited. Raises `Damaged`."""

    def get_version(self, key: int, digest: bytes) -> bytes | None:
        """The chunk's bytes with that digest, or None if the store no longer has them. Raises `Damaged`."""
        raw = self.get(key)
        return raw if raw is not None and digest_of(key, raw) == digest else None

    def get_versions(self, digests: Mapping[int, bytes]) -> Iterator[tuple[int, bytes]]:
        """`get_version` for some hundred keys, in any order. It leaves out what is gone or damaged."""
        for key, digest in digests.items():
            raw = None
            with suppress(Damaged):
                raw = self.get_version(key, digest)
            if raw:
                yield key, raw

    @abstractmethod
    def frames(self, keys: Iterable[int]) -> Iterator[tuple[int, bytes]]:
        """The stored frames of some hundred keys, unchecked. Any may be left out, old or damaged."""

    @abstractmethod
    def document(self, name: str) -> bytes | None:
        """A named file of the world, such as `world.toml`."""

    @abstractmethod
    def document_names(self) -> list[str]: ...

    @abstractmethod
    def receipt(self, name: str) -> bytes | None: ...

    @abstractmethod
    def receipts(self, earliest_expiry: int, *, limit: int) -> list[Receipt]:
        """The first that expire then or later, in that order."""

    @abstractmethod
    def derived(self, name: str) -> bytes | None:
        """What was last put under that name. It may be lost, old or damaged, so the caller checks it."""

    @abstractmethod
    def put_derived(self, name: str, content: bytes) -> None:
        """Keeps what can be made again from the chunks. It takes no lock, and a failure is no error."""

    @abstractmethod
    def index(self) -> Index:
        """With no Python work for each chunk."""

    @abstractmethod
    def changes_since(self, revision: int) -> Changes:
        """All that was committed after `revision`."""

    @abstractmethod
    def commit(self, prepare: Callable[[], Commit]) -> int:
        """Call `prepare` under the write lock, make what it gives durable, and return the revision.

        `prepare` may read this store, and sees every earlier commit. If it raises, nothing is written.
        A commit that `makes_revision` adds exactly one to the revision.
        """

    def make_room(self) -> None:  # noqa: B027 (most stores have nothing to do)
        """Does now, letting other commits in between, what a large commit would leave them to wait for."""

    @abstractmethod
    def try_lease(self, name: str) -> bool:
        """Whether this process holds the named lease, taking it if it is free. It ends with the process."""

    @abstractmethod
    def close(self) -> None: ...
