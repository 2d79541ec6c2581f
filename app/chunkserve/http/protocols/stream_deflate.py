"""A WebSocket's `permessage-deflate`, which every browser offers, with no state kept between messages."""

from collections.abc import Sequence

from websockets.extensions import Extension
from websockets.extensions.permessage_deflate import PerMessageDeflate, ServerPerMessageDeflateFactory
from websockets.frames import CTRL_OPCODES, Frame, Opcode
from websockets.typing import ExtensionParameter

from chunkserve.formats.compression import deflated
from chunkserve.runtime.cache import MIB

# The extension leaves out the empty block that ends a message.
_EMPTY_BLOCK_BYTES = 4
# Fewer fit one packet as they are.
_MIN_BYTES = 1000
# One read from a socket could otherwise inflate to hundreds of messages of the largest size.
_MAX_ROOM_BYTES, _ROOM_PER_BYTE = 2 * MIB, 32


class DeflateFactory(ServerPerMessageDeflateFactory):
    """Agrees on a stream's compression with its client."""

    def __init__(self) -> None:
        super().__init__(server_no_context_takeover=True, client_no_context_takeover=True)
        self._agreed: _Deflate | None = None

    @property
    def is_agreed(self) -> bool:
        return self._agreed is not None

    def compress(self, compresses: bool) -> None:
        """From the next message on. Compressing saves bytes, but takes the event loop's time."""
        if self._agreed:
            self._agreed.compresses = compresses

    def process_request_params(
        self, params: Sequence[ExtensionParameter], accepted_extensions: Sequence[Extension]
    ) -> tuple[list[ExtensionParameter], PerMessageDeflate]:
        answer, agreed = super().process_request_params(params, accepted_extensions)
        self._agreed = _Deflate(True, True, agreed.remote_max_window_bits, agreed.local_max_window_bits)
        return answer, self._agreed


class _Deflate(PerMessageDeflate):
    compresses = True
    _room_bytes = _MAX_ROOM_BYTES

    def encode(self, frame: Frame) -> Frame:
        """Three times as fast as with zlib, which matters on the event loop."""
        is_short_message = frame.fin and frame.opcode is not Opcode.CONT and len(frame.data) < _MIN_BYTES
        if is_short_message or not self.compresses or frame.opcode in CTRL_OPCODES:
            return frame
        blocks = deflated(frame.data, self.local_max_window_bits)
        content = blocks[:-_EMPTY_BLOCK_BYTES] if frame.fin else blocks
        return Frame(frame.opcode, content, frame.fin, rsv1=frame.opcode is not Opcode.CONT)

    def decode(self, frame: Frame, *, max_size: int | None = None) -> Frame:
        room = min(self._room_bytes + _ROOM_PER_BYTE * (len(frame.data) + 1), _MAX_ROOM_BYTES)
        # To zlib a limit of 0 is none.
        inflated = super().decode(frame, max_size=room if max_size is None else max(min(max_size, room), 1))
        self._room_bytes = room - len(inflated.data)
        return inflated
