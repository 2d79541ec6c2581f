"""What players may do: they build only with what they hold, and never in another's claim."""

import json
import os
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import chunkserve

STARTING_KIT = {"planks": 64, "brick": 64, "glass": 16, "lamp": 8, "torch": 16, "door": 8}
STARTING_KIT |= {"chest": 2, "sign": 4, "claim": 1, "tnt": 8}
MAX_CELLS_BY_HAND = 2  # a door
CLAIM_REACH_CELLS = 4
MAX_SIGN_LETTERS = 40
SHAPED = 128  # a rotation from here on belongs to a shaped cell

Bag = Mapping[str, float]
Changes = Sequence[Mapping[str, Any]]


class Rules:
    """Bags are counted from the world's history, so they hold just what was committed, even after a crash."""

    def __init__(self, world: chunkserve.World, file: Path) -> None:
        self._world, self._file, self._lock = world, file, threading.Lock()
        # Players cannot place what flows or falls, so that is of no use in a bag.
        self._names = {each["id"]: each["name"] for each in world.palette if each["motion"] == "none"}
        self._saved = json.loads(file.read_text()) if file.exists() else {"after": None, "held": {}}

    def bag_of(self, name: str) -> Bag:
        with self._lock:
            held: dict[str, Bag] = self._saved["held"]
            while (page := self._next_page())["entries"]:
                for entry in page["entries"]:
                    if (cells := entry.get("cells")) and not self._is_blast(cells):
                        held[entry["author"]] = self._changed(held.get(entry["author"], STARTING_KIT), cells)
                self._saved["after"] = page["next"]
                draft = self._file.with_suffix(f".{os.getpid()}")  # other workers save it too
                draft.write_text(json.dumps(self._saved))
                draft.replace(self._file)
            return {material: count for material, count in held.get(name, STARTING_KIT).items() if count}

    def check(self, author: str, cells: Changes) -> list[Sequence[int]]:
        """Returns the cells to spare. A batch commits only if this has seen its author's earlier ones."""
        if self._is_blast(cells):
            return self._check_blast(cells)
        if len(cells) > MAX_CELLS_BY_HAND:
            raise chunkserve.Refused("Only TNT changes that many cells.")
        for cell in cells:
            if others := self._owners_at(cell["at"]) - {author}:
                raise chunkserve.Refused(f"This is the claim of {min(others)}.")
            _check_data(author, cell["after"].get("data") or {})
        before = self.bag_of(author)
        for material, count in self._changed(before, cells).items():
            if count < min(before.get(material, 0), 0):
                raise chunkserve.Refused(f"You have no {material} left.")
        return []

    def _check_blast(self, cells: Changes) -> list[Sequence[int]]:
        if any(cell["after"]["side_a"] or cell["after"]["side_b"] for cell in cells):
            raise chunkserve.Refused("TNT leaves only air.")
        spared = [cell["at"] for cell in cells if self._owners_at(cell["at"])]
        if not any(self._was_tnt(cell) and cell["at"] not in spared for cell in cells):
            raise chunkserve.Refused("TNT does not go off in a claim.")
        return spared

    def _is_blast(self, cells: Changes) -> bool:
        return len(cells) > MAX_CELLS_BY_HAND and any(map(self._was_tnt, cells))

    def _was_tnt(self, cell: Mapping[str, Any]) -> bool:
        return self._names.get(cell["before"]["side_a"]) == "tnt"

    def _owners_at(self, at: Sequence[int]) -> set[str]:
        low, high = ([each + way * CLAIM_REACH_CELLS for each in at] for way in (-1, 1))
        return {cell["data"]["owner"] for cell in self._world.data(low, high) if "owner" in cell["data"]}

    def _next_page(self) -> dict[str, Any]:
        try:
            return self._world.history(after=self._saved["after"])
        except chunkserve.Trimmed:  # nobody has played for longer than history is kept
            return self._world.history()

    def _changed(self, before: Bag, cells: Changes) -> Bag:
        """Returns a bag with what left the world, less what went into it."""
        after = defaultdict(float, before)
        for cell in cells:
            for state, sign in ("before", 1), ("after", -1):
                for material, count in self._contents(cell[state]):
                    after[material] += sign * count
        return after

    def _contents(self, cell: Mapping[str, Any]) -> Iterator[tuple[str, float]]:
        """A shape counts whole, and each side of any other cell as half. A chest's items count too."""
        share = 1 if cell["rotation"] >= SHAPED else 0.5
        yield from (
            (self._names[cell[side]], share) for side in ("side_a", "side_b") if cell[side] in self._names
        )
        yield from (cell.get("data") or {}).get("items", {}).items()


def _check_data(author: str, data: Mapping[str, Any]) -> None:
    """The palette says which members a player may write. What they may hold is up to the game."""
    items, text = data.get("items", {}), data.get("text", "")
    if not isinstance(items, dict) or not all(type(count) is int and count > 0 for count in items.values()):
        raise chunkserve.Refused("A chest holds whole numbers of items.")
    if not isinstance(text, str) or len(text) > MAX_SIGN_LETTERS:
        raise chunkserve.Refused(f"A sign has room for {MAX_SIGN_LETTERS} letters.")
    if data.get("owner", author) != author:
        raise chunkserve.Refused("You can claim land only for yourself.")
