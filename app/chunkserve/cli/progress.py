"""Progress of long work, on standard error: a bar on a terminal, plain lines anywhere else."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

Item = TypeVar("Item")
Advance = Callable[[int], None]

SECONDS_BETWEEN_LINES = 2.0


@contextmanager
def progress(title: str, total: int, unit: str = "chunks") -> Iterator[Advance]:
    """Yields a function to call, from one thread, with the number of units just finished."""
    show = _bar if sys.stderr.isatty() else _lines
    with show(title, total, unit) as advance:
        yield advance


def track(items: Iterable[Item], title: str, total: int, unit: str = "chunks") -> Iterator[Item]:
    """The same items, each counted as one unit."""
    with progress(title, total, unit) as advance:
        for item in items:
            yield item
            advance(1)


@contextmanager
def _bar(title: str, total: int, unit: str) -> Iterator[Advance]:
    # Imported here, as scripts should not wait for a library that draws nothing for them.
    from rich import progress as bars
    from rich.console import Console

    with bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TextColumn("{task.completed:,} of {task.total:,} " + unit),
        bars.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task(title, total=total)
        yield lambda count: bar.advance(task, count)


@contextmanager
def _lines(title: str, total: int, unit: str) -> Iterator[Advance]:
    """Quick work prints nothing."""
    done = 0
    last_line_at = time.monotonic()

    def advance(count: int) -> None:
        nonlocal done, last_line_at
        done += count
        if time.monotonic() - last_line_at >= SECONDS_BETWEEN_LINES:
            last_line_at = time.monotonic()
            percent = 100 * done // max(total, 1)
            print(f"{title}: {done:,} of {total:,} {unit} ({percent}%)", file=sys.stderr, flush=True)

    yield advance


def warn(*warnings: str) -> None:
    for warning in warnings:
        print(f"chunkserve: warning: {warning}", file=sys.stderr, flush=True)
