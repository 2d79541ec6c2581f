import random
import subprocess

import lz4.frame
import pytest

from chunkserve_storage.chunk_files import BadFrame, decode, encode
from chunkserve_storage.store import CHUNK_BYTES
from tests.support.programs import require
from tests.support.raws import raw

IMAGES = {"air": bytes(CHUNK_BYTES), "patterned": raw(1), "noise": random.Random(1).randbytes(CHUNK_BYTES)}


@pytest.mark.parametrize("name", IMAGES)
def test_frame_cut_at_any_length_is_refused(name):
    frame = encode(IMAGES[name])
    assert decode(frame) == IMAGES[name]
    for length in range(len(frame)):
        with pytest.raises(BadFrame):
            decode(frame[:length])


@pytest.mark.parametrize("name", IMAGES)
def test_frame_with_any_bit_flipped_is_never_other_cells(name):
    frame = bytearray(encode(IMAGES[name]))
    for position in range(len(frame)):
        # The middle of a frame that does not compress is plain bytes, where one bit of each will do.
        for bit in range(8) if min(position, len(frame) - position) < 256 else [position % 8]:
            frame[position] ^= 1 << bit
            try:
                assert decode(bytes(frame)) == IMAGES[name]
            except BadFrame:
                pass
            finally:
                frame[position] ^= 1 << bit


@pytest.mark.parametrize(
    "frame",
    [
        encode(raw(1)) + b"\0",
        encode(raw(1)) * 2,
        lz4.frame.compress(raw(1)),
        lz4.frame.compress(raw(1)[1:], content_checksum=True),
        lz4.frame.compress(raw(1) + b"\0", content_checksum=True),
        lz4.frame.compress(bytes(4 << 20), content_checksum=True),
    ],
    ids=["trailing byte", "two frames", "no checksum", "too short", "too long", "far too long"],
)
def test_frame_that_is_not_exactly_one_checked_chunk_is_refused(frame):
    with pytest.raises(BadFrame):
        decode(frame)


def test_lz4_program_reads_our_frames_and_we_read_its():
    def lz4_program(flag, content):
        return subprocess.run([require("lz4"), flag], input=content, capture_output=True, check=True).stdout

    assert lz4_program("-dc", encode(raw(1))) == raw(1)
    assert decode(lz4_program("-zc", raw(1))) == raw(1)
