"""The game's backend: it mounts the world, says who may edit it, and keeps what each player has dug."""

import itertools
import json
import os
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any

import jwt
from fastapi import FastAPI, Query
from fastapi.staticfiles import StaticFiles

import chunkserve

HERE = Path(__file__).parent
STARTING_KIT = {"planks": 64, "brick": 64, "glass": 16, "lamp": 8}
EVERYWHERE = {"min": [-2048] * 3, "max": [2047] * 3}

Name = Annotated[str, Query(pattern=r"^\w{1,24}$")]
Inventory = Mapping[str, float]
Changes = Iterable[Mapping[str, Any]]


class Inventories:
    """Counted from the world's history, so they hold just what was committed, even after a crash."""

    def __init__(self, world: chunkserve.World, file: Path) -> None:
        self._world, self._file, self._lock = world, file, threading.Lock()
        self._names = {material["id"]: material["name"] for material in world.palette}
        self._saved = json.loads(file.read_text()) if file.exists() else {"after": None, "held": {}}

    def of(self, name: Name) -> Inventory:
        with self._lock:
            held: dict[str, Inventory] = self._saved["held"]
            while (page := self._next_page())["entries"]:
                for entry in page["entries"]:
                    before = held.get(entry["author"], STARTING_KIT)
                    held[entry["author"]] = self._changed(before, entry.get("cells") or [])
                self._saved["after"] = page["next"]
                draft = self._file.with_suffix(f".{os.getpid()}")  # other workers save it too
                draft.write_text(json.dumps(self._saved))
                draft.replace(self._file)
            return held.get(name, STARTING_KIT)

    def check(self, author: str, cells: Changes) -> None:
        """The server commits a batch only if this has seen all the earlier ones of its author."""
        before = self.of(author)
        for material, count in self._changed(before, cells).items():
            if count < min(before.get(material, 0), 0):
                raise chunkserve.Refused(f"You have no {material} left.")

    def _next_page(self) -> dict[str, Any]:
        try:
            return self._world.history(after=self._saved["after"])
        except chunkserve.Trimmed:  # nobody has played for longer than history is kept
            return self._world.history()

    def _changed(self, before: Inventory, cells: Changes) -> Inventory:
        """With what was dug, less what was built. Each side of a cell is half of it."""
        after = defaultdict(float, before)
        for cell, side in itertools.product(cells, ("side_a", "side_b")):
            after[self._names.get(cell["before"][side], "air")] += 0.5
            after[self._names.get(cell["after"][side], "air")] -= 0.5
        return {material: count for material, count in after.items() if material != "air"}


def create_game(folder: Path = HERE / "world") -> FastAPI:
    inventories = Inventories(chunkserve.open(folder, create=True), folder / "inventories.json")
    secret = (folder / "secret").read_text().strip()
    game = FastAPI()
    game.mount("/world", chunkserve.create_app(folder, private=True, secret=secret, check=inventories.check))

    @game.post("/token")
    def token(name: Name) -> str:
        """It believes any name. Your login goes here."""
        claims = {"role": "player", "sub": name, "exp": time.time() + 600, "box": EVERYWHERE, "max_cells": 1}
        return jwt.encode(claims, secret, "HS256")

    game.add_api_route("/inventory", inventories.of)
    game.mount("/node_modules", StaticFiles(directory=HERE / "node_modules"))
    game.mount("/", StaticFiles(directory=HERE / "page", html=True))
    return game
