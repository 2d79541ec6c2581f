"""Several processes on one folder."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path

import httpx
import pytest

from chunkserve_storage.opening import open_store
from tests.support.daemons import eventually
from tests.support.editing import edit, fill, new_client, number_in, numbered, post_edits, read_cell, set_cell
from tests.support.server import Server


def worker_ids(server):
    """The server's children that have the world open."""
    found = []
    for child in Path(f"/proc/{server.process.pid}/task/{server.process.pid}/children").read_text().split():
        with suppress(FileNotFoundError):
            if any(link.readlink().name == "journal.sqlite" for link in Path(f"/proc/{child}/fd").iterdir()):
                found.append(int(child))
    return found


@pytest.fixture
def three_workers(start_server):
    """A server, and a client connected to each of its workers."""
    server = start_server("--workers", 3, "--generator", "classic", "--tick-rate", 0)
    eventually(lambda: len(worker_ids(server)) == 3, 120)
    workers = worker_ids(server)

    def is_ready(worker, client):
        """With the others paused, only this worker can take the connection."""
        try:
            for other in set(workers) - {worker}:
                os.kill(other, signal.SIGSTOP)
            with suppress(httpx.TransportError):
                return client.get("/readyz", timeout=0.5).is_success
        finally:
            for other in workers:
                os.kill(other, signal.SIGCONT)

    with ExitStack() as stack:
        # Twice, as a connection of the first round may time out while later workers get ready.
        for _ in range(2):
            clients = [stack.enter_context(new_client(server)) for _ in workers]
            for worker, client in zip(workers, clients, strict=True):
                eventually(partial(is_ready, worker, client), 120)
        yield server, clients


def at_once(*actions):
    barrier = threading.Barrier(len(actions))
    with ThreadPoolExecutor(len(actions)) as pool:
        return list(pool.map(lambda action: (barrier.wait(), action())[1], actions))


@pytest.mark.slow
def test_of_three_workers_racing_on_a_cell_one_wins_and_all_show_it(three_workers):
    server, clients = three_workers
    at, held, winners = (-1, 40, 16), "air", set()
    paths = ("/v1/chunks/-1/2/1.bytes", "/v1/meshes/0/-1/2/1.json", "/v1/lod/0/2/0.quads?radius=2")
    etags = set()
    for turn in range(30):
        cells = [numbered(1 + 3 * turn + n) | {"side_a": 1 + turn, "side_b": 1 + turn} for n in range(3)]
        responses = at_once(
            *(
                partial(post_edits, server, set_cell(at, cell, expect=held), http=client)
                for cell, client in zip(cells, clients, strict=True)
            )
        )
        statuses = [response.status_code for response in responses]
        assert sorted(statuses) == [200, 409, 409]
        winners.add(statuses.index(200))
        held = cells[statuses.index(200)]
        assert [response.json().get("found", held) for response in responses] == [held] * 3
        assert [client.get("/v1/cells/-1/40/16").json() for client in clients] == [held] * 3
        path = paths[turn % 3]
        [(etag, _)] = {(answer.headers["ETag"], answer.content) for answer in (c.get(path) for c in clients)}
        assert etag not in etags
        etags.add(etag)
        assert set(clients[turn % 3].get(paths[1]).json()["materials"]) == {1 + turn}
    assert len(winners) > 1


@pytest.mark.slow
def test_first_read_that_races_an_edit_on_another_server_never_undoes_it(start_server, tmp_path):
    writer, reader = start_server("--generator", "classic"), start_server()
    places = [(16 * n, 0, 0) for n in range(1, 61)]
    for n, at in enumerate(places, 1):
        at_once(
            partial(edit, writer, set_cell(at, numbered(n))),
            partial(reader.get, f"/v1/chunks/{n}/0/0.bytes"),
            partial(writer.get, f"/v1/chunks/{n}/0/0.lz4"),
        )
        assert read_cell(reader, at) == read_cell(writer, at) == numbered(n)
    assert (writer.stop(), reader.stop()) == (0, 0)
    assert list(tmp_path.glob("world/generated/*/*.lz4"))
    restarted = start_server()
    for n in range(1, 61):
        assert list(restarted.get(f"/v1/chunks/{n}/0/0.bytes").content[:4]) == list(numbered(n).values())


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.slow
def test_sigterm_under_load_leaves_every_acknowledged_edit_in_the_files(tmp_path, workers):
    acknowledged = [0] * 4

    def write_until_stopped(layer):
        with (
            new_client(server) as client,
            suppress(httpx.TransportError),
        ):
            for number in range(1, 6000):
                op = fill((0, 160 + 16 * layer, 0), (1599, 160 + 16 * layer, 0), numbered(number))
                if not post_edits(server, op, http=client).is_success:
                    return
                acknowledged[layer] = number

    with (
        ThreadPoolExecutor(4) as pool,
        Server(tmp_path, "--workers", workers, "--generator", "classic") as server,
    ):
        writers = [pool.submit(write_until_stopped, layer) for layer in range(4)]
        eventually(lambda: min(acknowledged) >= 3, 120)
        assert server.stop() == 0
    assert [writer.result() for writer in writers] == [None] * 4
    assert "Traceback" not in server.log
    (tmp_path / "journal.sqlite").unlink()
    with closing(open_store(str(tmp_path))) as store:
        for layer, number in enumerate(acknowledged):
            [first_cell] = {store.get(x << 16 | (10 + layer) << 8)[:4] for x in range(100)}
            assert number_in(dict(zip(numbered(0), first_cell, strict=True))) in (number, number + 1)
