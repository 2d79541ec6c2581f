"""The newest revision and the latest commits, in memory that all processes on a folder share.

A reader of the journal waits for any commit under way. This answers "what is new?" without waiting.
It only repeats what the journal says, so it needs no durability: a notice that is missing, overwritten or
half written fails its checks, and the reader asks the journal instead.

    page 0       u64 revision
    page 1 + n   the notice of a revision ≡ n:  u32 CRC of the rest, u64 revision, u16 count,
                 count × (u64 key, digest)
"""

import mmap
import os
import struct
import zlib
from collections.abc import Mapping
from pathlib import Path

from chunkserve_storage.disk import inherit_owner, write_all
from chunkserve_storage.store import DIGEST_BYTES, NO_DIGEST, Changes

_PAGE_BYTES = 4096
_NOTICES = 63
_MEMORY_BYTES = _PAGE_BYTES * (1 + _NOTICES)
_CRC = struct.Struct("=I")
_HEAD = struct.Struct("=QH")
_ENTRY = struct.Struct(f"=Q{DIGEST_BYTES}s")
_MAX_ENTRIES = (_PAGE_BYTES - _CRC.size - _HEAD.size) // _ENTRY.size


class RecentCommits:
    """The latest commits of a folder, in shared memory. Its maker and its writers hold the journal's lock."""

    def __init__(self, path: Path | None, revision: int) -> None:
        """With no path it is this process's own, and knows only what its journal has read."""
        self._memory = _map(path) if path else mmap.mmap(-1, _MEMORY_BYTES)
        self._words = memoryview(self._memory).cast("Q")
        # Old notices may come from another history, if the journal was replaced.
        self._memory[_PAGE_BYTES:] = bytes(_MEMORY_BYTES - _PAGE_BYTES)
        self.set_revision(revision)

    def close(self) -> None:
        """Lets go of the file. A thread that is still reading sees the last revision."""
        revision, self._memory = self.revision(), mmap.mmap(-1, _MEMORY_BYTES)
        words = memoryview(self._memory).cast("Q")
        words[0] = revision
        self._words = words

    def revision(self) -> int:
        return self._words[0]

    def set_revision(self, revision: int) -> None:
        if self._words[0] != revision:
            self._words[0] = revision

    def post(self, revision: int, digests: Mapping[int, bytes | None]) -> None:
        if len(digests) <= _MAX_ENTRIES:
            entries = (_ENTRY.pack(key, digest or NO_DIGEST) for key, digest in digests.items())
            body = _HEAD.pack(revision, len(digests)) + b"".join(entries)
            start = _notice_offset(revision)
            self._memory[start : start + _CRC.size + len(body)] = _CRC.pack(zlib.crc32(body)) + body

    def changes_since(self, revision: int) -> Changes | None:
        """None unless every commit since then has its notice."""
        newest = self.revision()
        if not 0 <= newest - revision <= _NOTICES:
            return None
        digests: dict[int, bytes | None] = {}
        for wanted in range(revision + 1, newest + 1):
            start = _notice_offset(wanted)
            page = self._memory[start : start + _PAGE_BYTES]
            posted, count = _HEAD.unpack_from(page, _CRC.size)
            body = page[_CRC.size : _CRC.size + _HEAD.size + count * _ENTRY.size]
            if posted != wanted or _CRC.unpack_from(page)[0] != zlib.crc32(body):
                return None
            for key, digest in _ENTRY.iter_unpack(body[_HEAD.size :]):
                digests[key] = None if digest == NO_DIGEST else digest
        return Changes(newest, digests, documents_changed=False)


def _map(path: Path) -> mmap.mmap:
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o666)
    try:
        inherit_owner(path)
        # Real zeros, as storing to a hole on a full disk would kill the process.
        write_all(descriptor, bytes(max(0, _MEMORY_BYTES - os.fstat(descriptor).st_size)))
        return mmap.mmap(descriptor, _MEMORY_BYTES)
    finally:
        os.close(descriptor)


def _notice_offset(revision: int) -> int:
    return _PAGE_BYTES * (1 + revision % _NOTICES)
