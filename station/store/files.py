"""Files in the data folder that are whole or absent, and that the station's own user can open."""

import os
import secrets
import sys
from pathlib import Path


def write_flushed(path: Path, data: bytes) -> None:
    with path.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def write_whole(path: Path, data: bytes) -> None:
    """On the disk when it returns, so that a power cut leaves no empty file under the name."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{secrets.token_hex(8)}.part")
    try:
        write_flushed(draft, data)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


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
