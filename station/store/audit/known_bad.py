"""The defective parts that a recipe's releases were tested on. The archive keeps a copy of their images."""

import json
import sqlite3
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from station.config import StationContext
from station.domain import Actor, Array, OperationError
from station.store.audit.audit_database import insert_audit_entry, open_audit_database
from station.store.audit.schema import KNOWN_BAD_PARTS_TOPIC
from station.store.free_space import DISK_RESERVE_BYTES, free_bytes
from station.system import encode_image, stored_time, write_atomically


@dataclass(frozen=True)
class KnownBadPart:
    """A defective part for testing releases. `images` has each view's pixel digest, and `cameras` its camera serial.

    `stopped` says that a released version did not accept it. It gets its `id` and `time` when it is first stored.
    """

    name: str
    part: str | None
    images: Mapping[str, str]
    cameras: Mapping[str, str]
    simulated: bool
    stopped: bool
    id: int = 0
    time: datetime | None = None


def known_bad_image_file(context: StationContext, digest: str) -> Path:
    return context.database.with_name("archive") / "known-bad" / f"{digest}.png"


def save_known_bad_image(context: StationContext, digest: str, frame: Array) -> None:
    """Archives an image. Raises OSError, also if the copy would take the space that the records need."""
    file, data = known_bad_image_file(context, digest), encode_image(frame, ".png")
    if file.is_file() and file.read_bytes() == data:
        return
    if free_bytes(context.database.parent) - len(data) < DISK_RESERVE_BYTES:
        raise OSError(f"The disk of {context.database.parent} is nearly full. Free some space on it")
    write_atomically(file, data)


def known_bad_parts(context: StationContext, recipe: str) -> list[KnownBadPart]:
    with open_audit_database(context, KNOWN_BAD_PARTS_TOPIC) as connection:
        rows = connection.execute("SELECT * FROM known_bad_parts WHERE recipe = ? ORDER BY id", (recipe,))
        return list(map(_part, rows))


def add_known_bad_parts(context: StationContext, recipe: str, parts: Sequence[KnownBadPart]) -> None:
    """Save their images before calling this. A part that is already known keeps its number."""
    with open_audit_database(context, KNOWN_BAD_PARTS_TOPIC, write=True) as connection:
        _add(connection, recipe, parts)


def copy_known_bad_parts(
    context: StationContext, actor: Actor, source: str, recipe: str, parts: Sequence[KnownBadPart]
) -> None:
    """Adds another recipe's parts, except those that this recipe has, or that a person removed from it."""
    statement = """
        SELECT images FROM known_bad_parts WHERE recipe = ?1 UNION ALL
        SELECT json_extract(before, '$.images') FROM audit WHERE action = 'release.remove_bad_part' AND subject = ?1"""
    with open_audit_database(context, KNOWN_BAD_PARTS_TOPIC, write=True) as connection:
        known = {_pixels(json.loads(images)) for (images,) in connection.execute(statement, (recipe,))}
        if new := [part for part in parts if _pixels(part.images) not in known]:
            _add(connection, recipe, new)
            insert_audit_entry(
                connection, actor, "release.copy_bad_parts", recipe, None, {"from": source, "parts": len(new)}
            )


def _add(connection: sqlite3.Connection, recipe: str, parts: Sequence[KnownBadPart]) -> None:
    statement = """
        INSERT INTO known_bad_parts (time, recipe, pixels, name, part, images, cameras, simulated, stopped)
        VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)
        ON CONFLICT (recipe, pixels) DO UPDATE SET stopped = stopped OR excluded.stopped,
        images = excluded.images, cameras = excluded.cameras, simulated = excluded.simulated"""
    for each in parts:
        # As JSON, since a file's name need not be valid Unicode.
        texts = map(json.dumps, (each.name, each.part, each.images, each.cameras))
        values = (stored_time(each.time), recipe, _pixels(each.images), *texts, each.simulated, each.stopped)
        connection.execute(statement, values)


def _pixels(images: Mapping[str, str]) -> str:
    return " ".join(sorted(images.values()))


def remove_known_bad_parts(
    context: StationContext, actor: Actor, recipe: str, numbers: Sequence[int], reason: str
) -> None:
    """Removes all of them or none. Their images stay in the archive, because the audit trail names them."""
    with open_audit_database(context, KNOWN_BAD_PARTS_TOPIC, write=True) as connection:
        for number in dict.fromkeys(numbers):
            statement = "DELETE FROM known_bad_parts WHERE recipe = ? AND id = ? RETURNING *"
            if not (rows := connection.execute(statement, (recipe, str(number))).fetchall()):
                raise OperationError("no_known_bad_part", f"Recipe {recipe} has no known bad part {number}")
            before = {"number": number, "part": (part := _part(rows[0])).name, "images": part.images}
            insert_audit_entry(connection, actor, "release.remove_bad_part", recipe, before, {"reason": reason})


def _part(row: sqlite3.Row) -> KnownBadPart:
    name, part, images, cameras = (json.loads(row[column]) for column in ("name", "part", "images", "cameras"))
    time = datetime.fromisoformat(row["time"])
    return KnownBadPart(name, part, images, cameras, bool(row["simulated"]), bool(row["stopped"]), row["id"], time)
