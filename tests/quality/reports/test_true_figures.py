import csv
from datetime import date, timedelta
from itertools import pairwise

import pytest

from station.config.shifts import THREE_SHIFTS, Shift, ShiftHistory
from station.domain.result import Verdict
from station.operations.parts import export, marking
from station.operations.production import counts
from station.operations.reports.production_report import build_production_report
from station.plant.metric_counters import update_counters
from station.quality.reports.periods import PeriodChoice
from station.store.audit.line_starts import save_shifts
from station.store.audit.marks import VerdictMark
from station.store.records.entries import RefusalReport
from station.system.timestamps import parse_time
from tests.line.tracking.bench import MENDABLE
from tests.store.inspected_parts import BURR, ENGINEER, PIT, Inspection, station_in
from tests.store.made_records import DAY, PITTED, Session, station_at

MARCH = PeriodChoice(since="2025-03-29 00:00", until="2025-04-03 00:00")
TWO_SHIFTS = [{"name": "day", "start": "07:00", "end": "19:00"}, {"name": "night", "start": "19:00", "end": "07:00"}]


def figures(context, *names):
    report = build_production_report(context, MARCH).as_json()
    return [report[name] for name in names]


def crashed(context):
    """Two accepts, a reject, and then an accept and a rework whose offers were never noted."""
    line = Session(context)
    line.add(2), line.add(1, PITTED), line.add(provisional=True), line.add(1, MENDABLE, provisional=True)
    return Session(context)


def test_unconfirmed_parts_are_counted_apart_even_after_their_records_have_gone(tmp_path):
    line = crashed(context := station_at(tmp_path, records={"max_days": 1}))
    line.add()
    names = "accept", "rework", "judged", "yield", "unconfirmed"
    assert figures(context, *names) == [3, 0, 4, 0.75, 2]
    pareto, points = figures(context, "pareto", "control_points")
    assert sum(row["parts"] for row in pareto) == 1 and sum(point["judged"] for point in points) == 4
    assert counts.current_counts(context, parse_time("2025-03-29 00:00")).total == 4
    assert update_counters(context).outcomes == {"accept": 3, "reject": 1, "unconfirmed": 2}
    for _ in range(6):
        line.now += DAY
        line.add(purpose="master")
    assert min(line.tidy()) > 6 and figures(context, *names) == [3, 0, 4, 0.75, 2]


def test_a_refused_accept_is_a_fault_in_reports_and_in_counters_that_never_go_down(tmp_path):
    line = Session(context := station_at(tmp_path))
    line.add(3)
    line.store.write([RefusalReport(1, 1, 4)])
    assert update_counters(context).outcomes == {"accept": 2, "fault": 1}
    line.store.write([RefusalReport(1, 3, 7)] * 2)
    for _ in range(2):
        assert (update_counters(context).outcomes["accept"], update_counters(context).faults) == (2, {"plc_refused": 2})
    line.add(2)
    assert update_counters(context).outcomes == {"accept": 3, "fault": 2}
    accept, faults, [reason] = figures(context, "accept", "faults", "fault_reasons")
    assert (accept, faults, reason["reason"], reason["parts"]) == (3, 2, "plc_refused", 2)


def test_a_refusal_settles_an_unconfirmed_accept(tmp_path):
    crashed(context := station_at(tmp_path)).store.write([RefusalReport(1, 4, 2)])
    assert figures(context, "accept", "faults", "unconfirmed") == [2, 1, 1]


def test_an_old_report_keeps_the_shifts_that_held_then(tmp_path):
    line = Session(old := station_at(tmp_path), parse_time("2025-03-31 06:30").timestamp())
    save_shifts(old, parse_time("2025-03-31 06:15"))
    line.add(2)
    before = build_production_report(old, PeriodChoice(day="2025-03-31", shift="A"), now=parse_time("2025-05-01 00:00"))
    save_shifts(new := station_at(tmp_path, shifts=TWO_SHIFTS), parse_time("2025-04-01 05:00"))
    save_shifts(new, parse_time("2025-04-01 09:00"))
    line.now += DAY
    line.add(3)
    assert (
        build_production_report(new, PeriodChoice(day="2025-03-31", shift="A"), now=parse_time("2025-05-01 00:00"))
        == before
    )
    [rows] = figures(new, "by_shift")
    assert [(row["day"], row["shift"], row["accept"]) for row in rows] == [
        ("2025-03-31", "A", 2),
        ("2025-03-31", "night", 3),
    ]


@pytest.mark.parametrize("changed", ["2025-04-01 05:00", "2025-04-01 06:30", "2025-04-01 07:00", "2025-04-01 15:10"])
def test_working_days_follow_each_other_across_a_change(changed):
    history = ShiftHistory(THREE_SHIFTS, [(parse_time(changed), [Shift(**each) for each in TWO_SHIFTS])])
    spans = [span for days in range(4) for span in history.spans_of(date(2025, 3, 30) + timedelta(days))]
    assert all(one.until == other.since for one, other in pairwise(spans))
    assert all(next(history.spans_from(span.until - timedelta(minutes=1))) == span for span in spans)
    assert all((span.shift in ("day", "night")) == (span.since >= parse_time(changed)) for span in spans)


def test_a_shift_that_a_change_leaves_alone_stays_whole():
    history = ShiftHistory(THREE_SHIFTS, [(parse_time("2025-04-01 09:00"), THREE_SHIFTS[:2])])
    assert [span.shift for span in history.spans_of(date(2025, 4, 1))] == ["A", "B", None]


def test_an_export_keeps_parts_with_one_id_apart_but_not_a_part_that_came_back_from_rework(tmp_path):
    line = Inspection(context := station_in(tmp_path))
    for defect in (PIT, PIT, BURR, PIT):
        marking.mark_wrong(context, ENGINEER, line.run(defect, part_id=7).id, VerdictMark(Verdict.ACCEPT))
    export.export_marked_to_folder(context, ENGINEER, tmp_path / "out")
    with (tmp_path / "out/parts.csv").open(encoding="utf-8-sig") as file:
        names = [row["part"] for row in sorted(csv.DictReader(file), key=lambda row: row["file"])]
    assert len(set(names[:3])) == 3 and names[3] == names[2]
