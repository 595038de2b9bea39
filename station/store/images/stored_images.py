"""Looking up which images of a part are stored, and how much space all images take."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import islice, takewhile
from pathlib import Path
from typing import Literal

from station.config import StationContext
from station.domain import InputError, OperationError, Outline
from station.store.database.connections import has_table
from station.store.images.index import (
    COMPRESSED_TABLE,
    FRAMES_TABLE,
    HOUR_FORMAT,
    WRITING_UNFINISHED,
    image_index_file,
    image_store_folder,
    image_tables,
    marked_image_bytes,
    oldest_unmarked,
    open_index,
)
from station.store.records.keys import HAS_KEY, POSITION_STEP, frame_key, record_key, split_key
from station.store.records.reading import open_records
from station.store.records.stored_parts import StoredPart

_LOOKED_UP_AT_ONCE = 200
_RECORDS_CHECKED = 20_000
_NOT_IN_INDEX = "they are yet to be written, or their index could not be written or was removed"

FrameStorageState = Literal["none", "kept", "lost", "dropped"]


@dataclass(frozen=True)
class StoredImages:
    """The stored images of one part. `frame_state` and `files` describe its lossless frames, and `why` their loss.

    `files` and `compressed` are by view. `outlines` has the same order as the defects of the whole frame.
    """

    frame_state: FrameStorageState = "none"
    files: Mapping[str, Path] = field(default_factory=dict)
    outlines: Sequence[Outline] = ()
    why: str = ""
    compressed: Mapping[str, Path] = field(default_factory=dict)

    @property
    def images(self) -> Mapping[str, Path]:
        """The best images that exist, for viewing and for training. Only lossless `files` can be inspected again."""
        return self.files or self.compressed


@dataclass(frozen=True)
class ImageUsage:
    """How many images are stored, and their size. `trouble` says why the index cannot be read.

    `kept` counts the parts with lossless frames, and `compressed` those with compressed images. `bytes` is for both
    kinds. It includes `marked_bytes`, which are never deleted. The days are the age of the oldest unmarked images.
    """

    kept: int = 0
    bytes: int = 0
    lost: int = 0
    trouble: str = ""
    compressed: int = 0
    marked_bytes: int = 0
    lossless_days: float = 0
    compressed_days: float = 0


def stored_images_of(context: StationContext, key: str) -> StoredImages:
    """The images of the record with this key. The parts in one frame share them."""
    return _look_up(context, [frame_key(key)])[0]


def with_stored_images(
    context: StationContext, parts: Iterable[StoredPart]
) -> Iterator[tuple[StoredPart, StoredImages]]:
    """Looks up many parts at a time, because opening the index takes far longer than one look-up."""
    waiting = iter(parts)
    while some := list(islice(waiting, _LOOKED_UP_AT_ONCE)):
        yield from zip(some, _look_up(context, [part.frame_key for part in some]), strict=True)


def _look_up(context: StationContext, keys: Sequence[str]) -> list[StoredImages]:
    chosen, listed = "WHERE key IN (SELECT value FROM json_each(?))", (json.dumps(keys),)
    folder = image_store_folder(context)
    rows, compressed = [], []
    try:
        with open_index(context) as index:
            if index:
                rows = index.execute(f"SELECT key, fate, files, outlines, why FROM parts {chosen}", listed).fetchall()
            if index and has_table(index, COMPRESSED_TABLE):
                compressed = index.execute(f"SELECT key, files, outlines FROM compressed {chosen}", listed).fetchall()
    except OperationError as error:
        return [StoredImages("lost", why=str(error))] * len(keys)
    found = {key: _from_row(folder, *row) for key, *row in rows}
    if unlisted := [key for key in keys if key not in found]:
        found |= dict.fromkeys(_due_among(context, unlisted), StoredImages("lost", why=_NOT_IN_INDEX))
    for key, names, outlines in compressed:
        if (image := _from_row(folder, "kept", names, outlines, "")).files:
            found[key] = replace(found.get(key, StoredImages()), compressed=image.files, outlines=image.outlines)
    return [found.get(key, StoredImages()) for key in keys]


def _from_row(folder: Path, state: FrameStorageState, names: str, outlines: str, why: str) -> StoredImages:
    if state != "kept":
        return StoredImages(state, why=why)
    files = {view: folder / name for view, name in json.loads(names).items()}
    if not all(file.is_file() for file in files.values()):
        return StoredImages("lost", why="the file was removed")
    return StoredImages("kept", files, json.loads(outlines))


def keys_with_frames(context: StationContext) -> list[str]:
    """The keys of the parts that have lossless frames, newest first."""
    with open_index(context) as index:
        rows = index.execute("SELECT id, key FROM parts WHERE bytes > 0 AND fate = 'kept'") if index else ()
        return [key for _, key in sorted(rows, reverse=True)]


def image_usage(context: StationContext) -> ImageUsage:
    """Frames that are being written do not count as lost, although the index says so until they are complete."""
    statement = """
        SELECT kept, bytes, lost - coalesce((SELECT why = ? FROM parts ORDER BY id DESC LIMIT 1), 0) FROM totals"""
    try:
        with open_index(context) as index:
            if index is None:
                return ImageUsage()
            kept, size, lost = index.execute(statement, (WRITING_UNFINISHED,)).fetchone()
            used = ImageUsage(
                kept,
                size,
                lost,
                marked_bytes=marked_image_bytes(index),
                lossless_days=_age_in_days(index, FRAMES_TABLE),
            )
            if not has_table(index, COMPRESSED_TABLE):
                return used
            count, more = index.execute("SELECT compressed, compressed_bytes FROM totals").fetchone()
            return replace(
                used, bytes=size + more, compressed=count, compressed_days=_age_in_days(index, COMPRESSED_TABLE)
            )
    except OperationError as error:
        return ImageUsage(trouble=str(error))


def _age_in_days(index: sqlite3.Connection, table: str) -> float:
    for row in oldest_unmarked(index, table, 1):
        age = datetime.now(UTC) - datetime.strptime(row.hour, HOUR_FORMAT).replace(tzinfo=UTC)
        return max(0, age.total_seconds() / 86_400)
    return 0


def pin_images(context: StationContext, key: str, *, pinned: bool) -> None:
    """Sets whether a part's images are protected from deletion for their age or to make room."""
    with suppress(OperationError), open_index(context) as index:
        if index:
            with closing(sqlite3.connect(image_index_file(context))) as writer, writer:
                for table in image_tables(writer):
                    writer.execute(f"UPDATE {table} SET pinned = ? WHERE key = ?", (pinned, key))


def keys_with_frames_due(context: StationContext, stamp: str) -> list[str]:
    """The keys of the last parts from before this session whose frames were to be stored."""
    statement = """
        SELECT stamp, number FROM parts CROSS JOIN sessions ON sessions.id = session
        WHERE parts.id > (SELECT max(id) FROM parts) - ? AND frames_due AND stamp != ? AND number < ?"""
    with open_records(context) as connection:
        return [record_key(*row) for row in connection.execute(statement, (_RECORDS_CHECKED, stamp, POSITION_STEP))]


def unwritten_accepts(context: StationContext, stamp: str, most: int) -> list[str]:
    """The keys of the accepts whose images were waiting, if the line crashed before this session.

    Images are written in order and deleted oldest first, so these are all accepts after the last one with an image.
    """
    statement = """
        SELECT stamp, number FROM parts CROSS JOIN sessions ON sessions.id = session
        WHERE session = (SELECT max(id) FROM sessions WHERE stamp != ?) AND stopped IS NULL AND offered = 'accept'
        AND purpose = 'production' AND number < ? ORDER BY number DESC LIMIT ?"""
    with open_records(context) as connection:
        keys = [record_key(*row) for row in connection.execute(statement, (stamp, POSITION_STEP, most))]
    found = zip(keys, _look_up(context, keys), strict=True)
    return [key for key, images in takewhile(lambda each: not each[1].compressed, found) if not images.files]


def _due_among(context: StationContext, keys: Sequence[str]) -> list[str]:
    statement = f"SELECT 1 FROM parts WHERE {HAS_KEY} AND frames_due"
    with suppress(InputError), open_records(context) as connection:
        return [key for key in keys if connection.execute(statement, split_key(key)).fetchall()]
    return []
