"""Editing a real server as a game would."""

from pathlib import Path

import httpx
import jwt


def set_cell(at, cell, **more):
    return {"op": "set", "at": list(at), "cell": cell, **more}


def fill(low, high, cell):
    return {"op": "fill", "min": list(low), "max": list(high), "cell": cell}


def bearer(server, claims=None):
    """Headers with a token for a server on a folder; an admin's unless `claims` say otherwise."""
    secret = (Path(server.location) / "secret").read_text().strip()
    return {"Authorization": f"Bearer {jwt.encode(claims or {'role': 'admin'}, secret, 'HS256')}"}


def new_client(server):
    """With connections of its own, which outlive the server's."""
    return httpx.Client(base_url=server.url, timeout=120, trust_env=False, verify=False)


def post_edits(server, *ops, headers=None, http=None):
    return (http or server.http).post(
        "/v1/edits", json={"ops": ops}, headers=bearer(server) | (headers or {})
    )


def edit(server, *ops, **options):
    """The outcome of a batch, which must succeed."""
    response = post_edits(server, *ops, **options)
    assert response.status_code == 200, response.text
    return response.json()


def read_cell(server, at):
    return server.get("/v1/cells/{}/{}/{}".format(*at)).json()


def top_cell(server, x, z):
    """The highest solid cell of a column."""
    ray = {"kind": "ray", "origin": [x + 0.5, 300, z + 0.5], "direction": [0, -1, 0], "max_distance": 500}
    return server.http.post("/v1/queries", json={"queries": [ray]}).json()["results"][0]["cell"]


def numbered(number):
    """A cell that carries a number below 6,144 in its type and rotation."""
    return {"type": number % 256, "rotation": number // 256, "side_a": 3, "side_b": 3}


def number_in(cell):
    """0 for air."""
    return cell["type"] + 256 * cell["rotation"] if cell["side_a"] else 0
