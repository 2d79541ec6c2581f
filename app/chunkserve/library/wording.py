"""Counts and places, as reports show them."""

from chunkserve.voxels.coordinates import Box


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def show_box(box: Box) -> str:
    return "{},{},{} to {},{},{}".format(*box.min, *box.max)
