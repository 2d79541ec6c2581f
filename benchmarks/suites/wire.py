"""Bytes on the wire: compact GLBs beside gltfpack, compressed `.quads`, and patches."""

import gzip
import random
import socket
import struct
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from statistics import mean

from benchmarks.suites.stream import on_ground, updates
from benchmarks.timing import fetch, new_server, seconds
from tests.support.editing import edit, fill, set_cell, top_cell
from tests.support.programs import ROOT
from tests.support.stream_client import move, open_stream

# Default views of seed 0 that share no ground, and the bytes of each as `.quads` from version 0.1.0.
RELEASED_BYTES = {
    (0, 0, 0): 902_328,
    (51, 0, 102): 687_910,
    (102, 0, 204): 505_800,
    (153, 0, 51): 1_185_501,
    (204, 0, 153): 578_920,
}
WARM_UP = "/v1/lod/128/0/128"
ZSTD, GZIP = "Accept-Encoding: zstd\r\n", "Accept-Encoding: gzip\r\n"
SETTINGS = {
    "phone": "radius=16&detail=4&caves=4",
    "desktop": "radius=48&caves=4&ao=true&light=true",
    "CDN": "radius=32&detail=8&near=0&caves=4&ao=true",
}
WATER_SECONDS = 8
PATCHED = {"ao": "true", "patches": "true"}


def run(report):
    cold_views(report)
    with new_server("--seed", 0) as server:
        quads(report, server)
        beside_gltfpack(report, server)
        settings(report, server)
        dug_cells(report, server)
        poured_water(report, server)


def paths(suffix):
    return ["/v1/lod/{}/{}/{}".format(*chunk) + suffix for chunk in RELEASED_BYTES]


def cold_views(report):
    totals = {}
    for name, suffix, headers in [
        (".quads", ".quads", ""),
        ("compact", ".glb?compact=true", ""),
        (".quads, zstd", ".quads", ZSTD),
        ("compact, zstd", ".glb?compact=true", ZSTD),
    ]:
        with new_server("--seed", 0) as server:
            fetch(server.port, WARM_UP + suffix, headers)
            times, sizes = zip(*(fetch(server.port, path, headers) for path in paths(suffix)), strict=True)
        totals[name] = sum(times)
        report.figure(f"cold default view, {name} ({mean(sizes) / 1e6:.2f} MB)", 1e3 * mean(times), "ms")
    report.target("compact over .quads", totals["compact"] / totals[".quads"], at_most=1.5)
    report.target("the same, both in zstd", totals["compact, zstd"] / totals[".quads, zstd"], at_most=1.5)


def quads(report, server):
    released = sum(RELEASED_BYTES.values())
    for name, headers in (("zstd", ZSTD), ("gzip", GZIP)):
        size = sum(fetch(server.port, path, headers)[1] for path in paths(".quads"))
        report.target(f".quads in {name}, over those of 0.1.0", size / released, at_most=0.6)
    size = sum(stream_bytes(server, [16 * at + 8 for at in chunk]) for chunk in RELEASED_BYTES)
    report.target("the same on a deflated stream, with its text", size / released, at_most=0.6)


def stream_bytes(server, position):
    with open_stream(server) as stream:
        stream.send(move(position))
        list(updates(stream))
        # Linux's count of the bytes that the socket has received.
        return struct.unpack_from(
            "Q", stream.socket.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 136), 128
        )[0]


def beside_gltfpack(report, server):
    """The server starts from its cached faces, and gltfpack from the plain file."""
    program = ROOT / "node_modules/.bin/gltfpack"
    if not program.exists():
        report.skip("gltfpack is not installed; run npm install")
        return
    our_seconds = their_seconds = our_bytes = their_bytes = 0
    starting = seconds(lambda: subprocess.run([program, "-v"], capture_output=True))
    with tempfile.TemporaryDirectory() as folder:
        plain, packed = Path(folder, "plain.glb"), Path(folder, "packed.glb")
        for path in paths(".glb"):
            plain.write_bytes(server.get(path).content)
            command = [program, "-kn", "-cc", "-i", plain, "-o", packed]
            their_seconds += seconds(lambda command=command: subprocess.run(command, check=True)) - starting
            our_seconds += fetch(server.port, f"{path}?compact=true")[0]
            their_bytes += len(gzip.compress(packed.read_bytes(), 6))
            our_bytes += len(gzip.compress(server.get(path, compact=True).content, 6))
    count = len(RELEASED_BYTES)
    report.figure(
        f"gltfpack -kn -cc ({their_bytes / count / 1e6:.2f} MB gzipped)", 1e3 * their_seconds / count, "ms"
    )
    report.figure(f"compact=true ({our_bytes / count / 1e6:.2f} MB gzipped)", 1e3 * our_seconds / count, "ms")
    report.target("gltfpack's bytes over compact's", their_bytes / our_bytes, at_least=1.5)
    report.target("gltfpack's time over compact's", their_seconds / our_seconds, at_least=20)


def settings(report, server):
    """Those that docs/meshes.md gives."""
    for name, query in SETTINGS.items():
        listings = [server.get(path).json()["regions"] for path in paths(f"?{query}")]
        triangles = mean(sum(region["triangles"] for region in regions) for regions in listings)
        sizes = [
            mean(fetch(server.port, path, ZSTD)[1] for path in paths(suffix + query)) / 1e6
            for suffix in (".quads?", ".glb?compact=true&", ".glb?")
        ]
        title = "{}, in zstd: .quads {:.2f}, compact {:.2f}, plain {:.2f} MB".format(name, *sizes)
        report.figure(f"{title}; {mean(map(len, listings)):.0f} regions", triangles, "triangles")


def dug_cells(report, server):
    """Before compression. Near the player regions are small, so more of them border on a cell."""
    x, y, z = on_ground(server, (60, 0, 60))
    with open_stream(server, PATCHED | {"radius": 60}) as stream:
        stream.send(move((x, y, z)))
        list(updates(stream))
        for level, (nearest, farthest) in enumerate([(0, 20), (40, 240), (400, 700), (820, 950)]):
            sizes = []
            for _ in range(40):
                dx, dz = (random.randint(nearest, farthest) * random.choice((-1, 1)) for _ in range(2))
                edit(server, set_cell(top_cell(server, x + dx, z + dz), "air"))
                sizes.append(sum(size for _, size in updates(stream)))
            report.target(f"one dug cell, seen at level {level}, mean", mean(sizes), "bytes", at_most=800)


def poured_water(report, server):
    """Onto a mountain, down which it runs for the whole time, before compression."""
    x, y, z = max(
        (top_cell(server, 97 * i, 97 * k) for i in range(12) for k in range(12)), key=lambda at: at[1]
    )
    with open_stream(server, PATCHED) as near, open_stream(server, PATCHED) as far:
        for stream, away in ((near, 0), (far, 150)):
            stream.send(move((x + away, y, z)))
            list(updates(stream))
        edit(server, fill((x, y + 3, z), (x, y + 9, z), "water"))
        end, sizes = time.perf_counter() + WATER_SECONDS, {near: [], far: []}
        while time.perf_counter() < end:
            for stream, messages in sizes.items():
                with suppress(TimeoutError):
                    messages.append(len(stream.recv(0.01)))
    for name, stream in (("beside it", near), ("150 cells away", far)):
        title = f"seven cells of water, to a watcher {name} ({len(sizes[stream]) // 2} updates)"
        report.target(title, sum(sizes[stream]) / 1e3, "kB", at_most=60)
