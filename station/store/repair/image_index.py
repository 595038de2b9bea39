"""Checking the image store's index, and rebuilding it from the image files."""

import json
import re
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from functools import cache, partial
from pathlib import Path

from station.config import StationContext
from station.domain import InputError
from station.recipe import View
from station.store.audit.marks import all_marks
from station.store.database.damage import DamagedFile, check_database
from station.store.database.migrations import migrate
from station.store.database.replacing import replace_database, temporary_database
from station.store.images.index import (
    BLOCK_BYTES,
    INDEX_MIGRATIONS,
    INDEX_MODE,
    hour_folders,
    image_index_file,
    image_store_folder,
    require_index,
)
from station.store.recipe_archive import load_archived_recipe
from station.store.records.keys import frame_key, split_key
from station.store.records.reading import query_records
from station.store.repair.databases import RepairResult
from station.store.repair.raw_pages import raw_rows

_IMAGE = re.compile(r"(?P<key>[0-9a-f]+-[0-9]+)\.(?P<number>[0-9]+)\.(?P<kind>tiff|jpg|png)")
_INSERT_FRAMES = """
    INSERT OR IGNORE INTO parts (key, fate, why, pinned, bytes, files, outlines) VALUES (?, 'kept', '', ?, ?, ?, ?)"""
_INSERT_COMPRESSED = "INSERT OR IGNORE INTO compressed (key, pinned, bytes, files, outlines) VALUES (?, ?, ?, ?, ?)"

_Images = dict[int, Path]
"""One part's lossless frames or compressed images, by the view number in their names."""


def check_image_index(context: StationContext, *, quickly: bool = False) -> None:
    """Raises DamagedFile if the index is damaged, or missing although there are images."""
    if require_index(context):
        check_database(image_index_file(context), quickly=quickly)


def rebuild_index_if_damaged(context: StationContext, *, quickly: bool = False) -> RepairResult | None:
    """Checks the index, and rebuilds it if needed. Nobody else may store images meanwhile."""
    try:
        check_image_index(context, quickly=quickly)
    except DamagedFile as damage:
        return rebuild_index(context, damage)
    return None


def rebuild_index(context: StationContext, damage: DamagedFile) -> RepairResult:
    """Replaces the damaged index. Nobody else may store images meanwhile."""
    with temporary_database(damage.path, INDEX_MODE) as temporary:
        count = write_index(context, temporary)
        kept = replace_database(context.database.parent, damage.path, temporary)
    return RepairResult(damage.path, damage.why, f"the index was rebuilt from the images of {count:,} parts", kept)


def write_index(context: StationContext, path: Path) -> int:
    """Writes a new index of the image files, and counts their parts. It needs the marks in the audit database."""
    with closing(sqlite3.connect(path)) as index:
        migrate(index, INDEX_MIGRATIONS)
        with index:
            return _fill(context, index)


def _fill(context: StationContext, index: sqlite3.Connection) -> int:
    folder, marked, count = image_store_folder(context), set(map(frame_key, all_marks(context))), 0
    names, outlines = _from_old_index(image_index_file(context))
    views_of = cache(partial(_views, context))
    for found in _images_by_hour(context):
        parts = _records_of(context, found)
        # The order of the rows is the order in which images are deleted.
        for key in sorted(found, key=lambda key: parts[key][0] if key in parts else 0):
            views, (frames, compressed) = views_of(parts[key][1]) if key in parts else (), found[key]
            # Older software, which stored no compressed images, numbered the frames as the cameras delivered them.
            is_ordered = bool(compressed) or len({view.camera for view in views}) == 1
            for statement, images in ((_INSERT_FRAMES, frames), (_INSERT_COMPRESSED, compressed)):
                with suppress(FileNotFoundError):  # a running line may delete images meanwhile
                    files = _by_view(folder, images, views if is_ordered else (), names)
                    size = sum(-(-file.stat().st_size // BLOCK_BYTES) * BLOCK_BYTES for file in images.values())
                    row = key, key in marked, size, json.dumps(files), outlines.get(key, "[]")
                    index.executemany(statement, [row] if images else [])
            count += 1
    return count


def _records_of(context: StationContext, keys: Collection[str]) -> dict[str, tuple[int, str]]:
    """Each part's record ID and recipe version. A backup needs these also from records that are not upgraded yet."""
    statement = """
        SELECT stamp || '-' || number AS key, parts.id, recipe_version FROM json_each(?) AS wanted
        CROSS JOIN sessions ON stamp = json_extract(value, '$[0]')
        CROSS JOIN parts ON session = sessions.id AND number = json_extract(value, '$[1]')"""
    wanted = json.dumps(list(map(split_key, keys)))
    rows = query_records(context.database, statement, wanted) if keys and context.database.is_file() else []
    return {row["key"]: (row["id"], row["recipe_version"]) for row in rows}


def _images_by_hour(context: StationContext) -> Iterator[dict[str, tuple[_Images, _Images]]]:
    """Each part's lossless frames and compressed images. A part's files may lie in the folders of two hours."""
    earlier: dict[str, tuple[_Images, _Images]] = {}
    for folder in sorted(hour_folders(context)):
        found: dict[str, tuple[_Images, _Images]] = defaultdict(lambda: ({}, {}))
        for file in folder.glob("*"):
            if name := _IMAGE.fullmatch(file.name):
                images = earlier.get(name["key"]) or found[name["key"]]
                images[name["kind"] != "tiff"][int(name["number"])] = file
        yield earlier
        earlier = found
    yield earlier


def _by_view(folder: Path, images: _Images, views: Sequence[View], known: Mapping[str, str]) -> dict[str, str]:
    """An image whose view is not known is named by its number, so that it is never inspected as another view."""
    is_complete = set(images) == set(range(1, len(views) + 1))
    names = {number: file.relative_to(folder).as_posix() for number, file in sorted(images.items())}
    return {
        known.get(name) or (views[number - 1].name if is_complete else f"image-{number}"): name
        for number, name in names.items()
    }


def _views(context: StationContext, version: str) -> Sequence[View]:
    with suppress(InputError):
        return load_archived_recipe(context, version).recipe.views
    return ()


def _from_old_index(index: Path) -> tuple[dict[str, str], dict[str, str]]:
    """Reads from the damaged index what the files cannot tell: each frame's view, and each part's outlines."""
    views: dict[str, str] = {}
    outlines: dict[str, str] = {}
    for _, row in raw_rows(index):
        match row:
            case [None, str(key), *_, str(files), str(drawn)]:
                with suppress(ValueError, AttributeError):
                    views |= {name: view for view, name in json.loads(files).items() if name.endswith(".tiff")}
                    if json.loads(drawn):
                        outlines[key] = drawn
    return views, outlines
