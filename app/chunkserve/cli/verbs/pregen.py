import functools
import gc
import time
from contextlib import closing

from chunkserve.cli.amounts import show_bytes
from chunkserve.cli.options import StoreOption, WorldOption
from chunkserve.cli.places import (
    HOW_TO_GIVE_AN_AREA,
    CenterOption,
    MaxOption,
    MinOption,
    RadiusOption,
    box_of,
    parse_area,
)
from chunkserve.cli.progress import progress
from chunkserve.errors import Problem
from chunkserve.library.wording import counted
from chunkserve.runtime.builds import usable_cores
from chunkserve.settings import load_settings
from chunkserve.world.pregen import Pregeneration
from chunkserve.world.world import open_world
from chunkserve_storage.files.generated import MAX_BYTES, MIN_FREE_BYTES, GeneratedChunks
from chunkserve_storage.opening import world_folder


def run(
    low: MinOption = None,
    high: MaxOption = None,
    radius: RadiusOption = None,
    center: CenterOption = None,
    world: WorldOption = None,
    store: StoreOption = None,
) -> None:
    """Write an area's chunks to the world's generated/ folder ahead of time. Run it again to resume.

    Example: chunkserve pregen --radius 15

    Example: chunkserve pregen --min -272,-112,-272 --max 287,127,287
    """
    area = parse_area(low, high, radius, center)
    if area is None:
        raise Problem(f"say what to generate: {HOW_TO_GIVE_AN_AREA}")
    location = load_settings(world=world, store=store).location
    # Numba sets itself up with the first kernel. Searching that for garbage, now and at exit, takes a
    # tenth of a short run, and would make each worker copy those pages.
    gc.disable()
    with closing(open_world(location)) as opened:
        generator = opened.snapshot().generator
    gc.freeze()
    gc.enable()
    folder = world_folder(location)
    if folder is None:
        print(
            "Nothing to write: a database keeps only edits, and its servers generate terrain as it is read."
        )
        return
    started = time.monotonic()
    plan = Pregeneration(generator, folder / "generated", box_of(area))
    open_files = functools.partial(GeneratedChunks, folder / "generated")
    with closing(open_files()) as files:
        _state_and_check_size(plan, files)
    with (
        plan.running(usable_cores(), open_files) as counts,
        progress("Generating", plan.missing_count) as advance,
    ):
        for count in counts:
            advance(count)
    print(f"Wrote {counted(plan.missing_count, 'chunk')} in {time.monotonic() - started:.1f} s")


def _state_and_check_size(plan: Pregeneration, files: GeneratedChunks) -> None:
    needed_bytes = plan.estimate_bytes()
    print(
        f"{counted(plan.chunk_count, 'chunk')}: {plan.chunk_count - plan.missing_count:,} already there, "
        f"{plan.missing_count:,} to write, about {show_bytes(needed_bytes)}",
        flush=True,
    )
    if needed_bytes > files.room_bytes() and needed_bytes > (room_bytes := files.room_bytes(recount=True)):
        raise Problem(
            f"that does not fit: there is room for {show_bytes(room_bytes)}, as generated/ stops at "
            f"{show_bytes(MAX_BYTES)} and leaves {show_bytes(MIN_FREE_BYTES)} and inodes free for edits"
        )
