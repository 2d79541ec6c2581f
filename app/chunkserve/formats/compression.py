"""gzip, zstd and raw deflate, set for speed and for little memory: a stalled reader holds a compressor."""

import sys
from collections.abc import Iterator
from typing import Literal

from isal import isal_zlib

from chunkserve.formats.encoded import Encoded, Piece

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

__all__ = ["Coding", "compressed", "deflated", "zstd"]

Coding = Literal["gzip", "zstd"]

_DEFLATE_LEVEL = 1
_GZIP_CONTAINER = 16 + isal_zlib.MAX_WBITS
_ZSTD_OPTIONS: dict[int, int] = {
    zstd.CompressionParameter.compression_level: 3,
    zstd.CompressionParameter.window_log: 17,
    zstd.CompressionParameter.hash_log: 14,
    zstd.CompressionParameter.chain_log: 13,
}


def compressed(body: Encoded, coding: Coding) -> Encoded:
    def pieces() -> Iterator[Piece]:
        compressor = (
            zstd.ZstdCompressor(options=_ZSTD_OPTIONS)
            if coding == "zstd"
            else isal_zlib.compressobj(_DEFLATE_LEVEL, wbits=_GZIP_CONTAINER)
        )
        yield from map(compressor.compress, body.pieces())
        yield compressor.flush()

    return Encoded(None, pieces)


def deflated(content: Piece | bytearray, window_bits: int) -> bytes:
    """Blocks of raw deflate that end on a byte, with an empty one, so that more can follow."""
    compressor = isal_zlib.compressobj(_DEFLATE_LEVEL, wbits=-window_bits)
    return compressor.compress(content) + compressor.flush(isal_zlib.Z_SYNC_FLUSH)
