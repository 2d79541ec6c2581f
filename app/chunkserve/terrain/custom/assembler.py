"""Collects steps. Equal ones are shared, constant ones are worked out, and unused ones are dropped."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from chunkserve.terrain.custom.elementary import MIN_LOG
from chunkserve.terrain.custom.lattice import OCTAVE_FIELDS, ROW_HEIGHT
from chunkserve.terrain.custom.program import (
    ADD,
    AT_MOST,
    BY_COLUMN,
    BY_HEIGHT,
    CONSTANT,
    DEPTH,
    DIVIDE,
    EQUAL,
    EXP,
    FLAT_NOISE,
    IMAGE,
    LARGEST,
    LESS,
    LOG,
    MAX,
    MAX_DEPTH,
    MIN,
    MULTIPLY,
    PAINT,
    POWER,
    RANDOM,
    SELECT,
    SINE,
    SMOOTH,
    SPREAD,
    STEP_FIELDS,
    SUBTRACT,
    UPRIGHT_NOISE,
    WARPED_NOISE,
    Program,
    X,
    Y,
    Z,
)
from chunkserve.terrain.custom.surveying import run_survey
from chunkserve.terrain.generator import seeded_bytes, seeded_word
from chunkserve.terrain.heightmap import Levels
from chunkserve.voxels.size import MAX_SIZE_CELLS

# Lattice points stand this share of a noise's size apart. It then keeps its sign for about `size` cells.
_SPACING = 0.75
_MIN_OCTAVE_SIZE = 2.0**-7
BY_CELL = BY_COLUMN | BY_HEIGHT
_LARGEST = float(LARGEST)
_ROUNDING = 1 + 2.0**-20
_COMPARISONS = (LESS, AT_MOST, EQUAL)


class ProgramStep(NamedTuple):
    """One operation of a program, before it is numbered.

    A step with fewer than three operands repeats its first, and one with none names itself.
    """

    code: int
    operands: tuple[int, ...]
    varies: int
    first: int = 0
    second: int = 0


class Assembler:
    """Builds programs step by step. Its methods take and return the numbers of registers."""

    def __init__(self, seed: int, size_cells: int) -> None:
        self.steps: list[ProgramStep] = []
        self._seed, self.size_cells = seed, size_cells
        self._registers: dict[ProgramStep, int] = {}
        self._truths: set[int] = set()  # registers that hold only 0 and 1
        self._magnitudes: dict[int, float] = {}
        self._octaves: list[list[tuple[float, ...]]] = []
        self._noises: dict[object, int] = {}
        self._images: dict[str, Levels] = {}

    def constant(self, number: float) -> int:
        value = np.float32(min(max(number, -_LARGEST), _LARGEST) + 0.0)
        return self._add(ProgramStep(CONSTANT, (), 0, int(value.view(np.int32))), is_truth=value in (0, 1))

    def value_of(self, register: int) -> float | None:
        """The register's value if it is constant, or else None."""
        step = self.steps[register]
        return float(np.int32(step.first).view(np.float32)) if step.code == CONSTANT else None

    def is_truth(self, register: int) -> bool:
        """Whether it is known to hold only 0 and 1, as a condition does."""
        return register in self._truths

    def input(self, code: int) -> int:
        return self._add(ProgramStep(code, (), BY_HEIGHT if code == Y else BY_COLUMN))

    def depth(self, counter: int) -> int:
        return self._add(ProgramStep(DEPTH, (), BY_CELL, counter))

    def paint(self, where: int, cell: int, over: int) -> int:
        self.steps.append(ProgramStep(PAINT, (where,), BY_CELL, cell, over))
        return len(self.steps) - 1

    def apply(self, code: int, *operands: int, first: int = 0) -> int:
        if code == SELECT and (condition := self.value_of(operands[0])) is not None:
            return operands[1 if condition else 2]
        varies = 0
        for operand in operands:
            varies |= self.steps[operand].varies
        register = self._add(
            ProgramStep(code, operands, varies, first), is_truth=self._gives_truth(code, operands)
        )
        if not varies:
            return self._work_out(register)
        magnitude = self._magnitude(code, operands)
        if magnitude > _LARGEST:
            for limiting, limit in ((MAX, -_LARGEST), (MIN, _LARGEST)):
                register = self._add(ProgramStep(limiting, (register, self.constant(limit)), varies))
        self._magnitudes[register] = min(magnitude, _LARGEST)
        return register

    def either(self, a: int, b: int) -> int:
        """Adds Python's `or`. A true comparison is 1, and saying so lets bounds settle more."""
        return self.apply(SELECT, a, self.constant(1) if a in self._truths else a, b)

    def both(self, a: int, b: int) -> int:
        return self.apply(SELECT, a, b, self.constant(0))

    def conditions_of(self, register: int) -> list[int]:
        """The parts of an `and`."""
        parts, pending = [], {register}
        for register in range(max(pending), -1, -1):
            if register in pending:
                step = self.steps[register]
                if step.code == SELECT and self.value_of(step.operands[2]) == 0:
                    pending.update(step.operands[:2])
                else:
                    parts.append(register)
        return parts

    def random(self, coordinates: Sequence[int], seed: int) -> int:
        salt = seeded_word(self._seed, f"random {len(coordinates)} {seed}") >> 1
        of_column = self.apply(RANDOM, coordinates[0], coordinates[-1], first=salt)
        return (
            of_column if len(coordinates) == 2 else self.apply(RANDOM, of_column, coordinates[1], first=salt)
        )

    def unknown(self) -> int:
        """A condition that no bounds can settle."""
        noise = self.noise([self.input(X), self.input(Y), self.input(Z)], size=1.0, octaves=1, seed=0)
        return self.apply(LESS, noise, self.constant(0))

    def image(self, name: str, levels: Levels, x: int, z: int) -> int:
        self._images[name] = levels
        return self.apply(IMAGE, *self._in_space([x, z]), first=list(self._images).index(name))

    def noise(self, coordinates: Sequence[int], size: float, octaves: int, seed: int) -> int:
        x, y, z = self._in_space(coordinates)
        is_upright = self.steps[x].varies | self.steps[z].varies == BY_COLUMN
        code = FLAT_NOISE if len(coordinates) == 2 else UPRIGHT_NOISE if is_upright else WARPED_NOISE
        number = self._noises.setdefault((len(coordinates), size, octaves, seed), len(self._noises))
        if number == len(self._octaves):
            name = f"noise {len(coordinates)} {seed} {size.hex()}"
            self._octaves.append([self._octave(name, size, octave, octaves) for octave in range(octaves)])
        return self.apply(code, x, y, z, first=number)

    def painting(self, paints: Sequence[int]) -> Program:
        """The program that runs these paints.

        Its survey keeps what the steps that vary with the height need.
        """
        used = self.used_by(paints)
        surveyed, by_height = (
            [register for register in used if self.steps[register].varies in kinds]
            for kinds in ((0, BY_COLUMN), (BY_HEIGHT,))
        )
        steps = {register: self.steps[register] for register in surveyed + by_height}
        first_by_cell = len(steps)
        for register in used:
            if (step := self.steps[register]).varies == BY_CELL:
                given = [self._spread(each, step, steps) for each in step.operands]
                steps[register] = step._replace(operands=tuple(given))
        operands = {operand for step in steps.values() if step.varies == BY_CELL for operand in step.operands}
        kept = [register for register in surveyed if register in operands and self.steps[register].varies]
        return self._program(steps, len(surveyed), first_by_cell, kept)

    def computing(self, results: Sequence[int]) -> Program:
        """The program whose survey computes and keeps these results, for a y that each lane is given."""
        used = self.used_by(results)
        return self._program(
            {register: self.steps[register] for register in used}, len(used), len(used), results
        )

    def used_by(self, roots: Sequence[int]) -> list[int]:
        used, pending = set(roots), list(roots)
        while pending:
            operands = set(self.steps[pending.pop()].operands) - used
            used |= operands
            pending += operands
        return sorted(used)

    def _add(self, step: ProgramStep, *, is_truth: bool = False) -> int:
        register = self._registers.setdefault(step, len(self.steps))
        if register == len(self.steps):
            self.steps.append(step)
        if is_truth:
            self._truths.add(register)
        return register

    def _gives_truth(self, code: int, operands: Sequence[int]) -> bool:
        if code in (MULTIPLY, MIN, MAX):
            return self._truths.issuperset(operands)
        if code == SELECT or (code == SUBTRACT and self.value_of(operands[0]) == 1):
            return self._truths.issuperset(operands[1:])
        return code in _COMPARISONS

    def _spread(self, operand: int, user: ProgramStep, steps: dict[int, ProgramStep]) -> int:
        """The register that has the operand in the lanes that its user reads. Adds it to `steps`."""
        if self.steps[operand].varies != BY_HEIGHT or user.code in (PAINT, UPRIGHT_NOISE):
            return operand
        register = self._add(step := ProgramStep(SPREAD, (operand,), BY_CELL))
        steps[register] = step
        return register

    def _magnitude(self, code: int, operands: Sequence[int]) -> float:
        """A bound on the size of a step's result. With it, few steps need to be held within LARGEST."""
        known = [abs(self.value_of(each) or self._magnitudes.get(each, MAX_SIZE_CELLS)) for each in operands]
        if code in (ADD, SUBTRACT, MULTIPLY):
            return (known[0] * known[1] if code == MULTIPLY else known[0] + known[1]) * _ROUNDING
        if code == DIVIDE:
            return known[0] / known[1] * _ROUNDING if self.value_of(operands[1]) else math.inf
        if code in (EXP, LOG, POWER):
            return -MIN_LOG if code == LOG else _LARGEST
        if code in _COMPARISONS or code in (SMOOTH, SINE) or code >= RANDOM:
            return 1
        return min(max(known) + 1, _LARGEST)

    def _work_out(self, register: int) -> int:
        values, _ = run_survey(self.computing([register]), np.zeros((4, 1, 1), np.float32))
        return self.constant(values.item())

    def _in_space(self, coordinates: Sequence[int]) -> Sequence[int]:
        return coordinates if len(coordinates) == 3 else (coordinates[0], self.constant(0), coordinates[1])

    def _octave(self, name: str, size: float, octave: int, octaves: int) -> tuple[float, ...]:
        spacing = max(size / 2**octave, _MIN_OCTAVE_SIZE) * _SPACING
        half_edges = 2 * max(round(self.size_cells / spacing), 2)
        rows = 2 * max(round(self.size_cells / spacing / float(ROW_HEIGHT) / 2), 1)
        x, z, y, salt = seeded_bytes(self._seed, f"{name} {octave}", 16).view("<u4").tolist()
        amplitude = 2 ** (octaves - 1 - octave) / (2**octaves - 1)
        return (
            1 / self.size_cells,
            half_edges,
            rows,
            x,
            z,
            1 / spacing,
            y / 2**32,
            amplitude,
            salt,
            octave & 1,
        )

    def _program(
        self, steps: Mapping[int, ProgramStep], first_by_height: int, first_by_cell: int, kept: Sequence[int]
    ) -> Program:
        numbers = {register: number for number, register in enumerate(steps)}
        rows: list[tuple[int, ...]] = []
        octaves: list[tuple[float, ...]] = []
        images: dict[int, int] = {}
        counters: list[int] = []
        for register, (code, operands, varies, first, second) in steps.items():
            if code in (FLAT_NOISE, UPRIGHT_NOISE, WARPED_NOISE):
                own = self._octaves[first]
                first, second = len(octaves), len(octaves) + len(own)
                octaves += own
            elif code == IMAGE:
                first = images.setdefault(first, len(images))
            elif code == DEPTH:
                first = len(counters)
                counters.append(register)
            a, b, c = (*operands, *(operands[:1] or (register,)) * 3)[:3]
            rows.append((code, numbers[a], numbers[b], numbers[c], varies, first, second))
        pictures = [list(self._images.values())[number] for number in images]
        starts = np.cumsum([0, *(picture.size for picture in pictures)])
        described = [
            (start, *picture.shape[::-1], picture.min(), picture.max())
            for start, picture in zip(starts, pictures, strict=False)
        ]
        return Program(
            steps=np.array(rows, np.int64).astype(np.int32).reshape(-1, STEP_FIELDS),
            first_by_height=first_by_height,
            first_by_cell=first_by_cell,
            kept=np.array([numbers[register] for register in kept], np.int32),
            octaves=np.array(octaves, np.float64).reshape(-1, OCTAVE_FIELDS),
            images=np.array(described, np.int64).reshape(-1, 5),
            pixels=np.concatenate([np.empty(0, np.uint16), *(picture.ravel() for picture in pictures)]),
            depth_counters=len(counters),
            reach_up=sum(self._deepest_that_matters(counter, steps.values()) for counter in counters),
        )

    def _deepest_that_matters(self, depth: int, steps: Iterable[ProgramStep]) -> int:
        """The depth from which on all are alike to the steps. For `depth < 3` it is 4."""
        deepest = 0
        for step in steps:
            if depth in step.operands:
                limits = [value for value in map(self.value_of, step.operands) if value is not None]
                is_compared = step.code in _COMPARISONS and limits
                deepest = max(deepest, int(limits[0]) + 1 if is_compared else MAX_DEPTH)
        return min(deepest, MAX_DEPTH)
