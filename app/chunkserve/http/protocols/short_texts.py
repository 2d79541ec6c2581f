"""Reads a client's short texts with no use of its own parser.

In a crowd, that parser has left the CPU's cache by the time of the next move, and takes twice as long.
"""

from websockets.exceptions import PayloadTooBig, ProtocolError
from websockets.extensions.permessage_deflate import PerMessageDeflate
from websockets.frames import Frame
from websockets.streams import StreamReader

_MAX_TEXT_BYTES = 256
# Of a text in one frame, plain and compressed.
_FIRST_BYTES = b"\x81\xc1"
# All streams can share it, as they keep nothing from one message to the next.
_DEFLATE = [PerMessageDeflate(True, True, 15, 15)]


def first_text(data: bytes, may_be_compressed: bool) -> tuple[bytes, bytes] | None:
    """Returns the text that `data` starts with, and the rest. None unless it is short, whole and valid."""
    if data[0] not in _FIRST_BYTES:
        return None
    reader, extensions = StreamReader(), _DEFLATE if may_be_compressed else None
    reader.feed_data(data)
    try:
        next(Frame.parse(reader.read_exact, mask=True, max_size=_MAX_TEXT_BYTES, extensions=extensions))
    except StopIteration as parsed:
        return bytes(parsed.value.data), bytes(reader.buffer)
    except (ProtocolError, PayloadTooBig):
        pass
    return None
