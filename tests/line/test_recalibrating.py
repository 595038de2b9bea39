"""A running line and its calibration's file never part ways."""

import numpy as np
import pytest

from station.core.calibration import Step
from station.core.errors import Refusal
from station.core.exchange import Command, Outcome
from station.operations import calibration, line
from station.store import calibrations
from tests.line.running import OPERATOR, running, write_site

CAPPED = np.full((192, 256), 3, np.uint8)
MASTERS = {"parts": [{"name": "sound", "verdict": "accept"}, {"name": "pitted", "verdict": "reject"}]}


def test_an_edited_file_is_neither_taken_up_nor_overwritten_by_a_step(tmp_path):
    site, file = write_site(tmp_path), tmp_path / "calibration/main.yaml"
    with running(site) as rig:
        rig.scene = CAPPED
        line.calibrate(site, OPERATOR, Step.DARK)
        version = rig.status.recipe.version
        file.write_text(edited := file.read_text() + "mm_per_pixel: [0.5, 0.5]\n")
        assert rig.command(Command.CALIBRATE, Step.DARK) == Outcome.FAILED
        with pytest.raises(Refusal, match=r"main\.yaml is not what the line runs"):
            line.calibrate(site, OPERATOR, Step.DARK)
        assert (rig.status.recipe.version, file.read_text()) == (version, edited)
        line.use_recipe(site, OPERATOR, "plate")
        assert rig.command(Command.CALIBRATE, Step.DARK) == Outcome.DONE
        assert calibrations.own(site, "main").mm_per_pixel == (0.5, 0.5)


def test_a_rollback_that_the_line_refuses_changes_nothing(tmp_path, monkeypatch):
    site, file = write_site(tmp_path, masters=MASTERS), tmp_path / "calibration/main.yaml"
    with running(site) as rig:
        rig.scene = CAPPED
        line.calibrate(site, OPERATOR, Step.DARK)
        before = file.read_bytes(), calibration.history(site), rig.status.recipe.version
        line.begin_master_check(site, OPERATOR)
        for status in (rig.status, None):  # with None, the check begins just after the look at the line
            with monkeypatch.context() as patch, pytest.raises(Refusal) as raised:
                patch.setattr(line, "status", lambda _, status=status: status)
                calibration.roll_back(site, OPERATOR)
            assert raised.value.code == "checking"
            assert (file.read_bytes(), calibration.history(site), rig.status.recipe.version) == before
        line.cancel_master_check(site, OPERATOR)
        calibration.roll_back(site, OPERATOR)
        assert rig.status.recipe.version != before[2]
