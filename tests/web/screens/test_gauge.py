import io
import json
import re
from datetime import UTC, datetime, timedelta

import pytest
from typer.testing import CliRunner

from station.cli.main import app as program
from station.domain.errors import OperationError
from station.domain.reasons import Reason
from station.domain.result import InspectionResult, Verdict
from tests.store.inspected_parts import BURR, PIT, Inspection
from tests.web.fake_line import job_named

SINCE = (datetime.now(UTC) - timedelta(hours=1)).isoformat()
LIST = "序列号,判定\r\n良-1,合格\r\n102,报废\r\n返-1,返工\r\n"


@pytest.fixture
def records(context):
    line = Inspection(context)
    late = {"sent": Verdict.REJECT, "sent_reason": Reason.DEADLINE}
    line.run(serial="良-1")
    line.run(serial="", part_id=102)
    line.run(PIT, serial="102")
    line.run(serial="102")
    line.run(PIT, serial="102", **late)
    line.run(serial="102", **late)
    line.run(BURR, serial="返-1")
    line.run(serial="返-1", result=InspectionResult(Verdict.REJECT, Reason.REWORK_LIMIT), sent=Verdict.REJECT)


def test_the_command_matches_a_list_to_production(context, records, tmp_path, monkeypatch):
    monkeypatch.setattr("station.cli.records.gauge.lower_process_priority", lambda _: None)
    (tmp_path / "list.csv").write_bytes(LIST.encode("gbk"))
    asked = ["gauge", str(tmp_path), "--reference", str(tmp_path / "list.csv"), "--json", "--since", SINCE]
    done = CliRunner().invoke(program, asked)
    found = json.loads(done.stdout)
    assert (done.exit_code, found["presentations"], found["notes"][:2]) == (1, 7, ["freed", "in_yield"])
    assert [(row["error"], row["record"]) for row in found["disagreements"]] == [("miss", 4), ("miss", 6)]
    assert [(row["error"], row["record"]) for row in found["fault_list"]] == [("deadline", 5)]
    assert isinstance(CliRunner().invoke(program, [*asked, "--recipe", "other"]).exception, OperationError)


def test_the_screen_makes_a_study_that_links_to_records_and_is_its_makers_alone(app, records, operator, engineer):
    assert 'href="/gauge"' in operator.get("/reports").text
    operator.post("/gauge", data={"reference": (io.BytesIO(LIST.encode()), "list.csv"), "since": SINCE})
    assert job_named(app, "gauge/operator1").ended.wait(60)
    page = operator.get("/gauge").text
    assert "Find them before they are shipped: 102" in page
    assert operator.get(re.search(r'href="(http\S+/parts/4)"', page)[1]).status_code == 200
    assert "Miss rate,0.4,2,5," in operator.get("/gauge/file.csv").text
    assert engineer.get("/gauge/file.html").status_code == 409


def test_a_bad_list_is_explained_on_the_screen(operator):
    file = io.BytesIO(b"serial,verdict\nA,<maybe>"), "list.csv"
    page = operator.post("/gauge", data={"reference": file}, headers={"Referer": "http://localhost/gauge"})
    assert "row 2: The verdict &#39;&lt;maybe&gt;&#39;" in operator.get(page.location).text
