"""Makes a throwaway world from a terrain file, and makes it anew whenever the file is saved."""

import shutil
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from chunkserve.cli.main import describe_error
from chunkserve.cli.progress import progress, warn
from chunkserve.errors import Problem
from chunkserve.http.application import Application
from chunkserve.http.parts import Parts
from chunkserve.settings import Settings
from chunkserve.world.cloning.cloning import CloneOptions, clone_world
from chunkserve.world.config.schema import WorldOptions
from chunkserve.world.config.start_checks import check_hand_edit
from chunkserve.world.terrain_files.documents import TerrainFile
from chunkserve.world.terrain_files.reading import read_terrain
from chunkserve.world.world import OpenWorld, open_world
from chunkserve_storage.opening import open_to_read
from chunkserve_storage.store import StoreError

# Unlike a watch, polling also sees files on shared folders and in containers.
_POLL_SECONDS = 0.03
# Some editors remove or empty a file before they write it.
_ABSENCE_SECONDS = 0.5

_Version = tuple[int, int, int] | None


class Preview:
    """A temporary world that is made again whenever its terrain file is saved."""

    def __init__(self, path: Path, settings: Settings, over: str | None = None) -> None:
        """Each world is a folder in `settings.world`. With `over`, it is a clone of the world there."""
        self._path, self._settings, self._over = path, settings, over
        self._versions: dict[Path, _Version] = {}
        self._made = 0
        self._stopping = threading.Event()
        self._follower: threading.Thread | None = None
        # Requests under way may still read the last of these.
        self._replaced: deque[Parts] = deque()

    def make_first_world(self) -> tuple[Settings, OpenWorld]:
        """While the file has a mistake, this says so and waits for the next save."""
        while True:
            try:
                file = self._read()
            except Problem as mistake:
                print(f"chunkserve: {describe_error(mistake)}", file=sys.stderr, flush=True)
                print(f"Waiting for {self._path} to be saved again.", flush=True)
                self._await_save()
            else:
                return self._make_world(file)

    def _read(self) -> TerrainFile:
        self._versions = {self._path: _version(self._path)}
        return read_terrain(self._path, lambda named: self._versions.setdefault(named, _version(named)))

    def _make_world(self, file: TerrainFile) -> tuple[Settings, OpenWorld]:
        warn(*file.warnings)
        self._made += 1
        settings = self._settings.model_copy(update={"world": self._settings.world / str(self._made)})
        if self._over is None:
            return settings, open_world(settings.location, WorldOptions(settings.seed, file=file))
        check_hand_edit(self._over)
        with closing(open_to_read(self._over)) as source:
            options = CloneOptions(file, force=True)
            cloned = clone_world(source, settings.location, options, lambda total: progress("Cloning", total))
        if cloned.chunks_at_risk:
            warn(cloned.describe_risk())
        return settings, open_world(settings.location)

    def follow(self, application: Application) -> None:
        self._follower = threading.Thread(target=self._follow, args=[application], name="preview")
        self._follower.start()

    def close(self) -> None:
        self._stopping.set()
        if self._follower:
            self._follower.join()
        self._discard(keep=0)

    def _follow(self, application: Application) -> None:
        while self._await_save():
            started = time.perf_counter()
            with _reporting_to(application):
                self._replaced.append(application.replace(*self._make_world(self._read())))
                print(f"{self._path}: made anew in {time.perf_counter() - started:.2f} s", flush=True)
            self._discard(keep=1)

    def _await_save(self) -> bool:
        """Until the files have changed and come to rest. False if the preview stops first."""
        last, changed_at = self._versions, 0.0
        while not self._stopping.wait(_POLL_SECONDS):
            now = {path: _version(path) for path in self._versions}
            is_there = (version := now[self._path]) is not None and version[0] > 0
            if now != last:
                last, changed_at = now, time.monotonic()
            elif now != self._versions and (is_there or time.monotonic() - changed_at > _ABSENCE_SECONDS):
                return True
        return False

    def _discard(self, keep: int) -> None:
        while len(self._replaced) > keep:
            parts = self._replaced.popleft()
            parts.close()
            shutil.rmtree(parts.settings.world, ignore_errors=True)


@contextmanager
def _reporting_to(application: Application) -> Iterator[None]:
    try:
        yield
    except (Problem, StoreError, OSError) as error:
        mistake = describe_error(error)
        print(f"chunkserve: {mistake}", file=sys.stderr, flush=True)
        application.show_mistake(mistake)


def _version(path: Path) -> _Version:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ino
