"""The PostgreSQL store beside the file store, and several workers beside several threads."""

import statistics
from concurrent.futures import ThreadPoolExecutor

from benchmarks.timing import distant_chunks, fetch, new_server, requests_per_second, seconds
from tests.support.cluster import commit, member, stale_reads
from tests.support.editing import numbered, set_cell
from tests.support.postgres import running_postgres
from tests.support.server import Server

CACHED_PATH = "/v1/meshes/0/0/0/0.quads"
CLIENTS = 8


def run(report):
    _cached_reads(report)
    _reads_after_edits(report)
    _cold_views(report)


def _cached_reads(report):
    with (
        running_postgres() as postgres,
        Server(postgres.new_database(), "--seed", 1) as on_postgres,
        new_server("--seed", 1) as on_files,
    ):
        rounds = [
            [requests_per_second(s.url + CACHED_PATH, 1) for s in (on_files, on_postgres)] for _ in range(5)
        ]
    files_rate, postgres_rate = map(statistics.median, zip(*rounds, strict=True))
    report.figure("cached reads, file store", files_rate, "/s")
    report.figure("cached reads, PostgreSQL", postgres_rate, "/s")
    report.target("cached reads, PostgreSQL over file store", postgres_rate / files_rate, at_least=0.8)


def _reads_after_edits(report):
    def edit_ms(server):
        ops = (set_cell((0, 500, 0), numbered(number)) for number in range(200))
        return 1000 * statistics.median(seconds(lambda op=op: commit(server.http, op)) for op in ops)

    with running_postgres(fsync=True) as postgres, member(postgres.new_database()) as writer:
        report.figure("one edit on PostgreSQL, one server", edit_ms(writer), "ms")
        with member(writer.location) as reader:
            report.figure("the same, confirmed by a second server", edit_ms(writer), "ms")
            stale = stale_reads(writer, reader, 2000)
            report.target("stale reads in 2,000 on that server, under load", stale, "", at_most=0)


def _cold_views(report):
    with (
        new_server("--seed", 1, "--workers", 1, "--threads", 2) as threaded,
        new_server("--seed", 1, "--workers", 2) as forked,
    ):
        # /readyz speaks for one worker, so the first lap is a warm-up.
        rounds = [[_views_per_second(s, lap) for s in (threaded, forked)] for lap in range(3)][1:]
    threads_rate, workers_rate = map(statistics.median, zip(*rounds, strict=True))
    report.figure(f"cold views for {CLIENTS} clients, one worker with two threads", threads_rate, "/s")
    report.figure(f"cold views for {CLIENTS} clients, two workers", workers_rate, "/s")
    report.target("cold views, two workers over two threads", workers_rate / threads_rate, at_least=1)


def _views_per_second(server, lap):
    """The lattice of regions falls on other ground in each of three laps of the world."""
    paths = [f"/v1/lod/{x + 256 * lap}/{y}/{z + 256 * lap}.quads" for x, y, z in distant_chunks()]
    with ThreadPoolExecutor(CLIENTS) as pool:
        return len(paths) / seconds(lambda: list(pool.map(lambda path: fetch(server.port, path), paths)))
