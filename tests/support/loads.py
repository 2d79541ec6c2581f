"""Requests that keep a server busy for long, sent at once and then left waiting."""

import json
import socket
from contextlib import ExitStack, contextmanager

DESKTOP = "radius=48&ao=true&light=true"


def lit_horizons(count=40):
    """The lattice of regions falls on other ground in each lap of the world, so few meshes are shared."""
    return [
        (f"/v1/lod/{293 * lap}/0/{1051 * lap}?radius=127&ao=true&light=true", None) for lap in range(count)
    ]


def moves(count, *, x, y, half_extents, motion=(0, 0, 0)):
    """A batch of moves that start 40 cells apart."""
    move = {"kind": "move", "motion": motion, "half_extents": half_extents}
    return {"queries": [move | {"origin": [x, y, 40 * number]} for number in range(count)]}


def ordinary_moves(x):
    return moves(50, x=x, y=250, half_extents=(0.3, 0.9, 0.3), motion=(3, -400, 0))


def buried_moves(half_extents, count=32):
    return [
        ("/v1/queries", moves(256, x=100 * row, y=-2000, half_extents=half_extents)) for row in range(count)
    ]


@contextmanager
def waiting(port, requests, headers=None, prefix=""):
    """Sends each path, with its JSON body if it has one, on a connection of its own. Gives those."""
    with ExitStack() as stack:
        connections = []
        for path, document in requests:
            body = json.dumps(document) if document else ""
            fields = {"Host": "localhost", "Content-Length": len(body)} | (headers or {})
            head = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
            connections.append(stack.enter_context(socket.create_connection(("127.0.0.1", port), 120)))
            connections[-1].sendall(
                f"{'POST' if body else 'GET'} {prefix}{path} HTTP/1.1\r\n{head}\r\n{body}".encode()
            )
        yield connections
