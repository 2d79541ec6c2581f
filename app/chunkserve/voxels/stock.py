"""Ids of the default palette. Generators place them, so they never change."""

from enum import IntEnum


class Stock(IntEnum):
    """The id of each material of the default palette."""

    GRASS = 1
    DIRT = 2
    STONE = 3
    BEACH = 4
    SEA = 5
    GLASS = 6
    SAND = 7
    WATER = 8
    SMOKE = 9
    SNOW = 10
    GRAVEL = 11
    DUNE = 12
    SANDSTONE = 13
    DRY_GRASS = 14
    MOSS = 15
    TUNDRA = 16
    WOOD = 17
    LEAVES = 18
    NEEDLES = 19
    ACACIA = 20
    CACTUS = 21
    BRICK = 22
    PLANKS = 23
    LAMP = 24
    LATTICE = 25


FOLIAGE = frozenset({Stock.LEAVES, Stock.NEEDLES, Stock.ACACIA, Stock.CACTUS})
