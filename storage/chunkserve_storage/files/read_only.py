"""Reading a folder without changing it: it may be read-only, or of an earlier format, or in use."""

import shutil
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from chunkserve_storage.files import journal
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
            _copy_journal(folder, Path(self._scratch.name))
            super().__init__(folder, is_read_only=True, own_journal_in=Path(self._scratch.name))
        except BaseException:
            self._scratch.cleanup()
            raise

    def close(self) -> None:
        super().close()
        self._scratch.cleanup()


def _copy_journal(folder: Path, scratch: Path) -> None:
    with ExitStack() as stack:
        if (lock_path := folder / journal.LOCK_PATH).exists():
            stack.enter_context(stack.enter_context(closing(FileLock(lock_path))).held(shared=True))
        for path in folder.glob(f"{journal.FILE_NAME}*"):
            shutil.copyfile(path, scratch / path.name)
