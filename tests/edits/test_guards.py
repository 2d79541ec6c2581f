"""What bounds the memory that waiting requests hold."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing

import pytest
from starlette.requests import Request

from chunkserve.errors import Problem
from chunkserve.http import bodies
from chunkserve.http.edit_requests import MAX_WAITING_BYTES
from chunkserve.world.edits.batch import MAX_BATCH_BYTES
from chunkserve_storage.opening import open_store
from chunkserve_storage.store import Commit
from tests.support.editing import bearer, edit, read_cell, set_cell


def test_body_that_never_arrives_is_given_up(monkeypatch):
    monkeypatch.setattr(bodies, "STALL_SECONDS", 0.01)
    request = Request({"type": "http", "headers": []}, receive=lambda: asyncio.sleep(60))
    with pytest.raises(Problem) as refusal:
        asyncio.run(bodies.read_body(request, 10))
    assert refusal.value.status == 408


def test_while_another_process_holds_the_lock_reads_go_on_and_excess_edits_are_refused(server):
    fitting = MAX_WAITING_BYTES // MAX_BATCH_BYTES
    body = json.dumps({"ops": [set_cell((900, 100, 0), "stone")]}).ljust(MAX_BATCH_BYTES)
    sending = []

    def while_locked():
        for _ in range(fitting + 1):
            sending.append(pool.submit(server.http.post, "/v1/edits", content=body, headers=bearer(server)))
        refusal = next(as_completed(sending)).result()
        assert (refusal.status_code, refusal.headers["Retry-After"]) == (503, "1")
        assert read_cell(server, (900, 100, 0))["side_a"] == 0
        return Commit()

    with ThreadPoolExecutor(fitting + 1) as pool, closing(open_store(server.location)) as store:
        store.commit(while_locked)
    assert [future.result().status_code for future in sending].count(200) == fitting
    assert edit(server, set_cell((900, 100, 0), "air", expect="stone"))["changed"] == 1
