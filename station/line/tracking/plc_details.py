"""Turning a part's final record into the detail blocks that the PLC reads."""

from dataclasses import replace

from station.domain import (
    CODE_BYTES,
    MAX_POSITIONS,
    MAX_VALUES,
    NOT_MEASURED,
    OTHER_CLASS,
    VALUE_TOO_HIGH,
    VALUE_TOO_LOW,
    CodeStatus,
    InspectionResult,
    PlcDetails,
    PlcResult,
    Position,
    PositionVerdict,
    Reason,
)
from station.recipe import PlcOutputs
from station.store.records import PartRecord, PartVerdict

_PLACE_DECIMALS = 3


def detail_blocks(record: PartRecord, sent: PlcResult) -> tuple[PlcDetails, ...]:
    """The block of position 0, and then one for each position. They are made from the record, so they agree with it."""
    recipe, result = record.loaded_recipe.recipe, record.result
    if not recipe.has_plc_details:
        return ()
    whole = PartVerdict(result, record.sent, record.sent_reason)
    # If the whole frame had a fault, the nests have no results. The PLC still gets a reject for each.
    parts = record.parts if result.positions else [whole] * len(recipe.nest_names)
    verdicts = [PositionVerdict.EMPTY if part.sent_reason == Reason.EMPTY_NEST else part.sent for part in parts]
    shared = PlcDetails(
        run=record.run,
        trigger=sent.trigger,
        part_id=sent.part_id,
        exposure_clock=sent.exposure_clock,
        positions=len(parts),
        position_verdicts=(*verdicts, *[PositionVerdict.NONE] * (MAX_POSITIONS - len(parts))),
        end_clock=sent.exposure_clock,
    )
    blocks = []
    for number, (part, verdict) in enumerate(zip([whole, *parts], [record.sent, *verdicts], strict=True)):
        block = replace(shared, position=number, verdict=verdict, reason=part.sent_reason)
        if number and result.positions:
            block = _with_place(block, result.positions[number - 1])
        if _can_be_trusted(part):
            block = _with_findings(block, part.result, recipe.plc or PlcOutputs())
        blocks.append(block)
    return tuple(blocks)


def _can_be_trusted(part: PartVerdict) -> bool:
    """After a fault, such as a failed light, whatever was measured or read may be wrong."""
    return not (part.sent_reason.is_fault or part.result.reason.is_fault)


def _with_place(block: PlcDetails, position: Position) -> PlcDetails:
    x, y = (_scaled(value, _PLACE_DECIMALS) for value in position.centre or (None, None))
    angle = NOT_MEASURED if position.angle is None else _scaled(position.angle, _PLACE_DECIMALS) % 360_000
    return replace(block, x=x, y=y, angle=angle)


def _with_findings(block: PlcDetails, result: InspectionResult, outputs: PlcOutputs) -> PlcDetails:
    values, in_tolerance = [NOT_MEASURED] * MAX_VALUES, 0
    for n, chosen in enumerate(outputs.measurements):
        if measurement := next(filter(chosen.matches, result.measurements), None):
            values[n] = _scaled(measurement.finite_value, chosen.decimals)
            in_tolerance |= measurement.ok << n
    defect = result.deciding_defect
    defect_class = outputs.classes.get(defect.kind, OTHER_CLASS) if defect else 0
    block = replace(block, defect_class=defect_class, values=tuple(values), in_tolerance=in_tolerance)
    if not outputs.code or not (code := next(filter(outputs.code.matches, result.codes), None)):
        return block
    if code.text is None:
        return replace(block, code_status=CodeStatus.NO_READ)
    text = code.text.encode("utf-8", "surrogatepass")
    if len(text) > CODE_BYTES:
        # A text that was cut could be taken for another part's.
        return replace(block, code_status=CodeStatus.TOO_LONG, code_length=min(len(text), 2**16 - 1))
    return replace(
        block, code_status=CodeStatus.READ if code.ok else CodeStatus.WRONG, code_length=len(text), code=text
    )


def _scaled(value: float | None, decimals: int) -> int:
    if value is None:
        return NOT_MEASURED
    return round(min(max(value * 10.0**decimals, VALUE_TOO_LOW), VALUE_TOO_HIGH))
