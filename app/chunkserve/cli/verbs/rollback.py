from collections.abc import Mapping
from contextlib import closing
from typing import Annotated

import numpy as np
import typer

from chunkserve.cli.matching import AtOption, AuthorOption, matching, show_name
from chunkserve.cli.options import StoreOption, WorldOption
from chunkserve.cli.places import MaxOption, MinOption
from chunkserve.cli.times import SinceOption
from chunkserve.errors import Problem
from chunkserve.library.arguments import checked
from chunkserve.library.wording import counted, show_box
from chunkserve.settings import load_settings
from chunkserve.voxels.coordinates import Box, Vector
from chunkserve.world.edits.authors import DEFAULT_AUTHOR
from chunkserve.world.edits.editor import Change, Editor
from chunkserve.world.edits.receipts import Outcome
from chunkserve.world.history.requests import RollbackRequest
from chunkserve.world.history.rollback import Rollback, Undone
from chunkserve.world.world import open_world


def run(
    ids: Annotated[
        list[int] | None,
        typer.Argument(metavar="[ID]...", help="Entries, as `chunkserve history` lists them."),
    ] = None,
    author: AuthorOption = None,
    since: SinceOption = None,
    low: MinOption = None,
    high: MaxOption = None,
    at: AtOption = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would change.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    world: WorldOption = None,
    store: StoreOption = None,
) -> None:
    """Undo the entries that match all that is given. It shows what would change, and asks.

    Example: chunkserve rollback --author mallory --since 2h
    """
    asked = checked(RollbackRequest, ids=ids or None, **matching(author, since, low, high, at))
    with (
        closing(open_world(load_settings(world=world, store=store).location)) as opened,
        closing(Rollback(opened.history, asked.selection())) as rollback,
    ):
        editor = Editor(opened)
        if not _show(rollback, editor).changed or dry_run:
            return
        if not (yes or _is_confirmed()):
            raise Problem("nothing was changed; answer y, or give --yes")
        done = rollback.run(lambda part: editor.commit(part, author=DEFAULT_AUTHOR))
    undoing = f"; `chunkserve rollback {' '.join(map(str, done.ids))}` undoes this" if done.ids else ""
    print(f"Changed {counted(done.changed, 'cell')}, and kept {done.kept:,}{undoing}")


def _show(rollback: Rollback, editor: Editor) -> Undone:
    """Prints what the rollback would change."""
    corners: list[Vector] = []

    def preview(part: Change) -> Outcome:
        outcome, cells = editor.preview(part)
        corners.extend(cells.box() if cells else ())
        return outcome

    undone, place = rollback.run(preview), ""
    if corners:
        box = Box(tuple(np.min(corners, axis=0).tolist()), tuple(np.max(corners, axis=0).tolist()))
        place = f", in {show_box(box)}"
    authors = ", ".join(f"{show_name(name)} ({count:,})" for name, count in rollback.authors.most_common())
    print(f"Entries: {authors or 'none'}")
    print(f"Would change {counted(undone.changed, 'cell')}{place}")
    _print_counts("removing", undone.removed)
    _print_counts("placing", undone.placed)
    if undone.kept:
        print(f"Would keep {counted(undone.kept, 'cell')} that changed again since")
    return undone


def _print_counts(verb: str, counts: Mapping[str, float]) -> None:
    if counts:
        print(f"  {verb}", ", ".join(f"{count:,} {show_name(name)}" for name, count in counts.items()))


def _is_confirmed() -> bool:
    try:
        return input("Roll back? [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        print()
        return False
