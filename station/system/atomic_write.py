"""Files in the data folder that are whole or absent, and that the station's own user can open."""

import os
import secrets
import sys
import time
from contextlib import suppress
from pathlib import Path

# Windows will not replace a file that another process, or a virus scanner, is reading.
_READER_PAUSES_S: tuple[float, ...] = (0.01, 0.05, 0.2, 0.5) if sys.platform == "win32" else ()


def write_flushed(path: Path, *pieces: bytes | memoryview) -> None:
    with path.open("wb") as file:
        file.writelines(pieces)
        file.flush()
        os.fsync(file.fileno())


def write_atomically(path: Path, data: bytes) -> None:
    """On the disk when it returns, so that a power cut leaves no empty file under the name."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{secrets.token_hex(8)}.part")
    try:
        write_flushed(draft, data)
        put_in_place(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def put_in_place(draft: Path, path: Path) -> None:
    for pause_s in _READER_PAUSES_S:
        with suppress(PermissionError):
            draft.replace(path)
            return
        time.sleep(pause_s)
    draft.replace(path)


def create_private(path: Path) -> None:
    """An empty file that only its owner can read, unless one is there. Root makes it for the folder's owner."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        path.touch(0o600, exist_ok=False)
    except FileExistsError:
        if sys.platform != "win32" and path.stat().st_mode & 0o077:
            path.chmod(0o600)
    else:
        if sys.platform != "win32" and os.geteuid() == 0:
            folder = path.parent.stat()
            os.chown(path, folder.st_uid, folder.st_gid)
