"""Durable edits over HTTP, beside bare SQLite commits on the same disk."""

import json
import sqlite3
import statistics
import subprocess
import tempfile
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

from benchmarks.timing import new_server, seconds
from chunkserve_storage.files.database import SETTINGS
from tests.support.editing import bearer, edit, fill, post_edits, set_cell

BARE_COMMITS = 1500

# Each request writes a random cell near sea level, with a content that it is all but sure to lack.
# It prints the successes a second.
WRK_SCRIPT = """
wrk.headers["Authorization"] = "{authorization}"
local cell = '{{"type":%d,"rotation":%d,"side_a":3,"side_b":3}}'
local body = '{{"ops":[{{"op":"set","at":[%d,%d,%d],"cell":' .. cell .. '}}]}}'
local random = math.random
request = function()
  return wrk.format("POST", nil, nil,
    body:format(random({width}), random(32) - 1, random({width}), random(2, 255), random(24) - 1))
end
done = function(run)
  print((run.requests - run.errors.status) * 1e6 / run.duration)
end
"""


def run(report):
    with new_server() as server:
        report.figure("one single-cell edit at a time, median", 1000 * lone_edit_seconds(server), "ms")
        before = bare_commits_per_second()
        town, world = edits_per_second(server, 255), edits_per_second(server, 4095)
        bare = (before + bare_commits_per_second()) / 2
        report.figure("bare one-row SQLite commits", bare, "/s")
        for name, rate in (("in 512 chunks", town), ("all over the world", world)):
            report.figure(f"single-cell edits from 32 clients, {name}", rate, "/s")
            report.target(f"single-cell edits {name}, against bare commits", rate / bare, at_least=0.5)

        everything = fill((0, -2048, 0), (4095, 2047, 4095), "air")
        refusals = [seconds(lambda: post_edits(server, everything)) for _ in range(20)]
        report.target("a world-sized fill is refused, slowest of 20", 1000 * max(refusals), "ms", at_most=50)
        largest = [fill((0, 64 * n, 0), (255, 64 * n + 63, 255), "brick") for n in range(5)]
        fills = [seconds(lambda op=op: edit(server, op)) for op in largest]
        report.figure(
            "the largest fill (4M cells, 1,024 chunks), median", 1000 * statistics.median(fills), "ms"
        )
        report.target("SIGTERM straight after five such fills", seconds(server.stop), "s", at_most=10)


def lone_edit_seconds(server):
    headers = bearer(server)

    def send(x):
        connection.request(
            "POST", "/v1/edits", json.dumps({"ops": [set_cell((x, 300, 0), "brick")]}).encode(), headers
        )
        assert json.load(connection.getresponse())["changed"] == 1

    with closing(HTTPConnection("127.0.0.1", server.port)) as connection:
        return statistics.median(seconds(lambda x=x: send(x)) for x in range(200))


def edits_per_second(server, width_cells, duration_seconds=5, template=WRK_SCRIPT):
    script = Path(server.location).with_name("edits.lua")
    script.write_text(template.format(authorization=bearer(server)["Authorization"], width=width_cells))
    command = ["wrk", "-t1", "-c32", f"-d{duration_seconds}s", "-s", script, f"{server.url}/v1/edits"]
    return float(subprocess.check_output(command, text=True).split()[-1])


def bare_commits_per_second():
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(sqlite3.connect(Path(folder) / "bare.sqlite", isolation_level=None)) as database,
    ):
        database.executescript(f"{SETTINGS} CREATE TABLE rows (value INTEGER);")
        inserts = (database.execute("INSERT INTO rows VALUES (?)", (n,)) for n in range(BARE_COMMITS))
        return BARE_COMMITS / seconds(lambda: list(inserts))
