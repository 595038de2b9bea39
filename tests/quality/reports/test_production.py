import csv
import io
import json
import re
import sqlite3
from contextlib import closing
from dataclasses import replace
from datetime import timedelta
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest

from station.domain.errors import InputError
from station.domain.reasons import Reason
from station.domain.result import InspectionResult, Verdict
from station.operations.reports.production_report import build_production_report
from station.quality.reports.formats import report_csv, report_html
from station.quality.reports.periods import PeriodChoice
from station.quality.reports.production import defect_positions
from station.store.records.entries import RecordGap
from station.system.clock import now_ms
from station.system.timestamps import parse_time
from station.web.translations.translator import Translator
from tests.kit import judge, plate, station, write_recipe
from tests.store.inspected_parts import BURR, PIT, Inspection, station_in

DAY = PeriodChoice(day="2025-10-25")
ENGLISH, CHINESE = Translator("en").report_text, Translator("zh").report_text
FAINT_PIT = (200, 20, 2, 2, 5)
RULES = [{"class": "pit", "verdict": "reject", "area_px": 30}, {"class": "burr", "verdict": "rework"}]


class Line(Inspection):
    """Records parts at chosen local times. Each kind of part is inspected once."""

    def __init__(self, context, recipe="plate", **region):
        write_recipe(context.folder, recipe, region={"rules": RULES} | region)
        self.time, self.seen = parse_time("2025-10-25 06:00"), {}
        super().__init__(context, recipe, time_of_day=lambda: self.time.timestamp() + 1)

    def at(self, time, *marks, count=1, **changes):
        self.time = parse_time(time) if isinstance(time, str) else time
        if marks not in self.seen:
            self.seen[marks] = self.record({"top": plate(256, 192, *marks)})
        numbers = range(self.number + 1, self.number + 1 + count)
        self.number += count
        fresh = {"triggered_ms": now_ms() + 20_000}
        self.store.write(
            [replace(self.seen[marks], **{"number": n, "part_id": n, **fresh, **changes}) for n in numbers]
        )


@pytest.fixture
def context(tmp_path):
    return station_in(tmp_path)


@pytest.fixture
def line(context):
    return Line(context)


def columns(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


def change(context, statement):
    with closing(sqlite3.connect(context.database)) as connection, connection:
        connection.execute(statement)


def test_yield_counts_production_by_shift_with_faults_and_gaps_apart(context, line):
    line.at("2025-10-25 05:59", PIT)
    line.at("2025-10-25 06:00", count=6), line.at("2025-10-25 13:59", PIT), line.at("2025-10-25 13:59", BURR)
    line.at("2025-10-25 14:00", sent=Verdict.REJECT, sent_reason=Reason.DEADLINE, count=2)
    line.at("2025-10-25 14:01", PIT, sent=Verdict.NONE, sent_reason=Reason.RUN_ENDED)
    line.at("2025-10-25 15:00", PIT, purpose="master"), line.at("2025-10-25 15:00", purpose="capture")
    line.store.write([RecordGap(3, "the trigger number jumped"), RecordGap(None, "a crash")])
    line.at("2025-10-26 02:30+02:00"), line.at("2025-10-26 02:30+01:00", PIT), line.at("2025-10-26 06:00", PIT)

    report = build_production_report(context, DAY).as_json()

    assert columns(report["by_shift"], "day", "shift", "accept", "reject", "rework", "yield", "faults") == [
        ("2025-10-25", "A", 6, 1, 1, 0.75, 0),
        ("2025-10-25", "B", 0, 0, 0, None, 3),
        ("2025-10-25", "C", 1, 1, 0, 0.5, 0),
    ]
    assert columns([report], "judged", "yield", "faults", "until") == [(10, 0.7, 3, "2025-10-26T05:00:00.000+00:00")]
    assert columns(report["fault_reasons"], "code", "reason", "parts") == [(150, "deadline", 2), (153, "run_ended", 1)]
    assert columns(report["gaps"], "shift", "unrecorded", "uncounted_gaps") == [("B", 3, 1)]
    assert columns(report["pareto"], "cause", "parts", "also_found") == [("pit", 2, 0), ("burr", 1, 0)]
    assert report["notes"] == ["has_gaps"]
    sheet = report_csv(build_production_report(context, DAY), ENGLISH)
    assert "plate,2025-10-26 02:30+02:00,1,0" in sheet and "plate,2025-10-26 02:30+01:00,1,1" in sheet


def test_parts_outside_shifts_are_counted(context, line):
    line.at("2025-10-25 10:00"), line.at("2025-10-25 20:00", count=2)
    one_shift = replace(context, config=context.config.model_copy(update={"shifts": context.config.shifts[:1]}))
    rows = build_production_report(one_shift, DAY).as_json()["by_shift"]
    assert columns(rows, "shift", "accept") == [("A", 1), ("outside_shifts", 2)]


def test_a_part_that_comes_back_from_rework_is_no_first_pass(context, line):
    line.at("2025-10-24 06:00", BURR, part_id=900)
    line.at("2025-10-25 05:00", BURR, part_id=901), line.at("2025-10-25 05:00", BURR, serial="S1")
    line.at("2025-10-25 07:00", BURR, part_id=0), line.at("2025-10-25 07:00", part_id=0)
    line.at("2025-10-25 08:00", part_id=901, sent=Verdict.REJECT, sent_reason=Reason.DEADLINE)
    line.at("2025-10-25 08:01", part_id=901), line.at("2025-10-25 08:02", part_id=901)
    line.at("2025-10-25 09:00", PIT, serial="S1"), line.at("2025-10-25 09:00", part_id=900)
    report = build_production_report(context, DAY).as_json()
    assert columns([report], "judged", "yield", "returned", "first_pass_yield") == [(6, 4 / 6, 2, 3 / 4)]


def test_the_pareto_counts_each_part_once_under_what_decided(context, line):
    line.at("2025-10-25 07:00", PIT, (100, 20, 12, 8, 5), BURR, count=3)
    line.at("2025-10-25 07:00", BURR, FAINT_PIT, count=2), line.at("2025-10-25 07:00", FAINT_PIT, count=4)
    line.at("2025-10-25 07:00", result=InspectionResult(Verdict.REJECT, Reason.REWORK_LIMIT), sent=Verdict.REJECT)
    Line(context, "other").at("2025-10-25 07:00", PIT, count=5)
    rows = build_production_report(context, DAY, "plate").as_json()["pareto"]
    assert columns(rows, "cause", "parts", "cumulative", "reject", "rework", "also_found", "tolerated") == [
        ("pit", 3, 3 / 6, 3, 0, 2, 4),
        ("burr", 2, 5 / 6, 0, 2, 3, 0),
        ("rework_limit", 1, 1, 1, 0, None, None),
    ]
    assert columns(build_production_report(context, DAY).as_json()["by_recipe"], "recipe", "judged") == [
        ("other", 5),
        ("plate", 10),
    ]
    with pytest.raises(InputError, match="no recipe 'plat'"):
        build_production_report(context, DAY, "plat")


@pytest.mark.parametrize("decision", ["decision", "NULL"])
def test_the_pareto_reads_the_class_from_the_wording_of_older_records_too(context, line, decision):
    line.at("2025-10-25 07:00", PIT, count=2)
    old = "pit scores 0.990 in face (rule 1, area_px 30.0)"
    change(context, f"UPDATE parts SET detail = '{old}', decision = {decision} WHERE id = 1")
    assert columns(build_production_report(context, DAY).as_json()["pareto"], "cause", "parts") == [("pit", 2)]


@pytest.mark.parametrize("region", [{}, {"rules": []}])
def test_the_pareto_takes_the_class_from_the_decision_whatever_the_detail_says(tmp_path, context, line, region):
    (folder := tmp_path / "other").mkdir()
    result = judge(folder, plate(256, 192, PIT), **region)
    line.at("2025-10-25 07:00", result=replace(result, detail="other words"), sent=Verdict.REJECT)
    assert result.decision.by == ("no_rule" if region else "rule")
    assert columns(build_production_report(context, DAY).as_json()["pareto"], "cause", "parts") == [("pit", 1)]


def test_a_bad_quarter_of_an_hour_is_flagged_and_an_idle_one_skipped(context, line):
    start = parse_time("2025-10-25 06:00")
    for quarter in sorted(set(range(32)) - {5, 6}):
        line.at(start + quarter * timedelta(minutes=15), count=20)
        line.at(start + quarter * timedelta(minutes=15), PIT, count=15 if quarter == 20 else 1 + quarter % 2)
    report = build_production_report(context, PeriodChoice(day="2025-10-25", shift="A")).as_json()
    assert columns(report["control"], "subgroups", "points_out", "limits") == [(30, 1, "established")]
    out = [point for point in report["control_points"] if point["out_of_control"]]
    assert columns(out, "since", "judged", "not_accepted") == [("2025-10-25T09:00:00.000+00:00", 35, 15)]


@pytest.mark.parametrize(("x", "y", "degrees"), [(0, 0, 0), (-30, 25, 20), (35, -20, -35)])
def test_a_place_follows_the_part_wherever_it_lies(tmp_path, x, y, degrees):
    frame = np.full((300, 400), 62, np.uint8)
    frame[110:190, 100:300] = plate(200, 80, (146, 16, 8, 8, 255))
    motion = cv2.getRotationMatrix2D((200, 150), degrees, 1) + np.array([[0, 0, x], [0, 0, y]])
    frame = cv2.warpAffine(frame, motion, (400, 300), borderValue=62)
    step = {"step": "part", "threshold": 70, "length_px": [180, 220], "width_px": [70, 90], "margin_px": 0}
    (defect,) = judge(tmp_path, frame, steps=[step]).defects
    assert defect.place == pytest.approx((150 / 200, 20 / 80), abs=0.02)


def test_maps_keep_differently_cut_regions_apart_and_do_not_guess_older_places(context, line):
    line.at("2025-10-25 07:00", PIT)
    change(context, "UPDATE parts SET defects = json_remove(defects, '$[0].place', '$[0].region_size')")
    line.run(PIT), line.run(PIT, BURR)
    Line(context, threshold=0.4).at("2025-10-25 08:00", PIT)
    Line(context, steps=[{"step": "rectangle", "x": 0, "y": 0, "width": 92, "height": 128}]).at("2025-10-25 09:00", PIT)
    report = build_production_report(context, DAY)
    assert columns(report.as_json()["maps"], "region", "placed", "unplaced") == [("face", 4, 1), ("face", 1, 0)]
    cells = columns(build_production_report(context, DAY, kind="pit").as_json()["map_cells"], "defects", "x", "y")
    assert np.array(cells) == pytest.approx(np.array([(3, 46 / 256, 64 / 192), (1, 0.5, 0.5)]), abs=0.02)
    assert report_html(report, ENGLISH).count("data:image/jpeg") == 1


def test_past_its_limit_a_map_says_that_it_is_a_sample(context, line, monkeypatch):
    monkeypatch.setattr(defect_positions, "MOST_DEFECTS", 10)
    line.at("2025-10-25 07:00", PIT, BURR, count=30)
    report = build_production_report(context, DAY)
    assert columns(report.as_json()["maps"], "placed", "parts_read", "not_accepted") == [(10, 5, 30)]
    assert "random sample" in report_html(report, ENGLISH)


def test_dropped_records_keep_their_yield_and_the_report_says_what_it_lacks(context, line):
    line.at("2025-10-25 07:00", BURR), line.at("2025-10-25 08:00", PIT), line.at("2025-10-25 09:00", count=2)
    change(context, "INSERT INTO dropped SELECT '2026-10-25', 'age', 1, id, id, time, time FROM parts WHERE id = 1")
    change(context, "DELETE FROM parts WHERE id = 1")
    report = build_production_report(context, DAY).as_json()
    assert columns([report], "yield", "first_pass_yield", "notes") == [(0.5, None, ["records_dropped"])]


@pytest.mark.parametrize("say", [ENGLISH, CHINESE])
def test_files_have_every_word_and_keep_names_as_text(context, say):
    name = "=1+1<b>划痕"
    line = Line(context, name)
    line.run(PIT), line.at("2025-10-25 07:00", count=3), line.store.write([RecordGap(1, "@SUM(A1)")])
    line.at("2025-10-25 07:00", sent=Verdict.REJECT, sent_reason=Reason.DEADLINE)
    report = build_production_report(context, DAY)
    html, sheet = report_html(report, say), report_csv(report, say)
    assert not re.search(r"\b(reports?|reason|common)\.[a-z]", html + sheet)
    assert "<b>" not in html and not re.search("<script|<link|https?:", html)
    assert len([ElementTree.fromstring(svg) for svg in re.findall("(?s)<svg.*?</svg>", html)]) == 3
    rows = list(csv.reader(io.StringIO(sheet)))
    assert rows[0] == ["\ufeff" + say("reports.heading")]
    assert [f"'{name}", "4", "3", "1", "0", "0.75", "0", "0.75", "1", "0"] in rows
    assert [DAY.day, "A", f"'{name}"] in [row[:3] for row in rows]
    assert not [cell for row in rows for cell in row if cell.startswith(("=", "+", "-", "@"))]


@pytest.mark.slow
def test_the_command_writes_files_and_json_and_overwrites_nothing_else(context, line):
    line.at("2025-10-25 07:00", PIT)
    html, sheet = context.folder / "out" / "day.html", context.folder / "day.csv"
    done = station(
        "report", context.folder, "--day", DAY.day, "--html", html, "--csv", sheet, "--language=zh", "--json"
    )
    assert json.loads(done.stdout)["reject"] == 1
    assert "生产报表" in html.read_text("utf-8") and sheet.read_bytes().startswith(b"\xef\xbb\xbf")
    refused = station("report", context.folder, "--csv", context.database)
    assert refused.returncode == 2 and "must end in .csv" in refused.stderr
    assert re.search(r"2025-10-25 +A +plate +1 +0 +1", station("report", context.folder, "--day", DAY.day).stdout)
