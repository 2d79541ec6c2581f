"""Writing files so that they survive a crash, and knowing when the disk is full."""

import ctypes
import errno
import fcntl
import os
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from chunkserve_storage.store import DiskFull, StoreError

MIB = 1 << 20
GIB = 1 << 30
# What can be made again leaves this many for edits, or half of all.
RESERVED_INODES = 1 << 18


def free_bytes(folder: Path) -> int:
    """A file system that has run out of inodes has no room, whatever its blocks say."""
    status = os.statvfs(folder)
    return 0 if status.f_files and not status.f_favail else status.f_bavail * status.f_frsize


def spare_bytes(folder: Path, reserved_bytes: int) -> int:
    """The room for files that can be made again, each of which takes an inode and a block or more."""
    status = os.statvfs(folder)
    spare = status.f_bavail * status.f_frsize - reserved_bytes
    if status.f_files:
        spare = min(spare, (status.f_favail - min(RESERVED_INODES, status.f_files // 2)) * status.f_frsize)
    return max(spare, 0)


@contextmanager
def naming_disk_errors(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise DiskFull("the world's disk is full") from error
        raise StoreError(f"cannot use {error.filename or folder}: {error.strerror}") from error


def staging_path(path: Path | str) -> str:
    folder, slash, name = str(path).rpartition(os.sep)
    return f"{folder}{slash}.{name}.new"


def no_check() -> None:
    pass


def replace_durably(
    contents: Mapping[Path, bytes] | Mapping[str, bytes],
    *,
    mode: int = 0o666,
    in_world: bool = False,
    check: Callable[[], None] = no_check,
) -> None:
    """Give each file its new content, whole or not at all. The caller keeps other writers out.

    What is made `in_world` belongs to the owner of the folder around it. `check` raises if the paths have
    come to lead elsewhere.
    """
    # Paths are text here, as handling a `Path` takes as long as writing a small file.
    staged: dict[str, str] = {}
    descriptors: list[int] = []
    try:
        for path, content in contents.items():
            check()
            staged[str(path)] = staging = staging_path(path)
            descriptors.append(create_file(staging, mode=mode, in_world=in_world))
            write_all(descriptors[-1], content)
        # Syncing only after all writes lets the file system cover many files with one commit of its own.
        sync_files(descriptors)
        # A folder that is swapped in after this lacks the staged files, so no rename can touch it.
        check()
        for target, staging in staged.items():
            os.replace(staging, target)  # noqa: PTH105
    except BaseException:
        for staging in staged.values():
            with suppress(OSError):
                Path(staging).unlink()
        raise
    finally:
        for descriptor in descriptors:
            os.close(descriptor)
    for folder in set(map(os.path.dirname, staged)):
        sync_folder(folder or ".")


def create_file(path: str, *, mode: int = 0o666, in_world: bool) -> int:
    """Opens it empty for writing, and makes its folder if that is missing."""
    flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
    try:
        descriptor = os.open(path, flags, mode)
    except FileNotFoundError:
        make_folder(Path(path).parent, in_world=in_world)
        descriptor = os.open(path, flags, mode)
    if in_world:
        inherit_owner(path)
    return descriptor


def replace_quickly(path: str, content: bytes) -> None:
    """For what can be made again: a power cut may spoil it. Others may be writing the same file."""
    staged = f"{path}.{os.getpid()}-{threading.get_ident()}"
    descriptor = create_file(staged, in_world=True)
    try:
        write_all(descriptor, content)
        os.replace(staged, path)  # noqa: PTH105
    except OSError:
        Path(staged).unlink(missing_ok=True)
        raise
    finally:
        os.close(descriptor)


def write_all(descriptor: int, content: bytes) -> None:
    while content:
        content = content[os.write(descriptor, content) :]


def make_folder(folder: Path, *, in_world: bool = False) -> None:
    if not folder.is_dir():
        make_folder(folder.parent, in_world=in_world)
        folder.mkdir(exist_ok=True)
        if in_world:
            inherit_owner(folder)
        sync_folder(folder.parent)


def inherit_owner(path: Path | str) -> None:
    """Without this, one command run as root would leave files that the server's own user cannot replace."""
    if os.geteuid() == 0:
        with suppress(OSError):
            if (parent := os.stat(os.path.dirname(path) or ".")).st_uid != 0:  # noqa: PTH116, PTH120
                os.chown(path, parent.st_uid, parent.st_gid, follow_symlinks=False)


def sync_folder(folder: Path | str) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        sync_files([descriptor])
    finally:
        os.close(descriptor)


def sync_disk(folder: Path) -> bool:
    """Syncs the whole file system that the folder is on. Returns False on a system that has no such call."""
    if (syncfs := getattr(ctypes.CDLL(None, use_errno=True), "syncfs", None)) is None:
        return False
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        if syncfs(descriptor):
            raise OSError(number := ctypes.get_errno(), os.strerror(number))
    finally:
        os.close(descriptor)
    return True


def sync_files(descriptors: Sequence[int]) -> None:
    """They are on one disk."""
    for descriptor in descriptors:
        os.fsync(descriptor)
    # On macOS, fsync stops at the drive's cache. This empties it, except on shares, which have none.
    if descriptors and (full_sync := getattr(fcntl, "F_FULLFSYNC", None)):
        try:
            fcntl.fcntl(descriptors[-1], full_sync)
        except OSError as error:
            if error.errno not in (errno.ENOTSUP, errno.EINVAL, errno.ENOTTY):
                raise
