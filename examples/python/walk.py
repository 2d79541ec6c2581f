"""Walks east from the spawn point and reports the terrain that arrives. With a token, it first builds a lamp.

pip install httpx websockets
python walk.py http://127.0.0.1:8000 [TOKEN]
"""

import json
import sys

import httpx
from websockets.sync.client import connect

STEPS = 5
STEP_CELLS = 24  # far enough that each step moves the view


def catch_up(stream, regions):
    """Applies updates until the view is whole, and returns the bytes of mesh that they carried."""
    received = 0
    while True:
        update = json.loads(stream.recv())
        if update["type"] == "error":
            sys.exit(update["detail"])
        received += len(stream.recv())  # one .quads file with the regions in `put`
        for region_id in update["remove"]:
            del regions[region_id]
        regions.update((region["id"], region) for region in update["put"])
        if update["pending"] == 0:
            return received


def main(server="http://127.0.0.1:8000", token=None):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    http = httpx.Client(base_url=server, headers=headers, timeout=90)  # a first start compiles for a while
    x, y, z = http.get("/v1/world").raise_for_status().json()["spawn"]["cell"]
    if token:
        edit = http.post("/v1/edits", json={"ops": [{"op": "set", "at": [x, y, z], "cell": "lamp"}]})
        print(f"lamp at {x}, {y}, {z}: {edit.text}")

    regions = {}
    with connect(server.replace("http", "ws", 1) + "/v1/stream?radius=8", max_size=None) as stream:
        for step in range(STEPS):
            move = {"type": "move", "position": [x + step * STEP_CELLS, y, z]}
            if step == 0 and token:
                move["token"] = token
            stream.send(json.dumps(move))
            received = catch_up(stream, regions)
            triangles = sum(region["triangles"] for region in regions.values())
            print(f"{move['position']}: {len(regions)} regions, {triangles} triangles, {received} new bytes")


if __name__ == "__main__":
    main(*sys.argv[1:])
