from dataclasses import replace

import cv2
import numpy as np
import pytest

from station.domain.errors import Fault, OperationError
from station.domain.reasons import Reason
from station.domain.status import Actor
from station.quality.calibration.sheet import DotSheet
from station.sim.calibration_targets import CARD, INK, WHITE, dots
from station.store.audit import calibrations
from station.store.audit.audit_database import audit_entries
from station.vision.calibration.values import CalibrationStep
from tests.kit import plate
from tests.quality.calibration.calibrating import AREA, SCAN, Cell, errors_of, random_optics, unevenness

both = pytest.mark.parametrize("optics", [AREA, SCAN], ids=["area", "scan"])


@pytest.mark.parametrize("scan", [False, True], ids=["area", "scan"])
@pytest.mark.parametrize("seed", [100, 101, 102])
def test_accuracy_against_the_renderers_truth(tmp_path, seed, scan):
    errors = errors_of(Cell(tmp_path, random_optics(seed, (800, 640), scan=scan), region={"threshold": 0.1}))
    assert errors["scale"] < 0.002
    assert errors["residual_px"] < 0.3 and errors["true_residual_px"] < 0.3
    assert errors["uneven"] < 0.02 and errors["uneven_before"] > 0.25
    assert errors["length"] < 0.05 and errors["area"] < 0.05


def spotted(scene, radius, share, at=(130, 90)):
    return scene * np.where(cv2.circle(np.zeros(scene.shape, np.uint8), at, radius, 1, -1), share, 1)


def part(cell):
    scene = np.full(cell.optics.size[::-1], 20, np.float32)
    scene[60:260, 80:320] = plate(240, 200)
    return scene


def refused(cell, step, *arguments, **settings):
    before = cell.calibration
    with pytest.raises(OperationError) as caught:
        cell.do(step, *arguments, **settings)
    assert cell.calibration == before
    assert audit_entries(cell.context, 1)[0].after["refused"] == caught.value.code
    return caught.value


@both
def test_a_bad_target_is_refused_with_its_cause_even_if_confirmed(tmp_path, optics):
    cell = Cell(tmp_path, optics)
    for step in CalibrationStep:
        cell.do(step)
    black, white, card, sheet = map(cell.scene, CalibrationStep)
    half, scratched = white.copy(), white.copy()
    half[:, 300:], scratched[:, 200:203] = 20, 120
    bent = cv2.remap(sheet.astype(np.float32), *waves(sheet.shape), cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    blot = cv2.circle(np.zeros(sheet.shape, np.uint8), (130, 90), 14, 1, -1) > 0
    leak, lit = (
        spotted(black + 1, 9, 30),
        {CalibrationStep.FLAT: white, CalibrationStep.EXPOSURE: card, CalibrationStep.SCALE: sheet},
    )
    cases = [
        *((CalibrationStep.DARK, scene, "target_not_dark") for scene in (white, card, sheet, part(cell), leak)),
        *((step, black, "target_missing") for step in lit),
        *((step, scene * 3, "target_saturated") for step, scene in lit.items()),
        *(
            (step, scene, "target_wrong")
            for step in (CalibrationStep.FLAT, CalibrationStep.EXPOSURE)
            for scene in (sheet, part(cell), half)
        ),
        (CalibrationStep.FLAT, spotted(white, 3, 0.5), "target_dirty"),
        (CalibrationStep.FLAT, spotted(white, 14, 0.8), "target_dirty"),
        (CalibrationStep.FLAT, scratched, "target_dirty"),
        (CalibrationStep.EXPOSURE, spotted(card, 5, 0.6), "target_dirty"),
        *((CalibrationStep.SCALE, scene, "target_no_dots") for scene in (white, card, part(cell))),
        (CalibrationStep.SCALE, np.where(blot, INK, sheet), "target_dirty"),
        (CalibrationStep.SCALE, np.where(blot, WHITE, sheet), "target_dirty"),
        (CalibrationStep.SCALE, bent, "calibration_residual"),
    ]  # fmt: skip
    assert [refused(cell, step, scene, confirm=True).code for step, scene, _ in cases] == [code for *_, code in cases]
    covered = np.where(np.arange(400) > 300, WHITE, sheet)
    assert refused(cell, CalibrationStep.SCALE, covered, confirm=True).code in ("target_wrong", "target_dirty")


def waves(shape):
    y, x = np.indices(shape, np.float32)
    return x + np.sin(y / 15), y


def test_dirt_is_located(tmp_path):
    cell = Cell(tmp_path)
    assert "x 130, y 90" in str(refused(cell, CalibrationStep.FLAT, spotted(cell.scene(CalibrationStep.FLAT), 3, 0.5)))


def test_a_result_far_from_the_last_needs_a_person(tmp_path):
    cell = Cell(tmp_path)
    cell.do(CalibrationStep.DARK), cell.do(CalibrationStep.FLAT)
    assert "white sheet" in str(refused(cell, CalibrationStep.EXPOSURE, cell.scene(CalibrationStep.FLAT)))
    cell.do(CalibrationStep.EXPOSURE), cell.do(CalibrationStep.SCALE)
    assert refused(cell, CalibrationStep.EXPOSURE, cell.scene(CalibrationStep.FLAT)).code == "calibration_far"
    assert "grey card" in str(refused(cell, CalibrationStep.FLAT, cell.scene(CalibrationStep.EXPOSURE)))
    assert "change by 33." in str(refused(cell, CalibrationStep.SCALE, pitch_mm=AREA.pitch_mm * 4 / 3))
    smudge = cv2.GaussianBlur(spotted(cell.scene(CalibrationStep.FLAT), 25, 0.92), (0, 0), 8)
    assert refused(cell, CalibrationStep.FLAT, smudge).code == "target_uneven"

    cell.optics = replace(AREA, black=14, vignetting=0.1)
    for step in (CalibrationStep.DARK, CalibrationStep.FLAT):
        assert refused(cell, step).code == "calibration_far"
        assert cell.do(step, confirm=True)["confirmed"]


def test_confirming_saves_only_the_measurement_that_was_warned_about(tmp_path, monkeypatch):
    cell, slightly, far = Cell(tmp_path), 1.03 * AREA.pitch_mm, 10 * AREA.pitch_mm
    cell.do(CalibrationStep.SCALE)
    before = cell.calibration.mm_per_pixel[0]
    for pitch in (slightly, far, slightly):
        assert refused(cell, CalibrationStep.SCALE, pitch_mm=pitch, confirm=True).code == "calibration_far"
    warned = calibrations.load_unconfirmed_calibration(cell.context)
    note = cell.do(CalibrationStep.SCALE, shoot=lambda _: pytest.fail("no new shot"), pitch_mm=slightly, confirm=True)
    assert note["confirmed"] == warned.note.confirmed and cell.calibration.version == warned.calibration.version
    assert cell.calibration.mm_per_pixel[0] == pytest.approx(1.03 * before, rel=0.001)
    assert refused(cell, CalibrationStep.SCALE, measurement=warned.id).code == "calibration_outdated"

    refused(cell, CalibrationStep.SCALE, pitch_mm=far)
    with monkeypatch.context() as patch:
        patch.setattr("tests.quality.calibration.calibrating.FITTER", Actor("maintenance2", "page"))
        assert refused(cell, CalibrationStep.SCALE, pitch_mm=far, confirm=True).code == "calibration_far"
    waiting = calibrations.load_unconfirmed_calibration(cell.context)
    calibrations.save_unconfirmed_calibration(
        cell.context, waiting.model_copy(update={"time": waiting.time - 2 * calibrations.UNCONFIRMED_VALID_FOR})
    )
    assert refused(cell, CalibrationStep.SCALE, measurement=waiting.id).code == "calibration_outdated"


def test_a_faded_lamp_is_made_up_for_in_every_recipe_that_uses_it(tmp_path):
    cell = Cell(tmp_path)
    cell.do(CalibrationStep.DARK)
    first = cell.do(CalibrationStep.EXPOSURE)["as_left"]
    assert cell.loaded_recipe.with_calibrated_exposures.views[0].exposure_us == 100
    cell.lamp = 0.85
    note = cell.do(CalibrationStep.EXPOSURE)
    assert note["as_found"]["grey"] == pytest.approx(6 + 0.85 * CARD, abs=1)
    assert note["as_left"]["grey"] == pytest.approx(first["grey"], abs=0.7)
    assert cell.loaded_recipe.with_calibrated_exposures.views[0].exposure_us == pytest.approx(100 / 0.85, rel=0.006)
    assert cell.loaded_recipe.recipe.views[0].exposure_us == 100

    longer = Cell(tmp_path, view={"exposure_us": 150})
    assert longer.loaded_recipe.with_calibrated_exposures.views[0].exposure_us == pytest.approx(150 / 0.85, rel=0.006)
    longer.lamp = 0.8
    assert longer.do(CalibrationStep.EXPOSURE)["as_left"]["exposure_us"] == pytest.approx(150 / 0.8, rel=0.006)


def test_other_lights_have_their_own_flat_and_exposure_but_share_the_lens(tmp_path):
    cell = Cell(tmp_path)
    cell.do(CalibrationStep.FLAT), cell.do(CalibrationStep.EXPOSURE, grey=140), cell.do(CalibrationStep.SCALE)
    assert cell.frame(CARD, cell.loaded_recipe.with_calibrated_exposures.views[0].exposure_us)[
        150:170, 190:210
    ].mean() == pytest.approx(140, abs=1)
    lit = Cell(tmp_path, view={"lights": [{"controller": "ring", "channel": 1, "intensity": 50}]})
    assert lit.loaded_recipe.with_calibrated_exposures.views[0].exposure_us == 100 and lit.calibration.distortion
    frame = lit.frame(WHITE)
    assert (lit.corrected(frame) == frame).all()


def test_an_exposure_that_changes_nothing_is_not_saved(tmp_path):
    cell = Cell(tmp_path)
    cell.do(CalibrationStep.EXPOSURE)
    assert "pulsed" in str(
        refused(cell, CalibrationStep.EXPOSURE, shoot=lambda _: cell.frame(0.85 * CARD), confirm=True)
    )


def test_a_target_too_bright_for_the_recipe_can_be_shot_shorter(tmp_path):
    cell = Cell(tmp_path, view={"exposure_us": 300})
    assert cell.do(CalibrationStep.FLAT, exposure_percent=30)["as_left"]["uneven_percent"] < 2
    assert cell.do(CalibrationStep.EXPOSURE, exposure_percent=30)["as_left"]["exposure_us"] == 300
    assert cell.do(CalibrationStep.SCALE, exposure_percent=30)["as_left"]["residual_px"] < 0.3
    for step in (
        CalibrationStep.FLAT,
        CalibrationStep.EXPOSURE,
        CalibrationStep.SCALE,
    ):  # as the PLC asks, with no settings
        assert not cell.do(step)["confirmed"]


@both
def test_the_dark_field_may_follow_the_flat(tmp_path, optics):
    cell = Cell(tmp_path, replace(optics, black=18))
    cell.do(CalibrationStep.FLAT), cell.do(CalibrationStep.DARK)
    assert unevenness(cell.corrected(cell.frame(100)), scan=optics.scan) < 0.02


def test_a_measured_pitch_is_used_and_remembered(tmp_path):
    cell = Cell(tmp_path)
    assert refused(cell, CalibrationStep.SCALE, pitch_mm=None).code == "calibration_pitch"
    stretched = dots(replace(AREA, mm_per_pixel=(0.05 / 0.97, 0.05 / 1.01)), 1)
    cell.do(CalibrationStep.SCALE, stretched, pitch_mm=0.97, pitch_along_mm=1.01)
    cell.do(CalibrationStep.SCALE, stretched, pitch_mm=None)
    assert cell.calibration.mm_per_pixel == pytest.approx((0.05, 0.05), rel=0.002)


def test_a_scan_may_see_the_belt_before_and_after_the_sheet(tmp_path):
    cell = Cell(tmp_path, SCAN)
    scene = cell.scene(CalibrationStep.SCALE)
    scene[:60], scene[270:] = 20, 20
    cell.do(CalibrationStep.SCALE, scene)
    assert cell.calibration.mm_per_pixel == pytest.approx(SCAN.mm_per_pixel, rel=0.002)


def test_a_camera_that_fails_in_a_step_changes_nothing(tmp_path):
    def lost(_):
        raise Fault(Reason.CAMERA_LOST, "unplugged")

    assert "unplugged" in str(refused(Cell(tmp_path), CalibrationStep.DARK, shoot=lost))


@pytest.mark.parametrize("settings", [{"grey": 100}, {"exposure_percent": float("nan")}, {"colour": 1}, {"site": 1}])
def test_settings_are_checked(tmp_path, settings):
    with pytest.raises(OperationError, match=next(iter(settings))):
        Cell(tmp_path).do(CalibrationStep.FLAT, **settings)


@pytest.mark.parametrize("field", [(2, 2), (48.96, 40.96), (240, 180), (1000, 60), (5000, 5000)])
def test_a_sheet_overfills_its_field(field):
    sheet = DotSheet.fitted(*field, scan=False)
    assert all(count * sheet.pitch_mm > side for count, side in zip((sheet.columns, sheet.rows), field, strict=True))
    assert 11 <= min(field) / sheet.pitch_mm <= 19
    assert sheet.svg().count("<circle") == sheet.columns * sheet.rows


@pytest.mark.parametrize("field", [(0, 10), (float("nan"), 10), (1e9, 10), (5000, 2)])
def test_a_field_that_no_sheet_fits_is_refused(field):
    with pytest.raises(OperationError):
        DotSheet.fitted(*field, scan=False)
