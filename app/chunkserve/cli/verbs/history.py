import json
from collections.abc import Mapping
from typing import Annotated, Any

import typer

import chunkserve
from chunkserve.cli.matching import AtOption, AuthorOption, matching, show_name
from chunkserve.cli.options import StoreOption, WorldOption
from chunkserve.cli.places import MaxOption, MinOption
from chunkserve.cli.times import SinceOption
from chunkserve.library.wording import counted, show_box
from chunkserve.settings import load_settings
from chunkserve.voxels.coordinates import Box


def run(
    author: AuthorOption = None,
    since: SinceOption = None,
    low: MinOption = None,
    high: MaxOption = None,
    at: AtOption = None,
    after: Annotated[
        int | None,
        typer.Option(metavar="ID", help="The first entries after this one, in place of the newest."),
    ] = None,
    limit: Annotated[int, typer.Option(metavar="N", help="The most entries to show.")] = 50,
    as_json: Annotated[
        bool, typer.Option("--json", help="One entry a line, as /v1/history gives them.")
    ] = False,
    world: WorldOption = None,
    store: StoreOption = None,
) -> None:
    """List who changed which cells, oldest first. Safe while servers run.

    Example: chunkserve history --author ada --since 2h
    """
    asked = matching(author, since, low, high, at)
    with chunkserve.open(load_settings(world=world, store=store).location) as opened:
        page = opened.history(**asked, after=after, limit=limit, newest=after is None)
        entries = page["entries"]
        while page["entries"] and len(entries) < limit:  # a page also ends at a number of cells
            page = opened.history(**asked, after=page["next"], limit=limit - len(entries))
            entries = entries + page["entries"]
        if as_json:
            for entry in entries:
                print(json.dumps(entry))
            return
        names = {0: "air"} | {material["id"]: material["name"] for material in opened.palette}
        width = max((len(show_name(entry["author"])) for entry in entries), default=0)
        for entry in entries:
            cells = entry.get("cells", [])
            if at is not None:
                cells = opened.history_entry(entry["id"], min=asked["min"], max=asked["max"])["cells"]
            what = _show_change(entry, cells, names)
            print(f"{entry['id']:>7}  {entry['time']}  {show_name(entry['author']):{width}}  {what}")
    if not entries:
        print("No entries")


def _show_change(entry: Mapping[str, Any], cells: list[dict[str, Any]], names: Mapping[int, str]) -> str:
    if len(cells) != 1:
        return f"{counted(entry['changed'], 'cell')} in {show_box(Box(entry['min'], entry['max']))}"
    [cell] = cells
    before, after = (_show_cell(cell[state], names) for state in ("before", "after"))
    if cell["before"].get("data") != cell["after"].get("data"):
        after += ", and its data changed"
    others = f", among {entry['changed']:,} cells" if entry["changed"] > 1 else ""
    return "{},{},{}: {} -> {}{}".format(*cell["at"], before, after, others)


def _show_cell(cell: Mapping[str, int], names: Mapping[int, str]) -> str:
    sides = dict.fromkeys((cell["side_a"], cell["side_b"]))
    return "/".join(show_name(names.get(side, str(side))) for side in sides)
