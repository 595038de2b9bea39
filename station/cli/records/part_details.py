"""All that is known of a part, in words for a terminal."""

from collections.abc import Iterator

from station.config.station_file import StationContext
from station.domain.result import Decision, Defect, ReachedLimit
from station.operations.parts import marking
from station.operations.parts.lookup import PartDetails, deadline_reading

_DECIDERS = {
    "rule": "rule {number}",
    "no_rule": "a class with no rule",
    "anomaly": "the anomaly model",
    "appearance": "the appearance check",
    "defect_count": "the number of defects",
    "gate": "a gate",
    "fault": "a fault",
}
_WHY_NO_IMAGES = {
    "none": "none was kept, or it was deleted for its age or to make room",
    "dropped": "for their age, or to make room",
}


def dossier_lines(context: StationContext, dossier: PartDetails) -> Iterator[str]:
    part, judged, evidence = dossier.part, dossier.part.result, dossier.stored_images
    loaded_recipe = marking.loaded_recipe_of(context, part)
    if not part.confirmed:
        yield "offered to the PLC: unknown. The line did not note the offer, and may have stopped before making it"
    elif part.sent_reason != judged.reason:
        yield f"offered to the PLC: {part.sent.slug}. {part.sent_reason.meaning}"
    if part.plc_refusal:
        yield f"the PLC refused the verdict with refusal code {part.plc_refusal}, and rejected the part"
    if late := deadline_reading(part, loaded_recipe):
        yield f"  {_reading_line(late)}"
    score = "" if judged.score is None else f", score {judged.score:.3f}"
    yield f"judged: {judged.verdict.slug}{score}. {judged.reason.meaning}"
    yield from _decision_lines(judged.decision) if judged.decision else ()
    yield from (_defect_line(defect, has_size=marking.has_size(loaded_recipe, defect)) for defect in judged.defects)
    yield f"recipe {part.recipe}: {part.recipe_version}" + ("" if loaded_recipe else " (not in the archive)")
    yield from (f"model {name}: {version}" for name, version in part.model_versions.items())
    yield from (f"calibration {name}: {version}" for name, version in part.calibration_versions.items())
    yield from (f"{view}: {file}" for view, file in evidence.files.items())
    yield from (f"{view}, compressed: {file}" for view, file in evidence.compressed.items())
    if not evidence.images:
        yield f"images: {evidence.frame_state} ({_WHY_NO_IMAGES.get(evidence.frame_state, evidence.why)})"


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
