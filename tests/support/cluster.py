"""Servers that share one database."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import jwt
from prometheus_client.parser import text_string_to_metric_families

from tests.support.editing import new_client, number_in, numbered, set_cell
from tests.support.server import Server

SECRET = "a secret that the servers of a test share"
TOKEN = jwt.encode({"role": "admin"}, SECRET, "HS256")
ADMIN = {"Authorization": f"Bearer {TOKEN}"}
# A server that is never told of others' commits: it holds no read lease.
DEAF = (
    sys.executable,
    "-c",
    "from chunkserve_storage.postgres.watch import CommitListener; CommitListener.run = lambda _: None\n"
    "from chunkserve.cli.main import main; main()",
)


def member(location, *flags, **options):
    return Server(location, "--generator", "classic", *flags, env={"CHUNKSERVE_SECRET": SECRET}, **options)


def post(http, *ops, headers=None):
    return http.post("/v1/edits", json={"ops": ops}, headers=ADMIN | (headers or {}))


def commit(http, *ops):
    """The revision of a batch, which must succeed."""
    response = post(http, *ops)
    assert response.status_code == 200, response.text
    return response.json()["revision"]


def seen(revision):
    return {"World-Revision": str(revision)}


def stale_reads(writer, reader, count):
    """Of `count` reads that each follow an acknowledged edit, while four clients keep `reader` building."""
    done = threading.Event()

    def load(lane):
        with new_client(reader) as http:
            for step in range(100 * count):
                if done.is_set():
                    break
                http.get(f"/v1/meshes/0/{step % 256}/0/{64 * lane + step // 256}.json").raise_for_status()

    def is_stale(number):
        commit(writer.http, set_cell((1300, 500, 0), numbered(number)))
        return number_in(reader.get("/v1/cells/1300/500/0").json()) != number

    with ThreadPoolExecutor(4) as pool:
        loads = pool.map(load, range(4))
        try:
            stale = sum(map(is_stale, range(1, count + 1)))
        finally:
            done.set()
        list(loads)
    return stale


def metric(server, name, **labels):
    """The sum of the samples that have these labels, from a new connection, so from any worker."""
    text = server.http.get("/metrics", headers={"Connection": "close"}).raise_for_status().text
    return sum(
        sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
        if sample.name == f"chunkserve_{name}" and labels.items() <= sample.labels.items()
    )
