import csv
import io
import json

import pytest
from hypothesis import given, strategies as st
from typer.testing import CliRunner

from station.cli.main import app
from station.domain.errors import OperationError
from station.operations.production import containment
from station.system.csv_files import csv_lines
from tests.operations.history import History
from tests.store.inspected_parts import station_in


@pytest.fixture
def history(tmp_path, monkeypatch):
    monkeypatch.setattr(containment, "_BATCH", 3)
    return History(station_in(tmp_path))


def listed(history, check=None):
    held = containment.find_containment(history.context, check)
    found = [part["part_id"] for part in containment.parts_in_doubt(history.context, held)]
    assert containment.count_in_doubt(history.context, held) == len(found)
    return found


def test_the_list_holds_every_accept_across_a_restart_a_switch_and_a_clock_that_steps_back(history):
    history.check("passed")
    history.accept(1)
    history.check("passed")
    history.accept(2, 3)
    history.reject(4)
    history.restart(clock=1e9)
    history.accept(5, recipe="lid")
    history.check("cancelled")
    history.accept(6)
    history.check("failed")

    assert listed(history) == [2, 3, 5, 6]
    assert containment.find_containment(history.context).complete


def test_a_list_stays_as_it_was_after_later_checks(history):
    history.check("passed")
    history.accept(1)
    history.check("overdue")
    history.accept(2, recipe="lid")
    history.check("passed")
    history.accept(3)

    assert listed(history) == [1, 2]
    history.check("failed")
    assert (listed(history), listed(history, 2)) == ([3], [1, 2])
    with pytest.raises(OperationError, match="No failed or overdue"):
        containment.find_containment(history.context, 3)


def test_the_masters_of_another_recipe_vouch_for_its_parts_only(history):
    history.check("passed")
    history.accept(1)
    history.check("passed", recipe="lid")
    history.accept(2, recipe="lid")
    history.check("passed", recipe="lid")
    history.accept(3, recipe="lid")
    history.check("failed")

    assert listed(history) == [1, 3]


def test_replaced_records_are_listed_from_their_start_and_said_to_be_incomplete(history):
    history.accept(1, 2, 3)
    history.check("passed")
    history.store.close()
    for path in history.context.database.parent.glob("records.sqlite*"):
        path.unlink()
    history.restart()
    history.accept(*range(11, 17))
    history.check("failed")

    assert listed(history) == list(range(11, 17))
    assert not containment.find_containment(history.context).complete


def test_an_accept_that_a_kill_left_open_is_listed_and_shown_as_unconfirmed(history, tmp_path):
    def said(*words):
        return CliRunner().invoke(app, [*words, str(tmp_path)], catch_exceptions=False).stdout

    history.accept(1)
    history.accept(2, provisional=True)
    history.restart()
    history.accept(3)
    history.check("failed")

    sheet = "".join(containment.containment_csv(history.context, containment.find_containment(history.context)))
    assert [row["confirmed"] for row in csv.DictReader(sheet.splitlines())] == ["True", "False", "True"]
    assert [part["confirmed"] for part in json.loads(said("masters", "contain", "--json"))["parts"]] == [1, 0, 1]
    found = json.loads(said("records", "find", "--verdict", "accept", "--json"))["parts"]
    assert {part["part_id"]: part["outcome"] for part in found} == {1: "accept", 2: "unknown", 3: "accept"}
    assert said("records", "find").count("(unconfirmed)") == said("masters", "contain").count("(unconfirmed)") == 1
    assert "sent to the PLC: unknown" in said("records", "show", "2")


def test_the_command_gives_the_list_as_json_and_as_csv(history, tmp_path):
    def contain(*options):
        return CliRunner().invoke(app, ["masters", "contain", str(tmp_path), *options], catch_exceptions=False).stdout

    assert json.loads(contain("--json")) == {"check": None, "parts": []}
    history.check("passed")
    history.accept(1, serial="=1+1")
    history.accept(2, serial="批次\x1b[2J", recipe="端盖")
    history.check("failed")

    report = json.loads(contain("--json", "--csv", str(tmp_path / "list.csv")))

    assert (report["check"]["outcome"], report["last_good"]["id"]) == ("failed", 1)
    assert [part["serial"] for part in report["parts"]] == ["=1+1", "批次\x1b[2J"]
    data = (tmp_path / "list.csv").read_bytes()
    rows = list(csv.DictReader(io.StringIO(data.decode("utf-8-sig"), newline="")))
    assert data.startswith(b"\xef\xbb\xbf") and data.count(b"\r\n") == 3
    assert [(row["part_id"], row["serial"][:5], row["recipe"]) for row in rows] == [
        ("1", "'=1+1", "plate"),
        ("2", "批次\x1b[2", "端盖"),
    ]
    assert "\x1b" not in contain()


@given(st.lists(st.text(' =+-@\t\r\n;,"a1中', max_size=6), min_size=2, max_size=4))
def test_no_cell_is_a_formula_whichever_separator_the_spreadsheet_expects(cells):
    text = "".join(csv_lines([["first", *cells]]))[1:]

    [row] = csv.reader(io.StringIO(text, newline=""))
    assert [cell.replace("'", "") for cell in row[1:]] == cells
    for separator in ",;\t":
        for line in csv.reader(io.StringIO(text, newline=""), delimiter=separator):
            assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in line)


@pytest.mark.parametrize("serial", ["000123", "1234567890123456789", "12E5", "3-14", "1.10"])
def test_a_serial_that_a_spreadsheet_would_take_for_a_number_stays_text(serial):
    assert list(csv_lines([[serial, 12, "A12"]]))[1] == f"'{serial},12,A12\r\n"
