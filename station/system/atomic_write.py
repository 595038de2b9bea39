"""Writing files and folders so that a reader, or a power cut, finds either the old or the complete new content."""

import os
import secrets
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

PRIVATE_MODE = 0o600
# Windows does not replace a file while another process, such as a virus scanner, is reading it.
_RETRY_PAUSES_S: tuple[float, ...] = (0.01, 0.05, 0.2, 0.5) if sys.platform == "win32" else ()


@contextmanager
def open_atomically(path: Path, *, private: bool = False, durable: bool = True) -> Iterator[BinaryIO]:
    """Opens a hidden file for writing, which replaces `path` when the block ends without an error.

    Only the owner can read a `private` file. A file that is not `durable` is not flushed to the disk. Writing it
    never delays the line's commits, but a power cut may leave it empty.
    """
    temporary = path.with_name(f".{secrets.token_hex(8)}.part")
    try:
        if private:
            create_private(temporary)
        with temporary.open("wb") as file:
            yield file
            if durable:
                flush_file(file)
        rename_into_place(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)


def write_atomically(path: Path, data: bytes, *, private: bool = False, durable: bool = True) -> None:
    """Writes these bytes as `open_atomically` does. It creates the folder if that is missing."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with open_atomically(path, private=private, durable=durable) as file:
        file.write(data)


def rename_into_place(source: Path, target: Path) -> None:
    """Gives a finished file or folder its final name in one step."""
    for pause_s in _RETRY_PAUSES_S:
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(pause_s)
    source.replace(target)


def write_flushed(path: Path, *pieces: bytes | memoryview) -> None:
    """Writes a file in place and flushes it. This is not atomic, so use it only where no reader looks yet."""
    with path.open("wb") as file:
        file.writelines(pieces)
        flush_file(file)


def flush_file(file: BinaryIO) -> None:
    file.flush()
    os.fsync(file.fileno())


def flush_folder(folder: Path | str) -> None:
    """Makes the names in a folder survive a power cut. Windows has no call for this."""
    if os.name != "nt":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def flush_folders(top: Path) -> None:
    for folder, _, _ in os.walk(top):
        flush_folder(folder)


def create_private(path: Path) -> None:
    """Creates an empty file that only its owner can read. A file that exists gets that mode."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        path.touch(PRIVATE_MODE, exist_ok=False)
    except FileExistsError:
        if sys.platform != "win32" and path.stat().st_mode & 0o077:
            path.chmod(PRIVATE_MODE)
    else:
        give_to_owner_of(path.parent, path)


def give_to_owner_of(folder: Path, path: Path) -> None:
    """When root runs a command, what it creates must belong to the user who owns the station's folder."""
    if sys.platform != "win32" and os.geteuid() == 0:
        owner = folder.stat()
        os.chown(path, owner.st_uid, owner.st_gid, follow_symlinks=False)
