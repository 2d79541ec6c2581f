"""Items move between chests while servers are killed. LONG_TESTS=1 makes it 50 kills of two workers."""

import os
import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import jwt
import pytest

import chunkserve
from tests.support.daemons import eventually
from tests.support.data_worlds import SECRET, by_position, create_world, set_data
from tests.support.editing import new_client, set_cell
from tests.support.server import Server

KILLS = int(os.environ.get("KILLS", 50 if os.environ.get("LONG_TESTS") else 1))
ADMIN = {"Authorization": f"Bearer {jwt.encode({'role': 'admin'}, SECRET, 'HS256')}"}
# Two to a chunk, so that moves are both within a record and between records.
CHESTS = [(8 * n, 200, 0) for n in range(12)]
ITEMS = list(range(60))
_MAX_MOVES = 10_000


def move_items(server, rng, acknowledged):
    """Each chest counts its moves, which shows whether one that was acknowledged has been lost."""
    with new_client(server) as http, suppress(httpx.TransportError):
        for _ in range(_MAX_MOVES):
            chests = by_position(http.get("/v1/data?min=0,200,0&max=99,200,0", headers=ADMIN).json()["cells"])
            source = rng.choice([at for at in CHESTS if chests[at]["items"]])
            target = rng.choice([at for at in CHESTS if at != source])
            item, *rest = chests[source]["items"]
            counts = {at: chests[at]["moves"] + 1 for at in (source, target)}
            ops = [
                set_data(at, {"items": items, "moves": counts[at]}, expect=chests[at])
                for at, items in ((source, rest), (target, [*chests[target]["items"], item]))
            ]
            response = http.post("/v1/edits", json={"ops": ops}, headers=ADMIN)
            assert response.status_code in (200, 409), response.text
            if response.is_success:
                acknowledged += counts.items()


@pytest.mark.slow
def test_no_item_is_lost_or_doubled(store_location):
    rng, acknowledged = random.Random(1), []
    with chunkserve.open(create_world(store_location)) as world:
        chests = ({"items": ITEMS[n :: len(CHESTS)], "moves": 0} for n in range(len(CHESTS)))
        world.edit([set_cell(at, "chest", data=data) for at, data in zip(CHESTS, chests, strict=True)])
    for _ in range(KILLS):
        wanted = len(acknowledged) + 20
        with ThreadPoolExecutor(8) as pool, Server(store_location, "--workers", min(KILLS, 2)) as server:
            clients = [
                pool.submit(move_items, server, random.Random(rng.random()), acknowledged) for _ in range(8)
            ]
            eventually(lambda wanted=wanted: len(acknowledged) >= wanted, 120)
            time.sleep(rng.uniform(0, 1.2 if KILLS > 1 else 0.1))
        assert [client.result() for client in clients] == [None] * 8
        with chunkserve.open(store_location) as world:
            chests = by_position(world.data(CHESTS[0], CHESTS[-1]))
        assert sorted(item for chest in chests.values() for item in chest["items"]) == ITEMS
        assert all(chests[at]["moves"] >= count for at, count in acknowledged)
        assert len(set(acknowledged)) == len(acknowledged)
    print(f"{KILLS} kills, {len(acknowledged) // 2} moves")
