"""Makes a new world from a save.

The palette depends on how common each block is in the whole save. So the regions are first read into a
temporary file, and then written from it. Only a few regions are in memory at any time.
"""

import json
import multiprocessing
import pickle
import signal
import tempfile
from collections import Counter, deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from chunkserve.errors import Problem
from chunkserve.formats.cell_data import text_of
from chunkserve.formats.chunk_data import MAX_CHUNK_DATA_BYTES, NO_DATA
from chunkserve.formats.minecraft.blocks import AIR_NAME, block_of
from chunkserve.formats.minecraft.regions import REGION_COLUMNS, Region, numbers_of, read_region, touches
from chunkserve.formats.minecraft.saves import RegionFile, dimension_name, find_save
from chunkserve.formats.minecraft.states import State
from chunkserve.library.importing import Progress
from chunkserve.resources.spawn import SPAWN
from chunkserve.simulation.checkpoint import Checkpoint, motions_of
from chunkserve.voxels.cell import AIR_CUBE, side_a_of
from chunkserve.voxels.coordinates import (
    CHUNK_SIZE,
    MAX_CELL_Y,
    MAX_COORDINATE,
    MIN_CELL_Y,
    Box,
    Vector,
    chunk_of,
)
from chunkserve.voxels.palette import Palette
from chunkserve.voxels.size import MAX_SIZE_CELLS, WorldSize
from chunkserve.world.config.schema import WorldOptions
from chunkserve.world.config.terrain_documents import new_documents
from chunkserve.world.config.textures import STOCK_MATERIALS, load_textures
from chunkserve.world.edits.chunk_changes import index_of
from chunkserve.world.minecraft.matching import BlockMatches, BlockOptions, match_blocks
from chunkserve.world.terrain_files.documents import TerrainFile
from chunkserve.world.terrain_files.reading import read_terrain
from chunkserve.world.world import new_secret
from chunkserve_storage.documents import CHECKPOINT_DOCUMENT
from chunkserve_storage.keys import DATA
from chunkserve_storage.opening import restore_store

EVERYTHING = Box((-MAX_COORDINATE, MIN_CELL_Y, -MAX_COORDINATE), (MAX_COORDINATE, MAX_CELL_Y, MAX_COORDINATE))
FIRST_REVISION = 1

# The Nether has a roof, and would else be dark.
_LEAST_SKY = {"the_nether": 8}
_MAX_NAMED_DAMAGE = 20
_REGION_CELLS = REGION_COLUMNS * CHUNK_SIZE


class SaveOptions(NamedTuple):
    """Which part of a save to take, and how."""

    dimension: str = "overworld"
    box: Box = EVERYTHING
    skip_damaged: bool = False
    blocks: BlockOptions = BlockOptions()
    seed: int | None = None
    processes: int = 1


class _Survey:
    """What the first pass has learned of a save."""

    def __init__(self) -> None:
        self.counts: Counter[State] = Counter()
        self.damage: list[str] = []
        self.damaged_count = self.unfinished_count = self.column_count = self.section_count = 0
        self.reach_chunks: list[tuple[int, int]] = []
        # For each region, the column nearest to its middle.
        self.middles: dict[tuple[int, int], RegionFile] = {}

    def add(self, file: RegionFile, region: Region) -> None:
        self.counts.update(
            {state: n for state, n in zip(region.states, region.counts.tolist(), strict=True) if n}
        )
        self.damage = (self.damage + region.damage)[:_MAX_NAMED_DAMAGE]
        self.damaged_count += len(region.damage)
        self.unfinished_count += region.unfinished_count
        if columns := sorted({(x, z) for x, _, z in region.sections}):
            self.column_count += len(columns)
            self.section_count += len(region.sections)
            self.reach_chunks += [
                tuple(np.min(columns, axis=0).tolist()),
                tuple(np.max(columns, axis=0).tolist()),
            ]
            self.middles[_most_central(columns)] = file

    def damage_lines(self) -> list[str]:
        more = self.damaged_count - len(self.damage)
        return [f"  {line}" for line in self.damage] + ([f"  and {more:,} more"] if more else [])


def create_from_save(location: str, path: Path, options: SaveOptions, progress: Progress) -> list[str]:
    """Returns lines that tell what the world holds."""
    match_blocks({}, Palette(STOCK_MATERIALS), set(), options.blocks)  # a mistake in the map is told at once
    with tempfile.TemporaryFile() as spool:
        try:
            save = find_save(path, options.dimension)
            files = [each for each in save.regions if touches(options.box, each.x, each.z, _REGION_CELLS)]
            survey = _survey(files, options, spool, progress)
            size = _size_for(survey)
        except Problem as problem:
            raise Problem(f"{path}: {problem}") from None
        void = _void_terrain(size, _LEAST_SKY.get(dimension_name(options.dimension), 0))
        stock = Palette(void.palette, load_textures(void.palette, void.documents.get))
        matches = match_blocks(survey.counts, stock, set(), options.blocks, may_restyle=True)
        entries = list({entry.id: entry for entry in (*void.palette, *matches.entries)}.values())
        file = void._replace(palette=entries, documents=void.documents | matches.pngs)
        spawn = _spawn_of(save.spawn, files, survey, options.box)
        documents = new_documents(WorldOptions(options.seed, file=file)) | new_secret()
        # It tells the simulator that nothing moves, so the water waits for an edit.
        at_rest = Checkpoint(revision=FIRST_REVISION, motions=motions_of(Palette(entries)), awake=[])
        documents |= {
            CHECKPOINT_DOCUMENT: at_rest.model_dump_json().encode(),
            SPAWN: json.dumps(spawn).encode(),
        }
        spool.seek(0)
        with progress("Writing", survey.section_count, "chunks") as advance:
            # Only this process has ever had the file, so its pickles can be trusted.
            raws = (raw for _ in files for raw in _raws_of(pickle.load(spool), matches, size, advance))
            restore_store(location, documents, raws, FIRST_REVISION)
    report = [f"Took {survey.column_count:,} of the game's chunks, into a world {size.cells:,} cells wide"]
    if survey.unfinished_count:
        report.append(f"Left out {survey.unfinished_count:,} that the game had not fully generated")
    if survey.damage:
        report += [f"Left out {survey.damaged_count:,} with damage:", *survey.damage_lines()]
    whose = "the save's own" if spawn == save.spawn else "on top of the ground"
    return [*report, *matches.report, "The spawn is {},{},{}, ".format(*spawn) + whose]


def _survey(files: list[RegionFile], options: SaveOptions, spool: IO[bytes], progress: Progress) -> _Survey:
    survey = _Survey()
    with progress("Reading", len(files), "regions") as advance:
        for file, region in zip(files, _read_regions(files, options), strict=True):
            survey.add(file, region)
            pickle.dump(region, spool)
            advance(1)
    if survey.damage and not (options.skip_damaged and survey.column_count):
        advice = "take them from a backup of the save, or leave them out with --skip-damaged"
        raise Problem("\n".join([f"some chunks are damaged; {advice}:", *survey.damage_lines()]))
    if not survey.column_count:
        where = "" if options.box == EVERYTHING else " between --min and --max"
        raise Problem(f"it has no fully generated chunk with blocks{where}")
    return survey


def _read_regions(files: list[RegionFile], options: SaveOptions) -> Iterator[Region]:
    # A process takes as long to start as a few regions take to read.
    if (count := min(options.processes, len(files) // 4)) < 2:
        yield from (read_region(file, options.box) for file in files)
        return
    context, ignoring = multiprocessing.get_context("spawn"), (signal.SIGINT, signal.SIG_IGN)
    with ProcessPoolExecutor(count, context, signal.signal, ignoring) as pool:
        reading: deque[Future[Region]] = deque()
        for file in files:
            reading.append(pool.submit(read_region, file, options.box))
            if len(reading) > count:
                yield reading.popleft().result()
        yield from (each.result() for each in reading)


def _size_for(survey: _Survey) -> WorldSize:
    """It holds the save without a wrap around the origin if it can, and else at least without an overlap."""
    reach = np.array(survey.reach_chunks)
    if (span := (int(np.ptp(reach, axis=0).max()) + 1) * CHUNK_SIZE) > MAX_SIZE_CELLS:
        raise Problem(
            f"it spans {span:,} blocks, and a world has at most {MAX_SIZE_CELLS:,}: give --min and --max"
        )
    cells = 2 * (int(abs(reach).max()) + 2) * CHUNK_SIZE
    return WorldSize(min(max(1 << (cells - 1).bit_length(), WorldSize().cells), MAX_SIZE_CELLS))


def _void_terrain(size: WorldSize, least_sky: int) -> TerrainFile:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "terrain.toml")
        path.write_text(
            f"size = {size.cells}\n" + (f"\n[light]\nleast_sky = {least_sky}\n" if least_sky else "")
        )
        return read_terrain(path)


def _most_central(columns: list[tuple[int, int]]) -> tuple[int, int]:
    return columns[int(((columns - np.median(columns, axis=0)) ** 2).sum(axis=1).argmin())]


def _spawn_of(own: Vector | None, files: list[RegionFile], survey: _Survey, box: Box) -> Vector:
    """Returns the save's own spawn if its column was taken, and else a cell above the middle of the save."""

    def read_column(x: int, z: int) -> Region | None:
        line = Box((x, box.min[1], z), (x, box.max[1], z))
        holders = (each for each in files if touches(line, each.x, each.z, _REGION_CELLS))
        return next((read_region(each, line) for each in holders if touches(box, x, z, 1)), None)

    if (
        own
        and MIN_CELL_Y <= own[1] <= MAX_CELL_Y
        and (found := read_column(own[0], own[2]))
        and found.sections
    ):
        return own
    middle = np.array(_most_central(list(survey.middles))) * CHUNK_SIZE + CHUNK_SIZE // 2
    x, z = np.clip(middle, box.min[::2], box.max[::2]).tolist()
    top_y = MIN_CELL_Y - 1
    if column := read_column(x, z):
        is_block = np.array([block_of(state).material != AIR_NAME for state in column.states])
        for (_, y, _), section in column.sections.items():
            heights = np.flatnonzero(is_block[numbers_of(section)].any(axis=(0, 1))) + y * CHUNK_SIZE
            top_y = int(heights.max(initial=top_y))
    return x, min(top_y + 1, MAX_CELL_Y) if top_y >= MIN_CELL_Y else 64, z


def _raws_of(
    region: Region, matches: BlockMatches, size: WorldSize, advance: Callable[[int], None]
) -> Iterator[tuple[int, bytes]]:
    table = np.array([matches.cells.get(state, AIR_CUBE) for state in region.states], np.uint32)
    texts: dict[Vector, dict[int, str]] = {}
    for cell, text in region.texts.items():
        texts.setdefault(chunk_of(cell), {})[index_of(cell)] = text
    for chunk, section in region.sections.items():
        cells, key = table.take(numbers_of(section).ravel()), size.key_of(chunk)
        if (cells != AIR_CUBE).any():
            yield key, cells.tobytes()
        signs = {
            index: text_of({"text": text})
            for index, text in texts.get(chunk, {}).items()
            if side_a_of(int(cells[index])) in matches.sign_ids
        }
        if sum(map(len, signs.values())) > MAX_CHUNK_DATA_BYTES:
            raise Problem(
                f"the signs of the chunk {chunk} have more than {MAX_CHUNK_DATA_BYTES:,} bytes of text"
            )
        if signs:
            yield key | DATA, NO_DATA.updated(signs).raw
    advance(len(region.sections))
