"""The players whose tokens a world refuses. The list is one of its documents, so backups have it."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import orjson
from pydantic import TypeAdapter, ValidationError

from chunkserve.errors import Problem
from chunkserve.world.edits.draft import Draft
from chunkserve_storage.reading import TooLarge
from chunkserve_storage.store import Store, StoreError

DOCUMENT = "bans.json"
MAX_BANS_BYTES = 4 << 20

_SUBS = TypeAdapter(frozenset[str])
_DAMAGE = f"the world's {DOCUMENT} is damaged, so no player is admitted; make it a JSON list of names again"

logger = logging.getLogger("chunkserve.bans")


class Bans:
    """The banned players of one open world, as of its newest snapshot."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._listeners: set[Callable[[], object]] = set()
        # None if the document is damaged.
        self._subs = self._read()

    @property
    def is_empty(self) -> bool:
        return self._subs == frozenset()

    def subs(self) -> frozenset[str]:
        """It does no I/O."""
        return _undamaged(self._subs)

    def reload(self) -> None:
        if (subs := self._read()) != self._subs:
            self._subs = subs
            for listener in list(self._listeners):
                listener()

    @contextmanager
    def listening(self, listener: Callable[[], object]) -> Iterator[None]:
        """Calls the listener, on any thread, whenever the list has changed."""
        self._listeners.add(listener)
        try:
            yield
        finally:
            self._listeners.remove(listener)

    def put(self, draft: Draft, sub: str, *, is_banned: bool) -> None:
        """The draft must have a commit of its own."""
        subs = _undamaged(self._read())
        if (sub in subs) != is_banned:
            content = orjson.dumps(sorted(subs ^ {sub}))
            if is_banned and len(content) > MAX_BANS_BYTES:
                raise Problem(
                    f"the list of bans may have {MAX_BANS_BYTES:,} bytes; lift some first",
                    limit=MAX_BANS_BYTES,
                )
            draft.put_document(DOCUMENT, content)

    def _read(self) -> frozenset[str] | None:
        try:
            content = self._store.document(DOCUMENT)
            return frozenset() if content is None else _SUBS.validate_json(content)
        except (ValidationError, TooLarge):
            logger.error(_DAMAGE)
            return None


def _undamaged(subs: frozenset[str] | None) -> frozenset[str]:
    if subs is None:
        raise StoreError(_DAMAGE)
    return subs
