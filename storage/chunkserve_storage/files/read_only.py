"""Reading a folder without changing it: it may be read-only, or of an earlier format, or in use."""

import shutil
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from chunkserve_storage.files import history, journal
from chunkserve_storage.files.store import FileStore
from chunkserve_storage.locks import FileLock
from chunkserve_storage.store import StoreError


def open_read_only(folder: Path) -> FileStore:
    with suppress(OSError, StoreError):
        return FileStore(folder, is_read_only=True)
    return _WithOwnJournal(folder)


class _WithOwnJournal(FileStore):
    """For a journal that must first be made, upgraded or recovered, as that of a running server need not."""

    def __init__(self, folder: Path) -> None:
        self._scratch = TemporaryDirectory(prefix="chunkserve-")
        try:
            scratch = Path(self._scratch.name)
            _copy_database(folder, journal.FILE_NAME, journal.LOCK_PATH, scratch)
            # History may be large, so it is read in place unless it must be made or recovered.
            is_sound = [path.name for path in folder.glob(f"{history.FILE_NAME}*")] == [history.FILE_NAME]
            if not is_sound:
                _copy_database(folder, history.FILE_NAME, history.LOCK_PATH, scratch)
            super().__init__(
                folder,
                is_read_only=True,
                own_journal_in=scratch,
                own_history_in=None if is_sound else scratch,
            )
        except BaseException:
            self._scratch.cleanup()
            raise

    def close(self) -> None:
        super().close()
        self._scratch.cleanup()


def _copy_database(folder: Path, name: str, lock_name: str, scratch: Path) -> None:
    with ExitStack() as stack:
        if (lock_path := folder / lock_name).exists():
            stack.enter_context(stack.enter_context(closing(FileLock(lock_path))).held(shared=True))
        for path in folder.glob(f"{name}*"):
            shutil.copyfile(path, scratch / path.name)
