"""A station's own calibration files, every version that they have had, and a measurement that awaits confirmation."""

import json
import sqlite3
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

from pydantic import AwareDatetime, ValidationError

from station.config import MAX_YAML_BYTES, Section, StationContext, YamlFile, as_yaml
from station.domain import STATION_ACTOR, Actor, InputError, OperationError
from station.recipe import SHIPPED_FOLDER, View
from station.store.audit.audit_database import insert_audit_entry, open_audit_database
from station.store.audit.schema import CALIBRATIONS_TOPIC
from station.system import stored_time, write_atomically
from station.vision.calibration import (
    Calibration,
    CalibrationOptions,
    CalibrationStep,
    measured_calibration_path,
)

_HEADING = "# Measured by the station. 'station calibrate history' lists its versions.\n"
_COLUMNS = "name, number, time, who, via, version, note"
UNCONFIRMED_VALID_FOR = timedelta(hours=1)


@dataclass(frozen=True)
class CalibrationNote:
    """How a version came about. `step` is a calibration step, `rollback`, or `found` for a file written by hand."""

    step: str
    recipe: str | None = None
    view: str | None = None
    as_found: Mapping[str, float] = field(default_factory=dict)
    as_left: Mapping[str, float] = field(default_factory=dict)
    confirmed: tuple[str, ...] = ()
    restored: int | None = None


@dataclass(frozen=True)
class CalibrationVersion:
    """One version in the history of a calibration. `version` is None if the file was missing or damaged."""

    name: str
    number: int
    time: str
    who: str
    via: str
    version: str | None
    note: CalibrationNote
    active: bool = False


def station_calibration(context: StationContext, name: str) -> Calibration | None:
    try:
        return YamlFile(measured_calibration_path(context.folder, name)).read(Calibration)
    except InputError:
        return None


def calibrations_measured_for(context: StationContext, view: View) -> list[str]:
    """The names of the calibrations that were measured with this view's camera and kind of frame."""
    camera, found = (
        context.config.cameras.get(view.camera),
        {name: station_calibration(context, name) for name in stored_calibration_names(context)},
    )
    return [
        name
        for name, each in found.items()
        if camera and each and each.measured and each.serial == camera.serial
        if (each.height is None) == bool(view.line_scan)
    ]


def save_calibration(
    context: StationContext,
    actor: Actor,
    name: str,
    calibration: Calibration,
    note: CalibrationNote,
    instead_of: Calibration | None,
) -> CalibrationVersion:
    """Saves a new version. `instead_of` is the calibration in use, for a station without a file of its own."""
    content = _HEADING.encode() + as_yaml({"format": 1, **calibration.model_dump(mode="json", exclude_defaults=True)})
    if len(content) > MAX_YAML_BYTES:
        detail = (
            f"Calibration {name} would exceed {MAX_YAML_BYTES // 1024} KiB. Give this view a calibration of its own"
        )
        raise OperationError("calibration_not_saved", detail)
    version = Calibration.model_validate(calibration.model_dump()).version
    return _save_version(context, actor, name, content, version, note, instead_of.version if instead_of else None)


def restore_calibration_version(
    context: StationContext, actor: Actor, name: str, number: int | None = None
) -> CalibrationVersion:
    """Saves an old version as the newest. By default it is the one before the version in use."""
    number = _previous_number(context, name) if number is None else number
    with open_audit_database(context, CALIBRATIONS_TOPIC) as connection:
        row = _row(connection, name, number)
    if row is None:
        raise OperationError("calibration_no_version", f"Calibration {name} has no version {number}")
    if row["content"] is not None and row["version"] is None:
        raise OperationError("calibration_no_version", f"Version {number} of calibration {name} was a damaged file")
    return _save_version(
        context, actor, name, row["content"], row["version"], CalibrationNote("rollback", restored=number)
    )


def undo_calibration_save(context: StationContext, actor: Actor, entry: CalibrationVersion, why: str) -> None:
    """Removes the newest version, and puts back the file that it replaced."""
    with open_audit_database(context, CALIBRATIONS_TOPIC) as connection:
        before = _row(connection, entry.name, entry.number - 1)
    assert before is not None
    try:
        _write(measured_calibration_path(context.folder, entry.name), before["content"])
    except OSError as error:
        detail = f"The line has not loaded the changed file ({why}). The old file cannot be put back: {error}"
        raise OperationError("calibration_not_taken_up", detail) from error
    _delete_version(context, actor, entry.name, entry.number, why)


def stored_calibration_versions(
    context: StationContext, name: str, count: int | None = None
) -> list[CalibrationVersion]:
    """The versions, newest first. The file decides which is active, as a power cut may have left an old one."""
    content = _content(measured_calibration_path(context.folder, name))
    with open_audit_database(context, CALIBRATIONS_TOPIC) as connection:
        active = _number_of(connection, name, content)
        query = f"SELECT {_COLUMNS} FROM calibrations WHERE name = ? ORDER BY number DESC LIMIT ?"
        return [
            _version_from_row(row, active) for row in connection.execute(query, (name, -1 if count is None else count))
        ]


def stored_calibration_names(context: StationContext) -> list[str]:
    with open_audit_database(context, CALIBRATIONS_TOPIC) as connection:
        return [row[0] for row in connection.execute("SELECT DISTINCT name FROM calibrations ORDER BY name")]


def _previous_number(context: StationContext, name: str) -> int:
    """The version to roll back to. A second rollback goes further back, and does not undo the first."""
    entries = {entry.number: entry for entry in stored_calibration_versions(context, name)}
    entry = next((entry for entry in entries.values() if entry.active), None)
    if entry is None and entries:
        return max(entries)
    while entry and entry.note.restored:
        entry = entries[entry.note.restored]
    if entry is None or entry.number == 1:
        raise OperationError("calibration_no_version", f"Calibration {name} has no earlier version")
    return entry.number - 1


def _save_version(
    context: StationContext,
    actor: Actor,
    name: str,
    content: bytes | None,
    version: str | None,
    note: CalibrationNote,
    shipped: str | None = None,
) -> CalibrationVersion:
    """Writes the audit database first, so that no calibration is ever in use without its history and audit entry."""
    path = measured_calibration_path(context.folder, name)
    if path.resolve().is_relative_to(SHIPPED_FOLDER / "calibration"):
        raise OperationError(
            "calibration_not_saved", f"{path} is shipped with Station. Make a folder with 'station init'"
        )
    with open_audit_database(context, CALIBRATIONS_TOPIC, write=True) as connection:
        before = _row_of_current_file(connection, context, name, shipped)
        number = _insert_version(connection, actor, name, content, version, note)
        after = {"number": number, "version": version, **asdict(note)}
        before_values = {"number": before["number"], "version": before["version"], "as_found": after.pop("as_found")}
        insert_audit_entry(connection, actor, f"calibration.{note.step}", name, before_values, after)
    try:
        _write(path, content)
    except OSError as error:
        _delete_version(context, actor, name, number, str(error))
        raise OperationError("calibration_not_saved", str(error)) from error
    return stored_calibration_versions(context, name, 1)[0]


def _write(path: Path, content: bytes | None) -> None:
    if content is None:
        path.unlink(missing_ok=True)
    else:
        write_atomically(path, content)


def _delete_version(context: StationContext, actor: Actor, name: str, number: int, why: str) -> None:
    with open_audit_database(context, CALIBRATIONS_TOPIC, write=True) as connection:
        connection.execute("DELETE FROM calibrations WHERE name = ? AND number = ?", (name, number))
        insert_audit_entry(connection, actor, "calibration.refused", name, after={"not_saved": number, "detail": why})


def _row_of_current_file(
    connection: sqlite3.Connection, context: StationContext, name: str, shipped: str | None
) -> sqlite3.Row:
    """The row for the file as it is now. One is added if the file is the first, or was written by hand."""
    content = _content(measured_calibration_path(context.folder, name))
    number = _number_of(connection, name, content)
    if number is None or _row(connection, name, number + 1):
        found = station_calibration(context, name)
        version = shipped if content is None else found.version if found else None
        number = _insert_version(connection, STATION_ACTOR, name, content, version, CalibrationNote("found"))
    row = _row(connection, name, number)
    assert row is not None
    return row


def _insert_version(
    connection: sqlite3.Connection,
    actor: Actor,
    name: str,
    content: bytes | None,
    version: str | None,
    note: CalibrationNote,
) -> int:
    number: int = connection.execute(
        "SELECT coalesce(max(number), 0) + 1 FROM calibrations WHERE name = ?", (name,)
    ).fetchone()[0]
    values = (name, number, stored_time(), actor.name, actor.via, version, json.dumps(asdict(note)), content)
    connection.execute(f"INSERT INTO calibrations ({_COLUMNS}, content) VALUES (?, ?, ?, ?, ?, ?, ?, ?)", values)
    return number


def _row(connection: sqlite3.Connection, name: str, number: int) -> sqlite3.Row | None:
    query = "SELECT * FROM calibrations WHERE name = ? AND number = ?"
    row: sqlite3.Row | None = connection.execute(query, (name, max(0, min(number, 2**62)))).fetchone()
    return row


def _number_of(connection: sqlite3.Connection, name: str, content: bytes | None) -> int | None:
    query = "SELECT number FROM calibrations WHERE name = ? AND content IS ? ORDER BY number DESC LIMIT 1"
    row = connection.execute(query, (name, content)).fetchone()
    return row[0] if row else None


def _content(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise OperationError("calibration_not_saved", f"{path}: {error.strerror}") from error


def _version_from_row(row: sqlite3.Row, active: int | None) -> CalibrationVersion:
    note = json.loads(row["note"])
    note["confirmed"] = tuple(note["confirmed"])
    return CalibrationVersion(**{**dict(row), "note": CalibrationNote(**note), "active": row["number"] == active})


class UnconfirmedCalibration(Section):
    """A measurement made with the recipe version `product_version`. `note.confirmed` has its warnings."""

    id: str
    time: AwareDatetime
    who: str
    step: CalibrationStep
    product_version: str
    settings: CalibrationOptions
    calibration: Calibration
    note: CalibrationNote


def load_unconfirmed_calibration(context: StationContext) -> UnconfirmedCalibration | None:
    """The waiting measurement, or None if there is none or it is too old to be trusted."""
    try:
        found = UnconfirmedCalibration.model_validate_json(_unconfirmed_file(context).read_bytes())
    except (OSError, ValidationError):
        return None
    return found if abs(datetime.now(UTC) - found.time) <= UNCONFIRMED_VALID_FOR else None


def save_unconfirmed_calibration(context: StationContext, measurement: UnconfirmedCalibration | None) -> None:
    try:
        if measurement:
            write_atomically(_unconfirmed_file(context), measurement.model_dump_json(exclude_defaults=True).encode())
        else:
            _unconfirmed_file(context).unlink(missing_ok=True)
    except OSError as error:
        raise OperationError("calibration_not_saved", f"{_unconfirmed_file(context)}: {error.strerror}") from error


def _unconfirmed_file(context: StationContext) -> Path:
    return context.database.with_name("unconfirmed-calibration.json")
