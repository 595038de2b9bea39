"""Describes the result of one trigger in `station demo`, as text and as JSON."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from rich.text import Text

from station.cli.shared.output import VERDICT_STYLES, printable

if TYPE_CHECKING:
    from station.domain import InspectionResult
    from station.sim.plc import PlcPartResult
    from station.store.records import StoredPart

_INDENT = " " * 8


@dataclass(frozen=True)
class DemoAnswer:
    """What the simulated PLC saw of one trigger, and the station's records of it. A tray has one for each nest."""

    at_plc: "PlcPartResult"
    records: Sequence["StoredPart"] = ()

    def as_text(self) -> Text:
        """One line for the trigger, and then one for its values or for each of its positions."""
        seen, whole = self.at_plc, self._whole_frame
        latency = "no answer" if seen.latency_ms is None else f"{seen.latency_ms:6.1f} ms"
        detail = f": {whole.detail}" if whole and whole.detail else ""
        cause = f"  {seen.reason.slug}{detail}" if seen.reason else ""
        lines = [_line(f"{seen.part_id:6}  ", seen.verdict.slug, f" {latency}  {seen.name}{cause}")]
        if whole and (values := _values(whole)):
            lines.append(Text(printable(_INDENT + values)))
        for record in self.records:
            if record.position:
                result = record.result
                facts = "  ".join(filter(None, (_values(result), result.detail)))
                lines.append(_line(f"{_INDENT}{record.position.name}  ", result.verdict.slug, f"  {facts}"))
        return Text("\n").join(lines)

    def as_json(self) -> dict[str, object]:
        positions = [
            {
                "position": record.position.number,
                "name": record.position.name,
                "verdict": record.result.verdict.slug,
                "reason": record.result.reason.slug,
                **_values_as_json(record.result),
            }
            for record in self.records
            if record.position
        ]
        return {**self.at_plc.as_json(), **_values_as_json(self._whole_frame), "positions": positions}

    @property
    def _whole_frame(self) -> "InspectionResult | None":
        return next((record.result for record in self.records if not record.position), None)


def _line(start: str, verdict: str, end: str) -> Text:
    return Text.assemble(printable(start), (verdict, VERDICT_STYLES[verdict]), printable(end))


def _values(result: "InspectionResult") -> str:
    codes = [f"{code.name} {code.text}" for code in result.codes if code.text]
    measured = (each for each in result.measurements if each.finite_value is not None)
    return ", ".join([*codes, *(f"{each.name} {each.shown} {each.unit}".removesuffix(" count") for each in measured)])


def _values_as_json(result: "InspectionResult | None") -> dict[str, object]:
    measurements, codes = (result.measurements, result.codes) if result else ((), ())
    return {"measurements": [each.as_json() for each in measurements], "codes": [each.as_json() for each in codes]}
