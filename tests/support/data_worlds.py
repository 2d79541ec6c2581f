"""A world with chests and signs, and the ops that write data."""

from chunkserve.world.config.schema import WorldOptions
from chunkserve.world.config.terrain_documents import new_documents
from chunkserve_storage.opening import open_store

SECRET = "the secret of a test's world, which guards nothing"
CHEST, SIGN = 100, 101
PALETTE = f"""
[[palette]]
id = {CHEST}
name = "chest"
color = "#aa7744"
shape = "chest"
public = ["label"]
editable = ["label", "note"]

[[palette]]
id = {SIGN}
name = "sign"
color = "#ccaa77"
public = ["text"]
editable = ["text"]
"""


def create_world(location):
    """Its ground is far below y = 200."""
    documents = new_documents(WorldOptions(generator="classic")) | {"secret": SECRET.encode()}
    documents["world.toml"] += PALETTE.encode()
    open_store(str(location), lambda: documents).close()
    return str(location)


def set_data(at, data, **more):
    return {"op": "data", "at": list(at), "data": data, **more}


def copy(low, high, to, **more):
    return {"op": "copy", "min": list(low), "max": list(high), "to": list(to), **more}


def by_position(cells):
    return {tuple(cell["at"]): cell["data"] for cell in cells}
