"""What people do with the parts of a tray, and with measurements and codes: list, show, mark, export and replay."""

import csv
import io
import json
from dataclasses import replace
from unittest.mock import Mock

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

from station.cli.main import app
from station.config.station_file import InferenceConfig
from station.domain.errors import OperationError
from station.domain.measurement import Measurement
from station.domain.result import Verdict
from station.inspection.pipeline import Pipeline
from station.operations.parts import csv_list, export, lookup, marking
from station.operations.recipes.replay import RecordReplay
from station.store.audit.marks import VerdictMark
from station.store.records.search import PartSearch, find_parts
from tests import trays
from tests.inspection.test_nests import inspect, reasons
from tests.store import made_records as made
from tests.store.inspected_parts import ENGINEER, Inspection, station_in

HOSTILE = '=HYPERLINK("x");@a,\x1d<b>零'


@pytest.fixture
def line(tmp_path):
    """Records 1 to 4: a good part, a small pit, an empty nest and a large pit."""
    trays.write_tray_recipe(tmp_path)
    made_line = Inspection(station_in(tmp_path))
    frame = trays.tray(trays.part(), trays.part((20, 20, 8, 8, 5)), None, trays.part((60, 30, 20, 12, 5)))
    made_line.run(frames={"top": frame}, serial="TRAY")
    return made_line


def station(line, *arguments):
    result = CliRunner().invoke(app, ["records", *map(str, arguments), str(line.context.folder)])
    assert result.exit_code == 0, result.output
    return result.output


def table(line, **search):
    text = "".join(csv_list.parts_csv(line.context, PartSearch(**search)))
    return list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"))))


def test_each_position_has_its_own_outlines(line):
    for record in (2, 4):
        details = lookup.part_details(line.context, record)
        [defect], [[corners]] = details.defects_in("top"), details.outlines_in("top")
        assert cv2.boundingRect(np.array(corners)) == defect.box


def test_a_marked_position_is_exported_without_its_neighbours(line):
    marking.mark_wrong(line.context, ENGINEER, 2, VerdictMark(Verdict.ACCEPT))
    marking.mark_wrong(line.context, ENGINEER, 4, VerdictMark(Verdict.REJECT, "crack", outlined=True))
    with pytest.raises(OperationError, match="is an empty nest"):
        marking.mark_wrong(line.context, ENGINEER, 3, VerdictMark(Verdict.ACCEPT))
    export.export_marked_to_folder(line.context, ENGINEER, out := line.context.folder / "out")
    [label] = out.glob("*-r4-v1.json")
    image = cv2.imread(str(label.with_suffix(".png")), cv2.IMREAD_GRAYSCALE)
    x, y = np.mean(json.loads(label.read_text())["shapes"][0]["points"], axis=0).astype(int)
    assert image[y, x] < 15
    assert reasons(inspect(line.context.folder / "recipes" / "plate.yaml", image)) == ["empty_nest"] * 3 + ["defect"]
    names = [row["part"] for row in csv.DictReader((out / "parts.csv").open(encoding="utf-8-sig"))]
    assert sorted(names) == ["serial TRAY A2", "serial TRAY B2"]


def test_a_replay_inspects_the_frame_once_and_compares_each_position(line, monkeypatch):
    calls, original = [], Pipeline.inspect
    monkeypatch.setattr(Pipeline, "inspect", lambda *given: calls.append(given[3]) or original(*given))
    replay = RecordReplay(line.context, InferenceConfig(threads=1), Mock(), beside_line=True)
    summary = replay.exactly(find_parts(line.context, PartSearch(), 10))
    assert calls == ["TRAY"] and summary.passed
    assert summary.moves == {("accept", "accept"): 1, ("reject", "reject"): 2, ("empty", "empty"): 1}
    first, *others = line.last.result.positions
    changed = replace(first, result=made.measured(10, "S", first.result))
    line.store.write([replace(line.last, result=replace(line.last.result, positions=(changed, *others)))])
    [change] = replay.exactly(find_parts(line.context, PartSearch(), 10)).changes
    assert (change.part.id, change.differs) == (1, ("measurements", "codes"))


def test_the_commands_show_positions_measurements_and_codes(line):
    line.store.write([made.record(2, made.tray(made.measured(10.10004, HOSTILE), made.measured(None)), serial="T")])
    assert "position B1  TRAY  empty" in station(line, "find", "--verdict", "empty")
    shown = station(line, "show", "--id", HOSTILE)
    assert "\x1d" not in shown and "serial from the PLC: T" in shown and "number 1 of 2 in trigger 2" in shown
    assert "measurement length: 10.10004 mm, limits 9.9 to 10.1, OUT OF TOLERANCE" in shown
    assert "measurement length: not measured" in station(line, "show", 6)
    part = json.loads(station(line, "show", "--json", 5))
    assert (part["position"], part["serial"], part["plc_serial"], part["trigger"]) == (1, HOSTILE, "T", 2)
    assert (part["measurements"][0]["ok"], part["codes"][0]["text"]) == (False, HOSTILE)
    station(line, "find", "--limit", 1, "--csv", file := line.context.folder / "parts.csv")
    assert len(file.read_bytes().splitlines()) == 7


def test_the_csv_file_has_a_column_of_numbers_for_each_measurement(line):
    twice = tuple(Measurement("x", -0.5, "px", -1, 1, view="top", region=name) for name in "ab")
    line.store.write(
        [made.record(2, made.measured(10.02, HOSTILE)), made.record(3, replace(made.GOOD, measurements=twice))]
    )
    rows = table(line)
    assert [row["position_name"] for row in rows] == ["", "", "B2", "B1", "A2", "A1"]
    assert [row["outcome"] for row in rows[2:]] == ["reject", "empty", "reject", "accept"]
    assert [row["length (mm)"] for row in rows[:3]] == ["", "10.02", ""]
    assert (rows[1]["length low limit (mm)"], rows[1]["length high limit (mm)"]) == ("9.9", "10.1")
    assert rows[0]["top/a/x (px)"] == rows[0]["top/b/x (px)"] == "-0.5"
    assert rows[1]["serial"] == rows[1]["id (code)"] == "'" + HOSTILE.replace(";", ";'")


@pytest.mark.parametrize(("search", "count"), [({}, 4), ({"kind": "pit"}, 2), ({"outcomes": ["accept"]}, 1)])
def test_too_many_parts_for_a_csv_file_are_refused(line, monkeypatch, search, count):
    monkeypatch.setattr(csv_list, "MAX_CSV_PARTS", count)
    assert len(table(line, **search)) == count
    monkeypatch.setattr(csv_list, "MAX_CSV_PARTS", count - 1)
    with pytest.raises(OperationError, match="too many for a CSV file"):
        csv_list.parts_csv(line.context, PartSearch(**search))


@pytest.mark.parametrize(
    ("value", "low", "high", "shown"),
    [(10.01234, 9.9, 10.1, "10.012"), (9.89996, 9.9, 10.1, "9.89996"), (4, 4, 4, "4"), (-1e-9, -1, 1, "0.00")],
)
def test_a_shown_value_is_on_the_same_side_of_its_limit_as_the_value(value, low, high, shown):
    assert Measurement("m", value, "mm", low, high).shown == shown
