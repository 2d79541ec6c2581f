"""Shows what is doubtful in a terrain file, for the verbs that make a world from one."""

import sys

from chunkserve.world.terrain_files.documents import TerrainFile


def print_warnings(file: TerrainFile) -> None:
    for warning in file.warnings:
        print(f"chunkserve: warning: {warning}", file=sys.stderr, flush=True)
