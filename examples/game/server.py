"""The game's backend: it mounts the world, says who may edit it, and tells players where the others are."""

import os
import time
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import jwt
from fastapi import FastAPI, Query, WebSocket, WebSocketDisconnect
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, FiniteFloat, ValidationError
from rules import Bag, Rules

import chunkserve

HERE = Path(__file__).parent
# A box repeats with the world, so this one covers a world of any size.
EVERYWHERE = {"min": [-(2**30), -2048, -(2**30)], "max": [2**30, 2047, 2**30]}
FREE_IDS = frozenset(range(64, 256))  # for materials and for shapes
BLAST_CELLS = 7**3
REPLACED = 4000  # closes the socket of a player who has joined again elsewhere

Name = Annotated[str, Query(pattern=r"^\w{1,24}$")]


class Place(BaseModel):
    """Where a player stands, and which way they face."""

    feet: tuple[FiniteFloat, FiniteFloat, FiniteFloat]
    yaw: FiniteFloat


class Players:
    """Those who are connected to this process. Each sends their place, and gets the others' in return."""

    def __init__(self) -> None:
        self._sockets: dict[str, WebSocket] = {}
        self._places: dict[str, dict[str, Any]] = {}

    async def serve(self, socket: WebSocket, name: Name) -> None:
        await socket.accept()
        self._sockets[name] = socket
        try:
            with suppress(WebSocketDisconnect, ValidationError):
                while (text := await socket.receive_text()) and self._sockets.get(name) is socket:
                    self._places[name] = Place.model_validate_json(text).model_dump()
                    await socket.send_json({other: at for other, at in self._places.items() if other != name})
                await socket.close(REPLACED)
        finally:
            if self._sockets.get(name) is socket:
                del self._sockets[name]
                self._places.pop(name, None)


def open_world(folder: Path) -> chunkserve.World:
    """Creates the world if it is missing, and gives it those of the game's items that it lacks."""
    chunkserve.open(folder, create=True).close()
    settings = (folder / "world.toml").read_text("utf-8")
    known, added = tomllib.loads(settings), {}
    for block in (HERE / "items.toml").read_text("utf-8").split("\n\n"):
        for table, [entry] in tomllib.loads(block).items():
            entries = known.setdefault(table, [])
            if all(each["name"] != entry["name"] for each in entries):
                entry["id"] = max(FREE_IDS - {each["id"] for each in entries})
                entries.append(entry)
                added[entry["name"]] = f"{block.strip()}\nid = {entry['id']}\n"
    if added:
        draft = folder / f"world.{os.getpid()}"
        draft.write_text("\n".join([settings, *added.values()]), "utf-8")
        draft.replace(folder / "world.toml")
    world = chunkserve.open(folder)
    if files := [file for file in (HERE / "textures").iterdir() if file.stem in added]:
        images = {file.name: file.read_bytes() for file in files}
        world.put_textures(images, materials={file.stem: file.name for file in files})
    return world


def create_game(folder: Path = HERE / "world") -> FastAPI:
    rules = Rules(open_world(folder), folder / "inventories.json")
    secret = (folder / "secret").read_text().strip()
    game = FastAPI()
    game.mount("/world", chunkserve.create_app(folder, private=True, secret=secret, check=rules.check))

    @game.post("/token")
    def token(name: Name) -> str:
        """It believes any name, as the other routes do. Your login goes here."""
        claims = {"role": "player", "sub": name, "exp": time.time() + 600}
        return jwt.encode(claims | {"box": EVERYWHERE, "max_cells": BLAST_CELLS}, secret, "HS256")

    @game.get("/inventory")
    def inventory(name: Name) -> Bag:
        return rules.bag_of(name)

    game.add_api_websocket_route("/players", Players().serve)
    game.mount("/node_modules", StaticFiles(directory=HERE / "node_modules"))
    game.mount("/", StaticFiles(directory=HERE / "page", html=True))
    return game
