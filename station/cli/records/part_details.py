"""Describes an inspected part in lines of text, for `station records show`."""

from collections.abc import Iterator

from station.cli.shared.result_lines import value_lines
from station.config import StationContext
from station.domain import Decision, Defect, ReachedLimit
from station.operations.parts import PartDetails, deadline_reading, has_size, loaded_recipe_of

_DECIDERS = {
    "rule": "rule {number}",
    "no_rule": "a class with no rule",
    "anomaly": "the anomaly model",
    "appearance": "the appearance check",
    "measurement": "a measurement",
    "code": "a code",
    "defect_count": "the number of defects",
    "gate": "an image check",
    "fault": "a fault",
}
_WHY_NO_IMAGES = {
    "none": "no image was stored, or it was deleted because of its age or to make room",
    "dropped": "deleted because of their age, or to make room",
}


def detail_lines(context: StationContext, details: PartDetails) -> Iterator[str]:
    part, result, images = details.part, details.part.result, details.stored_images
    loaded_recipe = loaded_recipe_of(context, part)
    if position := part.position:
        yield f"position {position.name}, number {position.number} of {position.count} in trigger {part.trigger}"
        yield from (f"  in view {view}: box {list(box)}" for view, box in position.boxes.items())
        others = (each for each in details.positions if each.id != part.id)
        yield from (f"  in the same frame: record {each.id}, {each.outcome}" for each in others)
    if part.plc_serial not in ("", part.serial):
        yield f"serial from the PLC: {part.plc_serial}"
    if not part.confirmed:
        yield "sent to the PLC: unknown. The line may have stopped before it sent the verdict"
    elif part.sent_reason != result.reason:
        yield f"sent to the PLC: {part.sent.slug}. {part.sent_reason.meaning}"
    if part.plc_refusal:
        yield f"the PLC refused the verdict with refusal code {part.plc_refusal}, and rejected the part"
    if lateness := deadline_reading(part, loaded_recipe):
        yield f"  {_reading_line(lateness)}"
    score = "" if result.score is None else f", score {result.score:.3f}"
    yield f"computed verdict: {result.verdict.slug}{score}. {result.reason.meaning}"
    yield from _decision_lines(result.decision) if result.decision else ()
    yield from (_defect_line(defect, has_size=has_size(loaded_recipe, defect)) for defect in result.defects)
    yield from value_lines(result)
    yield f"recipe {part.recipe}: {part.recipe_version}" + ("" if loaded_recipe else " (not in the archive)")
    yield from (f"model {name}: {version}" for name, version in part.model_versions.items())
    yield from (f"calibration {name}: {version}" for name, version in part.calibration_versions.items())
    yield from (f"{view}: {file}" for view, file in images.files.items())
    yield from (f"{view}, compressed: {file}" for view, file in images.compressed.items())
    if not images.images:
        yield f"images: {images.frame_state} ({_WHY_NO_IMAGES.get(images.frame_state, images.why)})"


def _decision_lines(decision: Decision) -> Iterator[str]:
    decider = _DECIDERS[decision.by].format(number=decision.number)
    stated = f": {decision.stated}" if decision.stated else ""
    yield f"decided by {decider} in view {decision.view}, region {decision.region}{stated}"
    yield from (f"  {_reading_line(reading)}" for reading in decision.readings)


def _reading_line(reading: ReachedLimit) -> str:
    return f"{reading.name}: measured {reading.shown}, limit {reading.limit:g}"


def _defect_line(defect: Defect, *, has_size: bool) -> str:
    in_mm = defect.area_mm2 is not None
    size = f"{defect.length_mm} mm, {defect.area_mm2} mm2" if in_mm else f"{defect.length_px} px, {defect.area_px} px2"
    place = f"view {defect.view}, region {', '.join((defect.region, *defect.zones))}, box {list(defect.box)}"
    return f"found {defect.kind}, score {defect.score:.3f}, " + (f"{size}, " if has_size else "") + place
