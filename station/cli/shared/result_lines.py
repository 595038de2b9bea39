"""Describes a part's measurements and codes in lines of text."""

from collections.abc import Iterator

from station.domain import InspectionResult


def value_lines(result: InspectionResult) -> Iterator[str]:
    for each in result.measurements:
        value = "not measured" if each.value is None else f"{each.shown} {each.unit}".strip()
        limits = f"limits {each.low:.10g} to {each.high:.10g}, {'ok' if each.ok else 'OUT OF TOLERANCE'}"
        yield f"measurement {each.name}: {value}, {limits}, view {each.view}, region {each.region}"
    for code in result.codes:
        state = "ok" if code.ok else "WRONG TEXT"
        text = "not read" if code.text is None else f"{code.text!r}, {code.symbology}, {state}"
        yield f"code {code.name}: {text}, view {code.view}, region {code.region}"
