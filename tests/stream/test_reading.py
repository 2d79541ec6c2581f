"""A client's messages mean the same however their bytes arrive, alone or in a crowd."""

import asyncio
import json
import random
import socket
import time
from contextlib import closing

import pytest
from websockets.client import ClientProtocol
from websockets.extensions.permessage_deflate import ClientPerMessageDeflateFactory
from websockets.frames import Frame, Opcode
from websockets.protocol import State
from websockets.uri import parse_uri

from chunkserve.http.protocols.rounds import Rounds
from tests.support.stream_client import PATIENCE_SECONDS, move, stream_url


class Wire:
    """A stream whose bytes the test sends as it likes."""

    def __init__(self, server, compresses):
        self.protocol = ClientProtocol(
            parse_uri(stream_url(server, {"format": "urls", "radius": 0})),
            extensions=[ClientPerMessageDeflateFactory()] if compresses else None,
        )
        self.socket = socket.create_connection(("127.0.0.1", server.port), PATIENCE_SECONDS)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.close, self.pongs = self.socket.close, []
        self.protocol.send_request(self.protocol.connect())
        self.socket.sendall(self.written())
        while self.protocol.state is State.CONNECTING:
            self.read()

    def written(self):
        return b"".join(self.protocol.data_to_send())

    def read(self):
        data = self.socket.recv(1 << 16)
        assert data, self.protocol.close_rcvd
        self.protocol.receive_data(data)
        frames = [event for event in self.protocol.events_received() if isinstance(event, Frame)]
        self.pongs += [bytes(frame.data) for frame in frames if frame.opcode is Opcode.PONG]
        return [json.loads(bytes(frame.data)) for frame in frames if frame.opcode is Opcode.TEXT]

    def write_sync(self, number):
        self.protocol.send_text(json.dumps({"type": "sync", "id": number, "revision": 0}).encode())

    def player_at_sync(self, number):
        while True:
            for update in self.read():
                if update.get("synced") == number:
                    return update["player"]


def write_moves(wire, chance):
    """Writes moves that are short, long or in fragments, and pings. Returns the last chunk and the pings."""
    protocol, pings = wire.protocol, []
    for _ in range(chance.randint(1, 4)):
        chunk = [2 * chance.randint(-50, 50), 100, 2 * chance.randint(-50, 50)]
        text = (move([16 * at + 8 for at in chunk]) + " " * chance.choice([0, 0, 0, 300, 3000])).encode()
        if is_whole := chance.random() < 0.7:
            protocol.send_text(text)
        else:
            protocol.send_text(text[:9], fin=False)
        if chance.random() < 0.2:
            pings.append(chance.randbytes(4))
            protocol.send_ping(pings[-1])
        if not is_whole:
            protocol.send_continuation(text[9:], fin=True)
    return chunk, pings


@pytest.mark.parametrize("compresses", [False, True])
def test_the_last_move_counts_however_the_bytes_are_cut(shared_server, compresses):
    chance = random.Random(3)
    with closing(Wire(shared_server, compresses)) as wire:
        for number in range(150):
            chunk, pings = write_moves(wire, chance)
            wire.write_sync(number)
            data, wire.pongs = wire.written(), []
            cuts = sorted(chance.sample(range(1, len(data)), chance.choice([0, 0, 1, 3])))
            for start, past in zip([0, *cuts], [*cuts, len(data)], strict=True):
                wire.socket.sendall(data[start:past])
                time.sleep(0.002)
            assert wire.player_at_sync(number) == chunk
            assert wire.pongs == pings


def test_a_frame_that_a_client_may_not_send_is_refused_between_moves(shared_server):
    with closing(Wire(shared_server, compresses=False)) as wire:
        wire.protocol.send_text(move((8, 1608, 8)).encode())
        for number in range(2):
            wire.write_sync(number)
            wire.socket.sendall(wire.written())
            assert wire.player_at_sync(number) == [0, 100, 0]
        wire.socket.sendall(Frame(Opcode.TEXT, move((99, 1608, 8)).encode()).serialize(mask=False))
        assert wire.read() == []
        assert wire.protocol.close_rcvd.code == 1002


def test_a_crowd_waits_for_its_round_in_order_and_a_fault_costs_nobody_else():
    async def run():
        rounds, read, faults = Rounds(), [], []
        asyncio.get_running_loop().set_exception_handler(lambda _, context: faults.append(context))
        for number in range(100):
            rounds.take_turn(lambda number=number: read.append(number))
        assert read == list(range(100))
        while len(read) > 0:  # until the first round ends, and reads start to wait
            await asyncio.sleep(0)
            read.clear()
            rounds.take_turn(lambda: read.append("first"))
        rounds.take_turn(lambda: 1 / 0)
        rounds.take_turn(lambda: read.append("last"))
        await asyncio.sleep(0.05)
        assert (read, len(faults)) == (["first", "last"], 1)
        rounds.take_turn(lambda: read.append("alone"))
        assert read[-1] == "alone"

    asyncio.run(run())
