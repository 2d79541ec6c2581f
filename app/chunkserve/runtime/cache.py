"""A cache bounded by bytes."""

import itertools
import threading
import weakref
from collections import OrderedDict
from collections.abc import Hashable
from typing import Any, Generic, TypeVar
from weakref import WeakValueDictionary

Value = TypeVar("Value")

MIB = 1 << 20
# What a key, a dict slot and the value's own objects take, so that small entries are bounded too.
_ENTRY_BYTES = 650
_MAX_OWNERLESS = 1024
_section_numbers = itertools.count()


class ByteCache(Generic[Value]):
    """A cache that drops the least recently used entries. It is safe across threads."""

    def __init__(self, capacity_bytes: int) -> None:
        self.capacity_bytes = capacity_bytes
        self.used_bytes = 0
        self._entries: OrderedDict[Hashable, tuple[Value, int]] = OrderedDict()
        self._lock = threading.Lock()
        self._ownerless: set[int] = set()

    def section(self) -> "Section[Any]":
        if len(self._ownerless) >= _MAX_OWNERLESS:
            self.drop_ownerless()
        number = next(_section_numbers)
        section: Section[Any] = Section(self, number)
        weakref.finalize(section, self._ownerless.add, number).atexit = False
        return section

    def drop_ownerless(self) -> None:
        """Drops the entries of the sections that nobody holds any more."""
        if numbers := self._ownerless.copy():
            self._ownerless -= numbers
            with self._lock:
                keys: list[Any] = list(self._entries)
            for key in [key for key in keys if key[0] in numbers]:
                with self._lock:
                    self.used_bytes -= self._entries.pop(key, (None, 0))[1]

    def get(self, key: Hashable) -> Value | None:
        if (entry := self._entries.get(key)) is None:
            return None
        with self._lock:
            if key in self._entries:
                self._entries.move_to_end(key)
        return entry[0]

    def put(self, key: Hashable, value: Value, size_bytes: int) -> None:
        size_bytes += _ENTRY_BYTES
        if size_bytes > self.capacity_bytes:
            return
        with self._lock:
            replaced = self._entries.pop(key, None)
            self._entries[key] = value, size_bytes
            self.used_bytes += size_bytes - (replaced[1] if replaced else 0)
            while self.used_bytes > self.capacity_bytes:
                self.used_bytes -= self._entries.popitem(last=False)[1][1]


class Section(Generic[Value]):
    """One owner's entries in a cache that has several, whose keys may be alike."""

    def __init__(self, cache: ByteCache[Value], number: int) -> None:
        self._cache = cache
        self._number = number
        self._locks: WeakValueDictionary[Hashable, threading.Lock] = WeakValueDictionary()

    def building(self, key: Hashable) -> threading.Lock:
        """Returns the lock to hold while an entry is built, so that a second builder finds the first's."""
        return self._locks.setdefault(key, threading.Lock())

    def get(self, key: Hashable) -> Value | None:
        return self._cache.get((self._number, key))

    def put(self, key: Hashable, value: Value, size_bytes: int) -> None:
        self._cache.put((self._number, key), value, size_bytes)
