"""The white balance, which the flat step measures on a colour view."""

import numpy as np
import pytest

from station.domain.errors import OperationError
from station.domain.pixels import as_8_bit, as_grey
from station.vision.calibration.values import CalibrationStep
from tests.quality.calibration.calibrating import Cell, unevenness

DARK, FLAT = CalibrationStep.DARK, CalibrationStep.FLAT


def shot(cell, step, response=(0.5, 1, 0.7)):
    """The sensor's response is given for blue, green and red."""
    frame = np.dstack([cell.frame(cell.scene(step) * share) for share in response])
    return frame * np.uint16(257) if cell.loaded_recipe.recipe.views[0].layout.deep else frame


@pytest.mark.parametrize(("pixel_format", "steps"), [("BayerRG8", (DARK, FLAT)), ("BayerRG12", (FLAT, DARK))])
def test_the_sheet_becomes_neutral_and_even_and_keeps_its_grey_level(tmp_path, pixel_format, steps):
    cell = Cell(tmp_path, view={"pixel_format": pixel_format, "colour": True})
    notes = {step: cell.do(step, shoot=lambda _, step=step: shot(cell, step)) for step in steps}

    assert notes[FLAT]["as_found"]["colour_cast_percent"] > 45 and notes[FLAT]["as_left"]["colour_cast_percent"] < 0.5
    raw = shot(cell, FLAT)
    corrected = cell.corrected(raw)
    assert corrected.dtype == raw.dtype and unevenness(as_grey(corrected), scan=False) < 0.02
    centre = as_8_bit(as_grey(raw))[140:180, 180:220].mean() - cell.optics.black
    assert as_8_bit(corrected).mean((0, 1)) == pytest.approx([centre] * 3, rel=0.01)


@pytest.mark.parametrize(("response", "why"), [((0.05, 0.6, 1), "too little blue"), ((0.4, 0.7, 1.6), "saturated")])
def test_coloured_light_and_a_clipped_channel_are_refused(tmp_path, response, why):
    cell = Cell(tmp_path, view={"pixel_format": "RGB8", "colour": True})
    with pytest.raises(OperationError, match=why):
        cell.do(FLAT, shoot=lambda _: shot(cell, FLAT, response))
