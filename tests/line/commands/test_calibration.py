"""A running line and its calibration's file never part ways."""

import numpy as np
import pytest

from station.domain.errors import OperationError
from station.domain.plc_interface import CommandOutcome, PlcCommand
from station.operations.maintenance import calibration
from station.operations.production import line
from station.store.audit import calibrations
from station.vision.calibration.values import CalibrationStep
from tests.line.running import OPERATOR, running, write_station

CAPPED = np.full((192, 256), 3, np.uint8)
MASTERS = {"parts": [{"name": "sound", "verdict": "accept"}, {"name": "pitted", "verdict": "reject"}]}


def test_an_edited_file_is_neither_taken_up_nor_overwritten_by_a_step(tmp_path):
    context, file = write_station(tmp_path), tmp_path / "calibration/main.yaml"
    with running(context) as rig:
        rig.scene = CAPPED
        line.calibrate_view(context, OPERATOR, CalibrationStep.DARK)
        version = rig.status.recipe.version
        file.write_text(edited := file.read_text() + "mm_per_pixel: [0.5, 0.5]\n")
        assert rig.command(PlcCommand.CALIBRATE, CalibrationStep.DARK) == CommandOutcome.FAILED
        with pytest.raises(OperationError, match=r"main\.yaml is not what the line runs"):
            line.calibrate_view(context, OPERATOR, CalibrationStep.DARK)
        assert (rig.status.recipe.version, file.read_text()) == (version, edited)
        line.use_recipe(context, OPERATOR, "plate")
        assert rig.command(PlcCommand.CALIBRATE, CalibrationStep.DARK) == CommandOutcome.DONE
        assert calibrations.station_calibration(context, "main").mm_per_pixel == (0.5, 0.5)


def test_a_rollback_that_the_line_refuses_changes_nothing(tmp_path, monkeypatch):
    context, file = write_station(tmp_path, masters=MASTERS), tmp_path / "calibration/main.yaml"
    with running(context) as rig:
        rig.scene = CAPPED
        line.calibrate_view(context, OPERATOR, CalibrationStep.DARK)
        before = file.read_bytes(), calibration.calibration_history(context), rig.status.recipe.version
        line.begin_master_check(context, OPERATOR)
        for status in (rig.status, None):  # with None, the check begins just after the look at the line
            with monkeypatch.context() as patch, pytest.raises(OperationError) as raised:
                patch.setattr(line, "read_line_status", lambda _, status=status: status)
                calibration.roll_back_calibration(context, OPERATOR)
            assert raised.value.code == "checking"
            assert (file.read_bytes(), calibration.calibration_history(context), rig.status.recipe.version) == before
        line.cancel_master_check(context, OPERATOR)
        calibration.roll_back_calibration(context, OPERATOR)
        assert rig.status.recipe.version != before[2]
