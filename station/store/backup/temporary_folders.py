"""Hidden folders for a backup or restore that is not complete yet. The next run removes what a killed one left."""

import secrets
import shutil
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from station.domain import InputError
from station.system import flush_folder, flush_folders, give_to_owner_of

PREFIX = ".station-draft-"


@contextmanager
def temporary_folder_in(parent: Path) -> Iterator[Path]:
    """Creates a folder that only its owner can enter. Whatever is still in it at the end is removed."""
    temporary = parent / f"{PREFIX}{secrets.token_hex(8)}"
    lock = temporary.with_suffix(".lock")
    lock.touch(0o600)
    try:
        with closing(sqlite3.connect(lock, timeout=0)) as connection:
            _try_lock(connection)
            temporary.mkdir(0o700)
            yield temporary
    finally:
        _remove(lock)


@contextmanager
def fill_folders_atomically(places: Sequence[Path], last: str) -> Iterator[list[Path]]:
    """Gives a temporary folder for each new or empty one. At the end, all contents are moved there, or none.

    The file named `last` is moved last. The temporary folders are inside, as a service's user may not own the parent.
    """
    with ExitStack() as undo:
        for place in places:
            if not place.exists():
                place.mkdir(0o700)
                undo.callback(place.rmdir)
            remove_abandoned_folders(place)
        with ExitStack() as stack:
            made = [stack.enter_context(temporary_folder_in(place)) for place in places]
            yield made
            for temporary in made:
                require_empty_target(temporary.parent)
                for path in temporary.rglob(
                    "*"
                ):  # the folder itself stays root's, which keeps other users out meanwhile
                    give_to_owner_of(temporary.parent, path)
                flush_folders(temporary)
            for path in sorted(
                (path for temporary in made for path in temporary.iterdir()), key=lambda p: p.name == last
            ):
                undo.callback(_delete, path.rename(path.parent.with_name(path.name)))
                flush_folder(path.parent.parent)
        undo.pop_all()
    for place in places:
        with suppress(PermissionError):
            flush_folder(place.parent)


def require_empty_target(place: Path) -> None:
    """A folder counts as empty if it has only a disk's `lost+found` and temporary folders."""
    require_parent(place)
    names = (path.name for path in place.iterdir()) if place.exists() else ()
    if other := next((name for name in names if name != "lost+found" and not name.startswith(PREFIX)), None):
        raise InputError(f"{place} is not empty, as it holds {other!r}. Name a new or empty folder")


def require_parent(place: Path) -> None:
    if not place.parent.is_dir():
        raise InputError(f"{place.parent}: There is no such folder. Is its disk mounted?")


def remove_abandoned_folders(parent: Path) -> None:
    for lock in parent.glob(f"{PREFIX}*.lock"):
        with suppress(sqlite3.Error, OSError):
            with closing(sqlite3.connect(lock, timeout=0)) as connection:
                is_abandoned = _try_lock(connection)
            if is_abandoned:
                _remove(lock)


def _try_lock(connection: sqlite3.Connection) -> bool:
    """Takes SQLite's lock, because that works on every system and ends with its process."""
    with suppress(sqlite3.Error):
        connection.execute("PRAGMA journal_mode = OFF")
        connection.execute("BEGIN EXCLUSIVE")
    return connection.in_transaction


def _remove(lock: Path) -> None:
    shutil.rmtree(lock.with_suffix(""), ignore_errors=True)
    lock.unlink(missing_ok=True)


def _delete(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink()
