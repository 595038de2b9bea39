"""Builds the report of a gauge study."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from station.domain import OperationError
from station.quality.gauge.measurement_study import MeasurementStudy, gage_rr_table, study_measurements
from station.quality.gauge.study import (
    KAPPA,
    MAX_FAULT_SHARE,
    MIN_OF_EACH,
    MIN_PARTS,
    MIN_TRIALS,
    VERDICTS,
    GaugeStatistic,
    GaugeStudy,
    GaugeTrial,
    ReferencePart,
)
from station.quality.reports.document import Cell, Percentage, Phrase, RecordLink, ReportDocument, ReportTable

MAX_LISTED = 1000
_BEST_TO_WORST = ("acceptable", "marginal", "inconclusive", "unacceptable")


@dataclass(frozen=True)
class PresentedParts:
    """The input of a study: known parts with their trials under any version, and facts about their source.

    With `is_list`, every part must have been presented. Master parts need not, as versions differ in their masters.
    """

    parts: Sequence[ReferencePart]
    facts: Mapping[str, Cell]
    notes: Sequence[Phrase] = ()
    two_way: bool = False
    is_list: bool = True


def gauge_report(presented: PresentedParts, version: str, records_url: str, appraisers: int = 1) -> ReportDocument:
    """Each version is a different gauge, so only one is studied. Without a `version`, it is the one used last."""
    every = [_two_way(part) for part in presented.parts] if presented.two_way else presented.parts
    trials = sorted((trial for part in every for trial in part.trials), key=lambda trial: trial.time)
    if not (chosen := [trial for trial in trials if version in ("", trial.version)]):
        under = f" under version {version[:40]!r}" if version else ""
        detail = f"No known part was presented{under}. Check the period, the recipe and the IDs."
        raise OperationError("nothing_presented", detail)
    last = chosen[-1]
    parts = [own for part in every if (own := _under(last, part)).trials or presented.is_list]
    studied = [trial for trial in chosen if (trial.recipe, trial.version) == (last.recipe, last.version)]
    measured = study_measurements(parts, appraisers)
    facts = {**presented.facts, "recipe": last.recipe, "version": last.version}
    facts |= {"first": studied[0].time, "last": last.time, **({"appraisers": appraisers} if measured else {})}
    conclusions = [each.conclusion for each in measured]
    tables = [gage_rr_table(measured, appraisers)] if measured else []
    notes = [*presented.notes, *_measurement_shortfalls(measured)]
    notes += [_word("other_versions")] * (is_mixed := len(studied) < len(trials))
    if parts[0].reference:
        study = GaugeStudy(parts)
        conclusions.append(study.conclusion)
        facts |= {"good_parts": len(study.good), "bad_parts": len(study.bad)}
        facts |= {"presentations": study.faults.total, "faults": study.faults.count}
        tables += _verdict_tables(study, presented.two_way, records_url)
        tables += [*([_versions(every)] if is_mixed else []), _parts(study)]
        notes += _shortfalls(study)
        notes += [_word("unequal")] * (not study.is_balanced) + [_word("two_way")] * presented.two_way
    elif measured:
        notes.append(_word("no_verdicts"))
        if absent := [part.name for part in parts if not part.trials]:
            notes.append(_word("never_presented", count=len(absent), names=_some(absent)))
    else:
        detail = "No measurement was found for these parts. To study the verdicts, give the list a column 'verdict'."
        raise OperationError("bad_reference", detail)
    facts = {"conclusion": _word(max(conclusions, key=_BEST_TO_WORST.index)), **facts}
    return ReportDocument("gauge", _word("heading"), facts, tables, notes)


def _verdict_tables(study: GaugeStudy, two_way: bool, records_url: str) -> list[ReportTable]:
    return [
        _rates(study),
        _kappas(study),
        _crossed(study, VERDICTS[:2] if two_way else VERDICTS),
        _listed(study, "disagreements", records_url),
        *([_listed(study, "fault_list", records_url)] if study.faults.count else []),
    ]


def _measurement_shortfalls(studies: Sequence[MeasurementStudy]) -> Iterator[Phrase]:
    for study in studies:
        if names := study.left_out:
            yield _word("left_out", measurement=study.measurement.name, count=len(names), names=_some(names))
    if any(study.conclusion == "inconclusive" for study in studies):
        yield _word("too_few_values")


def _word(name: str, /, **values: Cell) -> Phrase:
    return Phrase(f"gauge.{name}", values)


def _verdict(name: str | None) -> Phrase:
    return Phrase(f"verdict.{name or 'fault'}")


def _two_way(part: ReferencePart) -> ReferencePart:
    return replace(
        part, trials=tuple(replace(t, verdict="reject") if t.verdict == "rework" else t for t in part.trials)
    )


def _under(last: GaugeTrial, part: ReferencePart) -> ReferencePart:
    own = (trial for trial in part.trials if (trial.recipe, trial.version) == (last.recipe, last.version))
    return replace(part, trials=tuple(own))


def _shortfalls(study: GaugeStudy) -> Iterator[Phrase]:
    absent = [part.name for part in study.parts if not part.trials]
    few = [part.name for part in study.parts if part.trials and len(part.verdicts) < MIN_TRIALS]
    values: dict[str, dict[str, Cell]] = {
        "too_few_parts": {"parts": MIN_PARTS, "each": MIN_OF_EACH},
        "never_presented": {"count": len(absent), "names": _some(absent)},
        "too_few_trials": {"count": len(few), "names": _some(few), "trials": MIN_TRIALS},
        "too_many_faults": {"limit": f"{MAX_FAULT_SHARE:.0%}"},
    }
    return (_word(name, **values.get(name, {})) for name in study.shortfalls)


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:5]) + ", …" * (len(names) > 5)


def _graded(study: GaugeStudy, measure: GaugeStatistic, form: str) -> tuple[Cell, Cell]:
    """The limits and the band. A study with too few parts or trials calls nothing acceptable."""
    if not (limits := measure.limits):
        return None, None
    sign = "≥" if limits.more_is_better else "≤"
    is_withheld = not measure.band or (study.shortfalls and measure.band != "unacceptable")
    bands = f"{sign} {limits.acceptable:{form}} / {limits.marginal:{form}}"
    return bands, None if is_withheld else _word(str(measure.band))


def _rates(study: GaugeStudy) -> ReportTable:
    rows: list[list[Cell]] = []
    for measure in [each for each in study.measures if each.limits is not KAPPA]:
        share, value = measure.share, None if measure.value is None else Percentage(measure.value)
        counted: list[Cell] = [share.count, share.total, *map(Percentage, share.interval)] if share else [None] * 4
        rows.append([_word(measure.name), value, *counted, *_graded(study, measure, ".0%")])
    columns = ("measure", "value", "count", "of", "lower", "upper", "limits", "band")
    return ReportTable("rates", columns, rows, [_word("about_rates"), _word("about_intervals")])


def _kappas(study: GaugeStudy) -> ReportTable:
    rows = [[_word(m.name), m.value, *_graded(study, m, ".2f")] for m in study.measures if m.limits is KAPPA]
    return ReportTable("kappas", ("measure", "value", "limits", "band"), rows)


def _crossed(study: GaugeStudy, verdicts: Sequence[str]) -> ReportTable:
    counts = Counter((part.reference, trial.verdict) for part in study.parts for trial in part.trials)
    rows: list[list[Cell]] = [[_verdict(true), *(counts[true, got] for got in (*verdicts, None))] for true in verdicts]
    return ReportTable("cross_table", ("reference", *verdicts, "faults"), rows)


def _listed(study: GaugeStudy, name: str, records_url: str) -> ReportTable:
    """The trials with a wrong verdict, or those with a fault. Missed bad parts come first."""
    found = [
        (part, number, trial)
        for part in study.parts
        for number, trial in enumerate(part.trials, 1)
        if (part.error_of(trial) if name == "disagreements" else not trial.verdict)
    ]
    found.sort(key=lambda each: each[0].error_of(each[2]) != "miss")
    rows: list[list[Cell]] = [
        [
            part.name,
            number,
            _verdict(part.reference),
            _verdict(trial.verdict),
            _word(error) if (error := part.error_of(trial)) else Phrase(f"reason.{trial.reason}"),
            trial.time,
            RecordLink(trial.record, f"{records_url}/{trial.record}") if trial.record else None,
        ]
        for part, number, trial in found[:MAX_LISTED]
    ]
    notes = [_word("cut_short", shown=MAX_LISTED, count=len(found))] if len(found) > MAX_LISTED else []
    return ReportTable(name, ("part", "trial", "reference", "verdict", "error", "time", "record"), rows, notes)


def _versions(parts: Sequence[ReferencePart]) -> ReportTable:
    counts: dict[tuple[str, str], Counter[str | None]] = {}
    for part in parts:
        for trial in part.trials:
            counts.setdefault((trial.recipe, trial.version), Counter())[part.error_of(trial)] += 1
    errors = ("miss", "false_alarm", "wrong_bin")
    rows: list[list[Cell]] = [[*key, each.total(), *(each[e] for e in errors)] for key, each in counts.items()]
    return ReportTable("versions", ("recipe", "version", "presentations", *errors), rows)


def _parts(study: GaugeStudy) -> ReportTable:
    rows: list[list[Cell]] = [
        [part.name, _verdict(part.reference), *map(part.verdicts.count, VERDICTS), part.faults, part.wrong]
        for part in study.parts
    ]
    return ReportTable("parts", ("part", "reference", *VERDICTS, "faults", "wrong"), rows, detailed=True)
