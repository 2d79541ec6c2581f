"""A crowd that walks over different ground on one worker, a tenth of it editing."""

import asyncio
import math
import queue
import random
import struct
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import numpy as np
import orjson
import uvloop

from benchmarks.suites.stream import on_ground
from benchmarks.timing import cpu_seconds, new_server
from tests.support.editing import bearer, set_cell
from tests.support.raw_streams import raw_frame, raw_request
from tests.support.stream_client import move

# Players, and over how many laps of the world along each axis. Each lap has a lattice of regions of its own,
# so with three of them neighbours share no mesh.
CROWDS = ((400, 1), (500, 1), (250, 3), (350, 3))
WALK_CELLS_PER_SECOND = 10
WALK_SECONDS = 12
MOVES_PER_SECOND = 10
CROSSING_SECONDS = 16 / WALK_CELLS_PER_SECOND
_EDIT_CONNECTIONS = 8
_FINAL, _DEFLATED, _TEXT, _PING, _PONG = 128, 64, 1, 9, 10


def run(report):
    for players, laps in CROWDS:
        with new_server() as server:
            crowd(report, server, players, laps)


def deflated_move(position):
    deflater = zlib.compressobj(wbits=-15)
    blocks = deflater.compress(move(position).encode()) + deflater.flush(zlib.Z_SYNC_FLUSH)
    return raw_frame(blocks[:-4], _DEFLATED | _TEXT)


def gains_level_0(before, after):
    """Level 0 fills the regions of 3³ chunks that are within one chunk of the player's."""
    return any(
        new // 3 < old // 3 or (new + 2) // 3 > (old + 2) // 3 for old, new in zip(before, after, strict=True)
    )


class Walker(asyncio.Protocol):
    """Its lag runs from a move that re-centres its view until the view's last mesh has come.

    To the server it is a browser, with compression both ways. As it shares the server's cores, it packs
    its moves beforehand and does not unpack the meshes.
    """

    def __init__(self, start, edits):
        """`edits` is a queue for the cells that it sets, one a second, or None."""
        self.start, self.lags, self._edits = start, [], edits
        # When the level-0 ground of its first view had come, and the lags of that ground alone.
        self.grounded_at, self.near_lags = None, []
        self._received, self._is_upgraded = bytearray(), False
        self._chunk = [at >> 4 for at in start]
        self._awaited, self._awaited_near = [], []
        self._has_view = asyncio.Event()
        heading, (x, y, z) = random.uniform(0, math.tau), start
        ways = np.arange(WALK_SECONDS * MOVES_PER_SECOND) * WALK_CELLS_PER_SECOND / MOVES_PER_SECOND
        self._path = [(x + way * math.cos(heading), y, z + way * math.sin(heading)) for way in ways.tolist()]
        self._moves = list(map(deflated_move, self._path))

    async def join(self, port):
        self.transport, _ = await asyncio.get_running_loop().create_connection(
            lambda: self, "127.0.0.1", port
        )
        self.transport.write(raw_request(headers=["Sec-WebSocket-Extensions: permessage-deflate"]))
        await asyncio.wait_for(self._has_view.wait(), 90)

    async def walk(self):
        # Not all in step, as they would be from the middle of their chunks.
        began = time.monotonic() + random.uniform(0, CROSSING_SECONDS)
        for tick, (position, frame) in enumerate(zip(self._path, self._moves, strict=True)):
            due = began + tick / MOVES_PER_SECOND
            await asyncio.sleep(due - time.monotonic())
            x, _, z = position
            if max(abs(x - 16 * self._chunk[0] - 8), abs(z - 16 * self._chunk[2] - 8)) >= 12:
                before, self._chunk = self._chunk, [math.floor(at / 16) for at in position]
                self._awaited.append((self._chunk, due))
                self._awaited_near.append((self._chunk, due if gains_level_0(before, self._chunk) else None))
            self.transport.write(frame)
            if self._edits and tick % MOVES_PER_SECOND == 0:
                self._edits.put(tuple(map(math.floor, position)))
        while self._awaited:
            assert not self.transport.is_closing()
            await asyncio.sleep(0.05)

    def data_received(self, data):
        received = self._received
        received += data
        if not self._is_upgraded:
            assert data.startswith(b"HTTP/1.1 101") and b"permessage-deflate" in data, data
            self._is_upgraded = True
            received.clear()
            self.transport.write(deflated_move(self.start))
        while len(received) >= 2:
            head, length, start = received[0], received[1], 2
            if length >= 126:
                number = struct.Struct(">H" if length == 126 else ">Q")
                if len(received) < (start := 2 + number.size):
                    return
                (length,) = number.unpack_from(received, 2)
            if len(received) < start + length:
                return
            self._take_frame(head, received[start : start + length])
            del received[: start + length]

    def _take_frame(self, head, payload):
        if head & 15 == _PING:
            self.transport.write(raw_frame(payload, _PONG))
        elif head & 15 == _TEXT:
            text = (
                zlib.decompressobj(-15).decompress(payload + b"\0\0\xff\xff") if head & _DEFLATED else payload
            )
            self._update = orjson.loads(text)
        elif head & _FINAL:
            self._take_update()

    def _take_update(self):
        update, now = self._update, time.monotonic()
        if not self._has_view.is_set() and any(entry["level"] == 0 for entry in update["put"]):
            self.grounded_at = now
        # The first update of a new centre has all of its level 0, and stands for any that were skipped.
        if update["player"] in (chunks := [chunk for chunk, _ in self._awaited_near]):
            count = chunks.index(update["player"]) + 1
            self.near_lags += [now - due for _, due in self._awaited_near[:count] if due]
            del self._awaited_near[:count]
        if not update["pending"]:
            self._has_view.set()
            # A view that was skipped counts as late until a later one is whole. An edit's update ends none.
            chunks = [awaited for awaited, _ in self._awaited]
            count = chunks.index(self._update["player"]) + 1 if self._update["player"] in chunks else 0
            self.lags += [time.monotonic() - due for _, due in self._awaited[:count]]
            del self._awaited[:count]


def post_edits(server, cells, headers):
    """Until it takes a None. Returns how long each took."""
    seconds = []
    with closing(HTTPConnection("127.0.0.1", server.port)) as connection:
        for cell in iter(cells.get, None):
            began, body = time.monotonic(), orjson.dumps({"ops": [set_cell(cell, "brick")]})
            connection.request("POST", "/v1/edits", body, headers | {"Content-Type": "application/json"})
            response = connection.getresponse()
            answer = response.read()
            assert response.status == 200, answer
            seconds.append(time.monotonic() - began)
    return seconds


def crowd(report, server, players, laps):
    chunks = [
        (11 * (n % 23) + 256 * (n % laps), 0, 11 * (n // 23) + 256 * (n // 23 % laps)) for n in range(players)
    ]
    starts, cells = [on_ground(server, chunk) for chunk in chunks], queue.SimpleQueue()
    name = f"{players} walkers" + (" who share no mesh" if laps > 1 else "")
    editors = set(random.sample(starts, players // 10))

    async def simulate():
        walkers = [Walker(start, cells if start in editors else None) for start in starts]
        began = time.monotonic()
        await asyncio.gather(*(walker.join(server.port) for walker in walkers))
        report.figure(f"{name} join at once, until whole", time.monotonic() - began, "s")
        grounded = max(walker.grounded_at for walker in walkers) - began
        report.target("  until each has its level-0 ground", grounded, "s", at_most=2)
        used = cpu_seconds(server)
        await asyncio.gather(*(walker.walk() for walker in walkers))
        cost = (cpu_seconds(server) - used) / (players * WALK_SECONDS)
        report.figure("  the server's CPU for a second of one's walk", 1e3 * cost, "ms")
        for walker in walkers:
            walker.transport.close()
        near_lags = [lag for walker in walkers for lag in walker.near_lags]
        report.figure("  lag of level 0 alone, p99", 1e3 * np.percentile(near_lags, 99), "ms")
        return [lag for walker in walkers for lag in walker.lags]

    with ThreadPoolExecutor(_EDIT_CONNECTIONS) as pool:
        posting = [pool.submit(post_edits, server, cells, bearer(server)) for _ in range(_EDIT_CONNECTIONS)]
        try:
            p50, p99 = 1e3 * np.percentile(uvloop.run(simulate()), [50, 99])
        finally:
            for _ in posting:
                cells.put(None)
    edit_seconds = [seconds for posted in posting for seconds in posted.result()]
    report.figure(f"  {len(edit_seconds)} edits meanwhile, p99", 1e3 * np.percentile(edit_seconds, 99), "ms")
    report.figure("  the server's memory after the walk", server.resident_mib(), "MiB")
    report.figure("  lag, p50", p50, "ms")
    report.target(f"  lag of {name}, p99", p99, "ms", at_most=100 * CROSSING_SECONDS)
