"""Turning the record of a trigger into rows of the table `parts`, one for each part in the frame."""

import json
from collections.abc import Iterable
from dataclasses import replace

from station.domain import Position, Reason
from station.store.records.entries import PartRecord, PartVerdict
from station.store.records.keys import numbers_in_frame

EMPTY = "empty"
"""An empty nest in production is stored with this purpose. That makes it its outcome, and keeps it out of the yield."""


def part_rows(record: PartRecord) -> list[dict[str, object]]:
    loaded_recipe, parts = record.loaded_recipe, record.parts
    shared = {
        "run": record.run,
        "trigger_number": record.trigger,
        "part_id": record.part_id,
        "meas_id": record.meas_id,
        "timings": json.dumps({stage: round(ms, 3) for stage, ms in record.timings.items()}),
        "cameras": json.dumps(record.cameras),
        "frames_due": record.frames_due,
        "recipe": loaded_recipe.name,
        "recipe_number": loaded_recipe.recipe.number,
        "recipe_version": loaded_recipe.version,
        "model_versions": json.dumps(loaded_recipe.model_versions),
        "calibration_versions": json.dumps(loaded_recipe.calibration_versions),
    }
    numbers = numbers_in_frame(record.number)[: len(parts)]
    positions: list[str | None] = [_position_text(record, position) for position in record.result.positions]
    return [
        {"number": number, "position": position, **shared, **_own_columns(record, part)}
        for number, position, part in zip(numbers, positions or [None], parts, strict=True)
    ]


def _own_columns(record: PartRecord, part: PartVerdict) -> dict[str, object]:
    """`plc_serial` is set only if a code has taken its place in `serial`."""
    result = part.result
    is_empty = record.purpose == "production" and result.reason == Reason.EMPTY_NEST
    return {
        "serial": result.serial or record.serial,
        "plc_serial": record.serial if result.serial else None,
        "purpose": EMPTY if is_empty else record.purpose,
        "verdict": result.verdict.slug,
        "reason": result.reason.slug,
        "detail": result.detail,
        "offered": part.sent.slug,
        "offered_reason": part.sent_reason.slug,
        "fault": result.reason.is_fault or part.sent_reason.is_fault,
        "score": result.score,
        "defects": json.dumps([defect.as_json() for defect in result.defects]),
        "decision": result.decision and result.decision.as_text(),
        "measurements": _as_text(replace(each, value=each.finite_value) for each in result.measurements),
        "codes": _as_text(result.codes),
    }


def _position_text(record: PartRecord, position: Position) -> str:
    """The fields of a `StoredPosition`."""
    indexes = {defect: index for index, defect in enumerate(record.result.defects)}
    outlines = [indexes[defect] for defect in position.result.defects if defect in indexes]
    fields = {name: getattr(position, name) for name in ("number", "name", "boxes", "centre", "angle")}
    return json.dumps({**fields, "count": len(record.result.positions), "outlines": outlines}, separators=(",", ":"))


def _as_text(values: Iterable[object]) -> str | None:
    fields = [vars(each) for each in values]
    return json.dumps(fields, separators=(",", ":")) if fields else None
