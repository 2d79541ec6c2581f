"""Answers and streams are compressed for the clients that accept it."""

import gzip
import zlib

import pytest
from websockets.exceptions import ConnectionClosedError
from websockets.extensions.permessage_deflate import ClientPerMessageDeflateFactory

from chunkserve.formats.compression import zstd
from tests.support.stream_client import move, open_stream

VIEW = "/v1/lod/0/0/0"
DECODERS = {"gzip": gzip.decompress, "zstd": zstd.decompress}


@pytest.mark.parametrize("coding", DECODERS)
@pytest.mark.parametrize("suffix", [".quads", ".glb?radius=6", ".glb?compact=true", ".json?radius=1", ""])
def test_a_compressed_answer_is_the_plain_one_in_fewer_bytes(shared_server, coding, suffix):
    plain = shared_server.get(VIEW + suffix)
    with shared_server.http.stream("GET", VIEW + suffix, headers={"Accept-Encoding": coding}) as answer:
        content = b"".join(answer.iter_raw())
    assert (answer.headers["content-encoding"], answer.headers["etag"]) == (
        coding,
        f"W/{plain.headers['etag']}",
    )
    assert "Accept-Encoding" in plain.headers["vary"]
    assert DECODERS[coding](content) == plain.content
    assert len(content) < 0.8 * len(plain.content)


@pytest.mark.parametrize(
    ("accepted", "chosen"),
    [
        ("gzip, deflate, br, zstd", "zstd"),
        ("ZSTD", "zstd"),
        ("zstd;q=0.5, gzip", "gzip"),
        ("zstd ; q=0, gzip;q=0.1", "gzip"),
        ("zstd;q=0.000, gzip;q=0", None),
        ("br, x-zstd, notgzip", None),
        (";q=, ,", None),
    ],
)
def test_the_coding_is_the_one_that_the_client_prefers(shared_server, accepted, chosen):
    answer = shared_server.http.head("/v1/meshes/1/0/0/0.quads", headers={"Accept-Encoding": accepted})
    assert (answer.status_code, answer.headers.get("content-encoding")) == (200, chosen)


def first_update(server, **options):
    """As a GLB, which is long enough to come in fragments."""
    with open_stream(server, {"format": "glb", "radius": 3, "greedy": False}, **options) as socket:
        socket.send(move((8, 8, 8)))
        return socket.response.headers.get("sec-websocket-extensions"), socket.recv(), socket.recv()


@pytest.mark.parametrize("window_bits", [None, 9])
def test_a_stream_is_deflated_for_a_client_that_offers_it(shared_server, window_bits):
    offer = ClientPerMessageDeflateFactory(server_max_window_bits=window_bits)
    agreed, *messages = first_update(shared_server, extensions=[offer])
    assert agreed.startswith("permessage-deflate")
    assert first_update(shared_server, compression=None) == (None, *messages)


def test_messages_that_inflate_out_of_all_proportion_close_the_stream(shared_server):
    padded = move((8, 8, 8)) + " " * 1_000_000
    assert len(zlib.compress(padded.encode())) < 2000
    with open_stream(shared_server, {"format": "urls", "radius": 0}) as socket:
        socket.send(padded)
        assert "update" in socket.recv(60)
        with pytest.raises(ConnectionClosedError, match="1009"):
            for _ in range(3):
                socket.send(padded)
            while True:
                socket.recv(60)
