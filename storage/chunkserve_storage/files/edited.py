"""The files in `edited/`. Whoever changes them holds the world's write lock."""

import itertools
import shutil
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from chunkserve_storage.chunk_files import (
    BadFrame,
    chunk_path,
    chunk_path_text,
    decode,
    read_frame,
    subfolders_of,
)
from chunkserve_storage.disk import make_folder, no_check, replace_durably, sync_folder
from chunkserve_storage.reading import TooLarge, read_limited
from chunkserve_storage.store import Damaged, digest_of

FOLDER_NAME = "edited"


class EditedFiles:
    """The chunk files of a world's folder."""

    def __init__(self, world_folder: Path, check: Callable[[], None] = no_check) -> None:
        """`check` raises if another world has taken the folder's place."""
        self._folder = world_folder / FOLDER_NAME
        self._set_aside_folder = world_folder / "damaged"
        self._revision_path = self._folder / "revision"
        self._check = check

    def subfolders_changed_since(self, time_ns: int) -> list[Path]:
        return [path for path in subfolders_of(self._folder) if path.stat().st_ctime_ns >= time_ns]

    def frame(self, key: int) -> bytes:
        try:
            return read_frame(chunk_path_text(self._folder, key), key)
        except FileNotFoundError:
            raise Damaged(key, "its file is missing") from None
        except (PermissionError, IsADirectoryError) as error:
            raise Damaged(key, f"its file cannot be read ({error.strerror})") from None

    def digest(self, key: int) -> bytes:
        """For a damaged file, a digest that no cells have: the chunk stays edited, and reading it fails."""
        try:
            return digest_of(key, decode(self.frame(key), key))
        except (Damaged, BadFrame):
            return digest_of(key, b"")

    def write(self, frames: Mapping[int, bytes]) -> None:
        contents = {chunk_path_text(self._folder, key): frame for key, frame in frames.items()}
        replace_durably(contents, in_world=True, check=self._check)

    def remove(self, keys: Iterable[int]) -> None:
        paths = [path for key in keys if (path := chunk_path(self._folder, key)).parent.exists()]
        for path in paths:
            self._check()
            path.unlink(missing_ok=True)
        for subfolder in {path.parent for path in paths}:
            sync_folder(subfolder)

    def set_aside(self, key: int) -> None:
        path = chunk_path(self._folder, key)
        if path.exists():
            self._check()
            make_folder(self._set_aside_folder, in_world=True)
            names = itertools.chain([path.name], (f"{path.name}.{copy}" for copy in itertools.count(2)))
            targets = (self._set_aside_folder / name for name in names)
            path.rename(next(target for target in targets if not target.exists()))
            sync_folder(self._set_aside_folder)
            sync_folder(path.parent)

    def remove_all(self) -> None:
        if self._folder.exists():
            shutil.rmtree(self._folder)

    def saved_revision(self) -> int:
        """The revision at the last clean stop, from which a rebuilt journal counts on."""
        try:
            return int(read_limited(self._revision_path, max_bytes=64))
        except (FileNotFoundError, ValueError, TooLarge):
            return 0

    def save_revision(self, revision: int) -> None:
        if revision != self.saved_revision():
            replace_durably({self._revision_path: b"%d\n" % revision}, in_world=True, check=self._check)
