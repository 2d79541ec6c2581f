"""Receipts in a backup, so that a request which is sent again after a restore is still applied only once.

A pack is one LZ4 frame of a JSON list of [name, content in Base64, expiry]. A later one takes a name's place.
"""

import base64
import json
from collections.abc import Iterable, Iterator

import lz4.frame

from chunkserve_storage.store import Receipt


def pack_receipts(receipts: Iterable[Receipt]) -> bytes:
    rows = [(name, base64.b64encode(content).decode(), expiry) for name, content, expiry in receipts]
    return bytes(lz4.frame.compress(json.dumps(rows).encode()))


def receipts_in(pack: bytes) -> Iterator[Receipt]:
    for name, content, expiry in json.loads(lz4.frame.decompress(pack)):
        yield Receipt(name, base64.b64decode(content), expiry)
