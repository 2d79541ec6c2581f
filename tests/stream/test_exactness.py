"""After an edit the stream sends the regions whose faces changed, and no others."""

import random

from tests.support.editing import edit, fill, set_cell
from tests.support.stream_client import ModelClient, split_quads

WEDGE = {"type": 1, "rotation": 7, "side_a": 22, "side_b": 0}
TAGGED_STONE = {"type": 9, "rotation": 3, "side_a": 3, "side_b": 3}


def faces_by_region(client):
    """Without their names. At level 0 the collider goes with the region."""
    path = "/v1/lod/{}/{}/{}.quads".format(*client.last["player"])
    drawn = split_quads(client.server.get(path, **client.query).content)
    colliders = split_quads(client.server.get(path, radius=2, collision=True).content)
    return {
        name: (record[44:], name[0] == "0" and colliders.get(name, b"")[44:])
        for name, record in drawn.items()
    }


def test_exactly_the_regions_whose_faces_changed_are_sent_again(editable_server):
    chance, (x, z) = random.Random(3), (2300, 1700)
    down = {"kind": "ray", "origin": [x, 250, z], "direction": [0, -1, 0]}
    y = editable_server.http.post("/v1/queries", json={"queries": [down]}).json()["results"][0]["cell"][1]
    with ModelClient(editable_server, (x, y, z), radius=16, detail=4, ao=True) as client:
        client.settle()
        before, counts = faces_by_region(client), set()
        for number in range(40):
            reach = chance.choice([20, 20, 100, 250])
            low = [
                x + chance.randint(-reach, reach),
                y + chance.randint(-40, 8),
                z + chance.randint(-reach, reach),
            ]
            high = [at + chance.choice([0, 0, 2, 20]) for at in low]
            cell = chance.choice(["air", "stone", "stone", "glass", WEDGE, TAGGED_STONE])
            # The lamp always shows, so that there is an update to wait for.
            marker = set_cell((x, y + 60, z), "lamp" if number % 2 else "brick")
            updates = client.settle(edit(editable_server, fill(low, high, cell), marker)["revision"])
            after = faces_by_region(client)
            put = [entry["id"] for update in updates for entry in update["put"]]
            assert sorted(put) == sorted(name for name in after if after[name] != before.get(name))
            assert {name for update in updates for name in update["remove"]} == before.keys() - after.keys()
            before = after
            counts.add(len(put))
        assert min(counts) == 1 < max(counts)


def test_a_view_and_a_stream_leave_out_only_the_densest_regions_and_say_so(start_server):
    server = start_server("--generator", "classic", "--tick-rate", 0)
    wedges = {"type": 1, "rotation": 4, "side_a": 6, "side_b": 25}
    with ModelClient(server, (8, 8, 8)) as early:
        early.settle()
        edit(server, fill((100, 8, 100), (103, 12, 103), "brick"))
        revision = edit(server, fill((-64, 16, -48), (63, 79, 63), wedges))["revision"]
        listing = server.get("/v1/lod/0/0/0").json()
        omitted = {entry["id"]: entry["triangles"] for entry in listing["omitted"]}
        kept = {entry["id"]: entry["triangles"] for entry in listing["regions"]}
        assert "1/6/0/6" in kept and sum(kept.values()) < 5_000_000
        assert min(omitted.values()) > 0.9 * max(kept.values())
        for suffix in ("glb", "quads", "json"):
            view = server.http.head(f"/v1/lod/0/0/0.{suffix}")
            assert view.status_code == 200
            assert set(view.headers["Omitted-Regions"].split(", ")) >= omitted.keys()
        assert server.get(f"/v1/meshes/{min(omitted)}.quads").content

        with ModelClient(server, (8, 8, 8)) as late:
            for client in (early, late):
                told = {
                    entry["id"] for update in client.settle(revision) for entry in update.get("omitted", ())
                }
                assert told == omitted.keys()
                client.check_equals_fresh_view()
        early.settle(edit(server, fill((-64, 16, -48), (31, 79, 63), "air"))["revision"])
        assert "omitted" not in server.get("/v1/lod/0/0/0").json()
        early.check_equals_fresh_view()
