"""The game's backend: it mounts the world, says who may edit it, and keeps what each player has dug."""

import json
import secrets
import threading
import time
from collections import Counter, defaultdict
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
Changes = Iterable[Mapping[str, Any]]


class Inventories:
    """Counted from the world's history, so they hold just what was committed, even after a crash."""

    def __init__(self, world: chunkserve.World, file: Path) -> None:
        self._world, self._file, self._lock = world, file, threading.Lock()
        self._names = {material["id"]: material["name"] for material in world.palette}
        saved = json.loads(file.read_text()) if file.exists() else {"after": None, "held": {}}
        self._after = saved["after"]
        self._held = defaultdict(lambda: Counter(STARTING_KIT))
        self._held.update({name: Counter(held) for name, held in saved["held"].items()})

    def of(self, name: str) -> Counter[str]:
        with self._lock:
            while (page := self._next_page())["entries"]:
                for entry in page["entries"]:
                    self._held[entry["author"]].update(self.gains(entry.get("cells") or []))
                self._after = page["next"]
                draft = self._file.with_suffix(".new")
                draft.write_text(json.dumps({"after": self._after, "held": self._held}))
                draft.replace(self._file)
            return Counter(self._held.get(name, STARTING_KIT))

    def _next_page(self) -> dict[str, Any]:
        try:
            return self._world.history(after=self._after)
        except chunkserve.Trimmed:  # nobody has played for longer than history is kept
            return self._world.history()

    def gains(self, cells: Changes) -> dict[str, float]:
        """What was dug, less what was built. Each side of a cell is half of it."""
        gains: dict[str, float] = defaultdict(float)
        for cell in cells:
            for side in ("side_a", "side_b"):
                gains[self._names.get(cell["before"][side], "air")] += 0.5
                gains[self._names.get(cell["after"][side], "air")] -= 0.5
        return {material: gain for material, gain in gains.items() if material != "air"}


def create_game(folder: Path = HERE / "world") -> FastAPI:
    def check(author: str, cells: Changes) -> None:
        held = inventories.of(author)
        for material, gain in inventories.gains(cells).items():
            if gain < 0 and held[material] + gain < 0:
                raise chunkserve.Refused(f"You have no {material} left.")

    secret = secrets.token_hex(32)
    game = FastAPI()
    game.mount("/world", chunkserve.create_app(folder, private=True, secret=secret, check=check))
    inventories = Inventories(chunkserve.open(folder), folder / "inventories.json")

    @game.post("/token")
    def token(name: Name) -> str:
        """It believes any name. Your login goes here."""
        claims = {"role": "player", "sub": name, "exp": time.time() + 600, "box": EVERYWHERE, "max_cells": 1}
        return jwt.encode(claims, secret, "HS256")

    @game.get("/inventory")
    def inventory(name: Name) -> dict[str, float]:
        return dict(inventories.of(name))

    game.mount("/node_modules", StaticFiles(directory=HERE / "node_modules"))
    game.mount("/", StaticFiles(directory=HERE / "page", html=True))
    return game
