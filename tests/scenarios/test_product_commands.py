"""`recipe use`, `capture` and `masters`, against a running line."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from typer.testing import CliRunner

from station.cli.main import app
from station.config.station_file import StationContext
from station.datasets.reading.captures import recipe_of_capture
from station.domain.errors import CheckFailed
from station.domain.plc_interface import StationState
from station.domain.result import Verdict
from station.operations.production import line
from station.operations.recipes import editing
from station.system.image_files import read_frame
from station.training.proposal.proposed_recipe import ProposedRecipe
from tests.kit import eventually, plate, write_recipe
from tests.operations.test_editing import draft_of
from tests.scenarios.running import Panel, running, write_station
from tests.store.inspected_parts import ENGINEER

pytestmark = pytest.mark.patient
MASTERS = {"parts": [{"name": "sound", "verdict": "accept"}, {"name": "pitted", "verdict": "reject"}]}


def test_a_product_is_edited_captured_and_checked_from_the_command_line(tmp_path):
    port = write_station(tmp_path)
    write_recipe(tmp_path, "lid", number=8, deadline_ms=3000, span_ms=2000, masters=MASTERS)
    context = StationContext.load(tmp_path)

    def command(*words):
        done = CliRunner().invoke(app, [*words, str(tmp_path), "--json"])
        assert done.stdout, done.exception
        return json.loads(done.stdout), done.exception

    def plate_entry():
        return next(entry for entry in command("recipe", "list")[0]["recipes"] if entry["name"] == "plate")

    def fed_during(state, *words):
        job = pool.submit(command, *words)
        eventually(lambda: job.done() or panel.read().state == state)
        return [panel.part(part_id).verdict for part_id in (50, 51)], *job.result(60)

    with ThreadPoolExecutor(1) as pool, running(tmp_path), Panel(port) as panel:
        panel.arm()
        editing.save_recipe(context, ENGINEER, draft := draft_of(context, threshold=0.6))
        assert plate_entry().items() >= {"active": True, "changed": True, "released": False}.items()
        assert line.read_line_status(context).recipe.version == draft.before.version
        assert command("recipe", "use", "plate")[0]["version"] == draft.after.version
        assert not plate_entry()["changed"]
        assert panel.part(41).verdict == Verdict.ACCEPT

        verdicts, report, error = fed_during(
            StationState.CAPTURING, "capture", "--count=2", "--exposure-us=250", "端盖"
        )
        assert (verdicts, report["frames"]["unsorted"], error) == ([Verdict.REJECT] * 2, 2, None)
        assert np.array_equal(read_frame(tmp_path / "captures/端盖/unsorted/000002-top.png"), plate())
        view = ProposedRecipe.starting_from(None, None, recipe_of_capture(tmp_path / "captures/端盖/good")).view
        assert (view.exposure_us, view.regions[0].model, view.regions[0].rules) == (250, "new", ())
        line.reset_line(context, ENGINEER)

        command("recipe", "use", "lid")
        verdicts, report, error = fed_during(StationState.CHECKING_MASTERS, "masters", "check")
        assert (verdicts, report["outcome"], type(error)) == ([Verdict.REJECT] * 2, "failed", CheckFailed)
        assert [result["passed"] for result in report["results"]] == [True, False]
        assert command("masters", "status")[0]["masters"]["due"] == "failed"

    assert [part["part_id"] for part in command("masters", "contain")[0]["parts"]] == [41]
