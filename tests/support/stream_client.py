"""A model of a game's client, which checks every update against the promises of the stream."""

import json
import struct
from contextlib import ExitStack
from urllib.parse import urlencode

import lz4.block
import numpy as np
from websockets.sync.client import connect

from tests.support.editing import bearer
from tests.support.patches import apply_patch

PATIENCE_SECONDS = 60
_RECORD = struct.Struct("<3qII8sI")


def stream_url(server, query=None):
    return f"ws{server.url.removeprefix('http')}/v1/stream?{urlencode(query or {})}"


def open_stream(server, query=None, **options):
    url = stream_url(server, query)
    return connect(url, max_size=None, proxy=None, open_timeout=PATIENCE_SECONDS, **options)


def move(position, **more):
    return json.dumps({"type": "move", "position": list(position), **more})


def token_for(server, claims=None):
    return bearer(server, claims)["Authorization"].removeprefix("Bearer ")


def split_quads(content):
    """Each region's record in a .quads file, by id."""
    records, rest = _split_quads_from(content)
    assert not rest
    return records


def _split_quads_from(content):
    records, at = {}, 12
    for _ in range(struct.unpack_from("<I", content, 8)[0]):
        x, y, z, level, _, _, length = _RECORD.unpack_from(content, at)
        records[f"{level}/{x}/{y}/{z}"] = content[at : at + 44 + length]
        at += 44 + length
    return records, content[at:]


def _patched(record, planes, patch, content):
    """The record that a fresh view would have, and the bytes after this patch."""
    x, y, z, level, count, etag, _ = _RECORD.unpack_from(record)
    assert etag.hex() == patch["base"]
    expanded = (
        lz4.block.decompress(record[_RECORD.size :], uncompressed_size=planes * count) if count else b""
    )
    new, rest = apply_patch(np.frombuffer(expanded, np.uint8).reshape(planes, count), content)
    block = lz4.block.compress(new.tobytes(), store_size=False) if new.size else b""
    return _RECORD.pack(x, y, z, level, new.shape[1], bytes.fromhex(patch["etag"]), len(block)) + block, rest


def boxes_of(region_ids):
    """The first chunk of each region, and the chunk past its last."""
    rows = np.array([region_id.split("/") for region_id in region_ids], np.int64).reshape(-1, 4)
    reach = 3 ** rows[:, :1] // 2
    return rows[:, 1:] - reach, rows[:, 1:] + reach + 1


def shared_chunks(boxes, others):
    """[i, k]: how many chunks box i has in common with other box k."""
    low, high = np.maximum(boxes[0][:, None], others[0]), np.minimum(boxes[1][:, None], others[1])
    return np.maximum(high - low, 0).prod(axis=2)


def check_no_overlap(put, held):
    assert ((shared_chunks(boxes_of(put), boxes_of(held)) > 0).sum(axis=1) == 1).all()


def check_no_gap(removed, put, player_chunk, radius):
    """Every removed chunk that is still in view is in a new region. Empty regions must be listed."""
    low, high = boxes_of(removed)
    low = np.maximum(low, np.maximum(np.subtract(player_chunk, radius), [-(2**40), -128, -(2**40)]))
    high = np.minimum(high, np.minimum(np.add(player_chunk, radius + 1), [2**40, 128, 2**40]))
    covered = shared_chunks((low, high), boxes_of(put)).sum(axis=1)
    assert (covered == np.maximum(high - low, 0).prod(axis=1)).all()


class ModelClient:
    def __init__(self, server, position, **query):
        self.server, self.position, self.query = server, position, query
        self.entries, self.records = {}, {}
        self.revision = self.patch_count = 0
        self._open = ExitStack()
        self._connect()

    def _connect(self):
        self.socket = self._open.enter_context(open_stream(self.server, self.query, close_timeout=0))
        self.last = None
        self.socket.send(
            move(self.position, have={name: entry["etag"] for name, entry in self.entries.items()})
        )

    def reconnect(self):
        """Whatever was on its way is lost."""
        self.close()
        self._connect()

    def move_to(self, position):
        self.position = position
        self.socket.send(move(position))

    def receive(self, seconds=PATIENCE_SECONDS):
        update = json.loads(self.socket.recv(seconds))
        assert update["type"] == "update", update
        put = {entry["id"]: entry for entry in update["put"]}
        kind = self.query.get("format", "quads")
        update["meshes"] = None if kind == "urls" else self.socket.recv(PATIENCE_SECONDS)
        records, rest = _split_quads_from(update["meshes"]) if kind == "quads" else (dict.fromkeys(put), b"")
        assert list(records) == list(put)
        planes = 13 if self.query.get("light") else 9 if self.query.get("textures") else 8
        for patch in update.get("patch", ()):
            name, self.patch_count = patch["id"], self.patch_count + 1
            records[name], rest = _patched(self.records[name], planes, patch, rest)
            put[name] = self.entries[name] | {member: patch[member] for member in patch.keys() - {"base"}}
            put[name]["url"] = put[name]["url"].replace(patch["base"], patch["etag"])
        assert not rest
        assert update["revision"] >= self.revision
        assert not any(self.entries.get(name) == entry for name, entry in put.items()), "sent twice"

        for name in update["remove"]:
            del self.entries[name], self.records[name]
        self.entries |= put
        self.records |= records
        check_no_overlap(put, self.entries)
        if self.query.get("empty"):
            check_no_gap(update["remove"], put, update["player"], self.query.get("radius", 15))
        self.last, self.revision = update, update["revision"]
        return update

    def settle(self, revision=0):
        """Receives until the view is whole, around the player, and at least at that revision."""
        updates = []
        while not (self.last and self.last["pending"] == 0 and self._is_here() and self.revision >= revision):
            updates.append(self.receive())
        return updates

    def _is_here(self):
        return all(
            abs(at - 16 * chunk - 8) < 12
            for at, chunk in zip(self.position, self.last["player"], strict=True)
        )

    def fresh(self, suffix=""):
        """The same view over HTTP."""
        query = {
            name: value for name, value in self.query.items() if name not in ("format", "patches", "changes")
        }
        return self.server.get("/v1/lod/{}/{}/{}".format(*self.last["player"]) + suffix, **query)

    def check_equals_fresh_view(self):
        assert self.entries == {entry["id"]: entry for entry in self.fresh().json()["regions"]}
        if self.query.get("format", "quads") == "quads":
            assert self.records == split_quads(self.fresh(".quads").content)

    def close(self):
        self._open.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
