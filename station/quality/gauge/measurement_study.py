"""The part of a gauge study that is about measurements: one Gage R&R for each of them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from station.domain import Measurement
from station.quality.gauge.gage_rr import GageRR, cells_by_part, gage_rr
from station.quality.gauge.study import Conclusion, GaugeLimits, ReferencePart
from station.quality.reports.document import Cell, MeasuredValue, Percentage, Phrase, ReportTable

SHARE_OF_TOLERANCE = GaugeLimits(0.1, 0.3)
_COLUMNS = (
    *("measurement", "region", "unit", "parts_studied", "repeatability_sigma", "reproducibility_sigma", "grr_sigma"),
    *("part_sigma", "of_tolerance", "of_variation", "categories", "band"),
)


@dataclass(frozen=True)
class MeasurementStudy:
    """The Gage R&R of one measurement. It has no `result` unless two parts have enough values."""

    measurement: Measurement
    result: GageRR | None
    left_out: Sequence[str]

    @property
    def share_of_tolerance(self) -> float | None:
        return self.result.share_of_tolerance(self.measurement.high - self.measurement.low) if self.result else None

    @property
    def conclusion(self) -> Conclusion:
        if not (self.result and self.result.is_sufficient):
            return "inconclusive"
        return SHARE_OF_TOLERANCE.band(self.share_of_tolerance or 0)


def study_measurements(parts: Sequence[ReferencePart], appraisers: int) -> list[MeasurementStudy]:
    """A count that must be exact has no tolerance to compare with. The study of the verdicts covers it."""
    values: defaultdict[Measurement, dict[str, list[float | None]]] = defaultdict(dict)
    for part in parts:
        for n, trial in enumerate(part.trials):
            for position, each in trial.measurements:
                if each.low < each.high:
                    of_parts, name = values[replace(each, value=None)], f"{part.name} {position}".strip()
                    of_parts.setdefault(name, [None] * len(part.trials))[n] = each.finite_value
    studies = []
    for measurement, of_parts in values.items():
        cells = cells_by_part(of_parts, appraisers)
        result = gage_rr(list(cells.values())) if len(cells) > 1 else None
        studies.append(MeasurementStudy(measurement, result, [name for name in of_parts if name not in cells]))
    return studies


def gage_rr_table(studies: Sequence[MeasurementStudy], appraisers: int) -> ReportTable:
    notes = [Phrase("gauge.about_gage_rr"), *[Phrase("gauge.one_appraiser")] * (appraisers == 1)]
    return ReportTable("gage_rr", _COLUMNS, [list(_row(study)) for study in studies], notes)


def _row(study: MeasurementStudy) -> Iterator[Cell]:
    measurement, found = study.measurement, study.result
    yield from (measurement.name, f"{measurement.view}/{measurement.region}", measurement.unit)
    if found:
        yield found.parts
        yield from map(MeasuredValue.of, (found.repeatability, found.reproducibility, found.grr, found.part_variation))
        shares = study.share_of_tolerance, found.share_of_variation
        yield from (None if share is None else Percentage(share, 1) for share in shares)
        yield found.distinct_categories
    else:
        yield from (0, *[None] * 7)
    yield Phrase(f"gauge.{study.conclusion}")
