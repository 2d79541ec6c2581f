"""The files in `edited/`. Whoever changes them holds the world's write lock."""

import itertools
import shutil
from collections.abc import Mapping
from pathlib import Path

from chunkserve_storage.chunk_files import BadFrame, chunk_path, chunk_path_text, decode, keys_in, read_frame
from chunkserve_storage.disk import make_folder, replace_durably, sync_folder
from chunkserve_storage.store import Damaged, digest_of


class EditedFiles:
    def __init__(self, world_folder: Path) -> None:
        self._folder = world_folder / "edited"
        self._set_aside_folder = world_folder / "damaged"
        self._revision_path = self._folder / "revision"

    def present_keys(self) -> set[int]:
        return set(keys_in(self._folder))

    def frame(self, key: int) -> bytes:
        try:
            return read_frame(chunk_path_text(self._folder, key))
        except FileNotFoundError:
            raise Damaged(key, "its file is missing") from None
        except (PermissionError, IsADirectoryError) as error:
            raise Damaged(key, f"its file cannot be read ({error.strerror})") from None

    def digest(self, key: int) -> bytes:
        """For a damaged file, a digest that no cells have: the chunk stays edited, and reading it fails."""
        try:
            return digest_of(key, decode(self.frame(key)))
        except (Damaged, BadFrame):
            return digest_of(key, b"")

    def write(self, frames: Mapping[int, bytes]) -> None:
        replace_durably(
            {chunk_path(self._folder, key): frame for key, frame in frames.items()}, in_world=True
        )

    def set_aside(self, key: int) -> None:
        path = chunk_path(self._folder, key)
        if path.exists():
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
            return int(self._revision_path.read_bytes())
        except (FileNotFoundError, ValueError):
            return 0

    def save_revision(self, revision: int) -> None:
        if revision != self.saved_revision():
            replace_durably({self._revision_path: b"%d\n" % revision}, in_world=True)
