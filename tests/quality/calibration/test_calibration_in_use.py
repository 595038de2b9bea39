import xml.etree.ElementTree as ET
from dataclasses import replace

import cv2
import numpy as np
import pytest

from station.config.station_file import StationContext
from station.config.yaml_file import write_yaml
from station.datasets.reading.captures import enclosing_station, recipe_of_capture
from station.datasets.sample import Sample
from station.domain.errors import InputError, OperationError
from station.domain.reasons import Reason
from station.line.calibration import run_calibration_step
from station.line.capture.writer import CaptureWriter
from station.operations.maintenance import calibration as operations
from station.operations.recipes import release
from station.recipe.library import SHIPPED_FOLDER
from station.recipe.loading import calibration_problems, find_recipe, load_recipe
from station.sim.calibration_targets import WHITE, Optics, target_frame
from station.store.audit import calibrations
from station.store.audit.audit_database import audit_entries
from station.training.data.training_set import build_training_set
from station.training.proposal.proposed_recipe import ProposedRecipe
from station.vision.calibration.shading import ShadingCorrection
from station.vision.calibration.values import CalibrationStep
from station.vision.geometry.region_image import RegionImage
from station.vision.geometry.transforms import warp_image
from station.vision.steps.clahe import ClaheStep
from station.vision.steps.cutting import cut_region
from station.vision.steps.rectangle import RectangleStep
from station.vision.steps.resize import ResizeStep
from station.vision.tasks.anomaly import AnomalyTask
from tests.kit import json_lines, plate, station, write_recipe
from tests.quality.calibration.calibrating import AREA, FITTER, SCAN, Cell, unevenness
from tests.quality.release.releasing import write_parts

IN_MM = {"rules": [{"class": "pit", "verdict": "reject", "length_mm": 1}]}
BY_HAND = "# from the drawing\nserial: '4711'\nwidth: 400\nheight: 320\nmm_per_pixel: [0.05, 0.05]\n"


def shaded(folder, optics=AREA, **more):
    cell = Cell(folder, optics, **more)
    cell.do(CalibrationStep.DARK), cell.do(CalibrationStep.FLAT)
    return cell


def numbers(cell, name="main"):
    return [
        (entry.number, entry.note.step, entry.active)
        for entry in calibrations.stored_calibration_versions(cell.context, name)
    ]


def test_a_calibration_from_before_keeps_its_version():
    assert load_recipe(find_recipe("valve-spool")).calibration_versions == {"spool-camera": "c73867ccd22758dc"}


def test_a_shaded_corner_is_no_longer_taken_for_a_defect(tmp_path):
    cell = Cell(tmp_path, replace(AREA, vignetting=0.55), region={"threshold": 0.1})
    frame = cell.frame(plate(400, 320) * 0.8)
    assert cell.judge(frame).defects
    cell.do(CalibrationStep.DARK), cell.do(CalibrationStep.FLAT)
    assert cell.judge(frame).reason == Reason.OK


@pytest.mark.parametrize("optics", [AREA, SCAN], ids=["area", "scan"])
def test_a_region_is_corrected_where_it_lies(tmp_path, optics):
    cell = shaded(tmp_path, optics)
    steps = (
        RectangleStep(step="rectangle", x=271, y=200, width=128, height=112),
        ResizeStep(step="resize", width=96, height=96),
    )
    region = cell.corrected(cell.frame(WHITE), steps)
    assert unevenness(region, scan=optics.scan) < 0.02 and region.mean() == pytest.approx(WHITE, rel=0.02)


@pytest.mark.parametrize("degrees", [0, 0.3, 20, 90])
def test_a_scans_columns_are_corrected_in_a_region_that_lies_askew(tmp_path, degrees):
    cell = shaded(tmp_path, replace(SCAN, stripes=0.03, noise=0.3))
    to_frame = np.vstack([cv2.getRotationMatrix2D((80, 80), degrees, 1), (0, 0, 1)])
    to_frame[:2, 2] += (190, 70)
    region = RegionImage(warp_image(cell.frame(WHITE), to_frame, (160, 160), cv2.INTER_LINEAR), to_frame)
    corrected = ShadingCorrection.of(cell.calibration, cell.loaded_recipe.recipe.views[0]).corrected(region).image
    assert corrected.std() < 1 and region.image.std() > 5


def test_the_gates_see_the_frame_as_shot(tmp_path):
    corner = {"steps": [{"step": "rectangle", "x": 0, "y": 0, "width": 80, "height": 80}]}
    cell = shaded(tmp_path, region=corner | {"gates": {"min_brightness": 60}})
    sound = cell.frame(plate(400, 320))
    dim, glaring, torn = cell.frame(plate(400, 320) * 0.52), sound.copy(), sound.copy()
    glaring[:50], torn[10:30] = 255, 110
    assert cell.corrected(dim)[:80, :80].mean() > 60
    reasons = [cell.judge(frame).reason for frame in (sound, dim, glaring, torn)]
    assert reasons == [Reason.OK, Reason.DARK, Reason.SATURATED, Reason.TORN]
    assert (cell.corrected(np.full((320, 400), 255, np.uint8)) == 255).all()
    assert not cell.corrected(np.zeros((320, 400), np.uint8)).any()


def test_teaching_sees_what_the_line_sees(tmp_path):
    cell = shaded(tmp_path, region={"steps": [{"step": "clahe"}]})
    frame = cell.frame(plate(400, 320))
    cv2.imwrite(tmp_path / "part.png", frame)
    draft, steps = ProposedRecipe.starting_from(cell.recipe, None), (ClaheStep(step="clahe"),)
    samples = [Sample(tmp_path / "part.png", (400, 320), "", "good")]
    (example,) = build_training_set(
        samples, draft.region, AnomalyTask(), tmp_path, lambda: None, draft.shading
    ).examples.values()
    assert (example.image == cell.corrected(frame, steps)).all()
    assert (example.image != cut_region(frame, steps)[0].image).any()


@pytest.mark.parametrize("named", [None, "side", "../cameras/side.yaml"])
def test_a_new_station_needs_no_file_edited(tmp_path, named):
    cell, frame = Cell(tmp_path, view={"calibration": named}, region=IN_MM), plate(400, 320)
    for step in (CalibrationStep.DARK, CalibrationStep.SCALE):
        assert calibration_problems(cell.loaded_recipe, cell.context.config)
        assert cell.judge(frame).reason == Reason.WRONG_CALIBRATION
        with pytest.raises(InputError):
            load_recipe(cell.recipe)
        cell.do(step)
    assert not calibration_problems(load_recipe(cell.recipe), cell.context.config)
    assert cell.judge(frame).reason == Reason.OK
    assert len(list((tmp_path / "calibration").iterdir())) == 1


@pytest.mark.parametrize(("named", "shot_as"), [(None, None), ("spool-camera", "spool-camera"), ("side", None)])
def test_a_captures_draft_uses_what_was_measured_for_its_camera(tmp_path, named, shot_as):
    cell = shaded(tmp_path, view={"calibration": named})
    shot = load_recipe(write_recipe(tmp_path, "old", view={"calibration": shot_as}))
    CaptureWriter(cell.context, "lid", 1, shot.recipe)
    folder = tmp_path / "captures" / "lid"
    draft = ProposedRecipe.starting_from(None, None, recipe_of_capture(folder), enclosing_station(folder))
    assert draft.shading.calibration == cell.calibration
    draft.write(tmp_path / "recipes" / "lid.yaml", beside=False)
    assert ("calibration: " + str(named) in (tmp_path / "recipes" / "lid.yaml").read_text()) == bool(named)
    if named:
        with pytest.raises(InputError, match="Copy the station's file"):
            ProposedRecipe.starting_from(None, None, recipe_of_capture(folder), tmp_path / "elsewhere")


def test_a_release_says_that_the_cameras_calibration_is_unused(tmp_path):
    cell = Cell(tmp_path, view={"calibration": "side"})
    cell.do(CalibrationStep.DARK)
    write_recipe(tmp_path, "lid")
    samples = write_parts(tmp_path / "captures/check", [("a.png", "a", "good", plate(96, 80))])
    findings = release.review_release(cell.context, FITTER, "lid", samples).findings
    assert any((f.weight, f.code) == ("thin", "calibration_unused") and "side" in f.detail for f in findings)


def test_another_cameras_calibration_is_replaced_whole(tmp_path):
    cell = Cell(tmp_path, view={"calibration": "spool-camera"})
    assert "0815-0000, not 4711" in calibration_problems(cell.loaded_recipe, cell.context.config)[0]
    cell.do(CalibrationStep.DARK)
    assert (cell.calibration.serial, cell.calibration.width, cell.calibration.mm_per_pixel) == ("4711", 400, None)


def test_another_frame_size_starts_again_once_confirmed(tmp_path):
    cell = shaded(tmp_path)
    cell.optics = replace(AREA, size=(320, 320))
    assert cell.judge(plate(320, 320)).reason == Reason.FRAME_MISMATCH
    with pytest.raises(OperationError, match="start again"):
        cell.do(CalibrationStep.DARK)
    cell.do(CalibrationStep.DARK, confirm=True)
    assert cell.calibration.width == 320 and not cell.calibration.lighting


@pytest.mark.parametrize("recipe", ["casting", "brake-cylinder"])
def test_a_shipped_recipe_is_calibrated_in_the_stations_folder(tmp_path, monkeypatch, recipe):
    cameras = {"main": {"transport": "emulator", "serial": "0815-0000"}}
    write_yaml(tmp_path / "station.yaml", {"recipe": recipe, "cameras": cameras})
    context, path = StationContext.load(tmp_path), SHIPPED_FOLDER / "recipes" / f"{recipe}.yaml"
    shipped = load_recipe(path)
    view = shipped.recipe.views[0]
    for step in CalibrationStep:
        frame = target_frame(step, Optics.of(shipped, view))
        run_calibration_step(context, load_recipe(path, tmp_path), step, None, FITTER, lambda _, frame=frame: frame)
    own = load_recipe(path, tmp_path)
    assert own.version != shipped.version == load_recipe(path).version
    assert own.calibration_of(view).mm_per_pixel == pytest.approx(shipped.calibration_of(view).mm_per_pixel, rel=2e-4)
    assert own.with_calibrated_exposures == shipped.recipe
    monkeypatch.chdir(tmp_path)
    assert load_recipe(find_recipe(recipe)).version == own.version
    operations.roll_back_calibration(context, FITTER, number=1)
    assert load_recipe(path, tmp_path).version == shipped.version


def test_every_version_is_kept_and_rollbacks_go_ever_further_back(tmp_path):
    (file := tmp_path / "calibration/side.yaml").parent.mkdir()
    file.write_text(BY_HAND)
    cell = Cell(tmp_path, view={"calibration": "side"})
    cell.do(CalibrationStep.DARK)
    dark = cell.calibration
    note = cell.do(CalibrationStep.SCALE)
    assert note["as_found"]["residual_px"] > 1 > 0.3 > note["as_left"]["residual_px"]
    change = audit_entries(cell.context, 1)[0]
    assert (change.who, change.action, change.subject) == ("maintenance1", "calibration.scale", "side")
    assert (change.before["version"], change.after["version"]) == (dark.version, cell.calibration.version)
    assert (change.before["as_found"], change.after["as_left"]) == (note["as_found"], note["as_left"])

    operations.roll_back_calibration(cell.context, FITTER)
    assert cell.calibration == dark
    operations.roll_back_calibration(cell.context, FITTER)
    assert file.read_text() == BY_HAND
    for asked in ({}, {"number": 0}, {"number": 10**30}, {"name": "../side"}):
        with pytest.raises(OperationError):
            operations.roll_back_calibration(cell.context, FITTER, **asked)
    operations.roll_back_calibration(cell.context, FITTER, number=3)
    assert cell.calibration.distortion
    assert [step for _, step, _ in numbers(cell, "side")] == ["rollback"] * 3 + ["scale", "dark", "found"]


def test_a_damaged_file_is_mended_by_a_rollback(tmp_path):
    cell = shaded(tmp_path)
    sound, file = cell.calibration, tmp_path / "calibration/main.yaml"
    file.write_bytes(file.read_bytes()[:3000])
    with pytest.raises(InputError, match=r"main\.yaml"):
        load_recipe(cell.recipe, uncalibrated=True)
    operations.roll_back_calibration(cell.context, FITTER)
    assert cell.calibration == sound
    with pytest.raises(OperationError, match="damaged"):
        operations.roll_back_calibration(cell.context, FITTER, number=4)


@pytest.mark.parametrize(("trouble", "raised"), [(SystemExit, SystemExit), (OSError(28, "disk full"), OperationError)])
def test_a_power_cut_or_a_full_disk_leaves_the_old_version(tmp_path, monkeypatch, trouble, raised):
    def fail(_):
        raise trouble

    cell = shaded(tmp_path)
    before = cell.calibration
    with monkeypatch.context() as patch, pytest.raises(raised):
        patch.setattr("os.fsync", fail)
        cell.do(CalibrationStep.SCALE)
    assert cell.calibration == before and (3, "flat", True) in numbers(cell)
    cell.do(CalibrationStep.EXPOSURE)
    operations.roll_back_calibration(cell.context, FITTER)
    assert cell.calibration == before


def test_the_commands_that_need_no_line(tmp_path):
    cell = shaded(tmp_path)
    cell.do(CalibrationStep.SCALE)
    (sheet,) = json_lines(station("calibrate", "target", "--json", cwd=tmp_path))
    svg = ET.parse(tmp_path / "target.svg").getroot()
    first, second = (float(dot.get("cx")) for dot in svg.findall("{*}circle")[:2])
    assert second - first == pytest.approx(sheet["pitch_mm"]) == AREA.pitch_mm
    assert svg.get("width") == svg.get("viewBox").split()[2] + "mm"
    assert "rollback to 3" in station("calibrate", "rollback", tmp_path).stdout
    (history,) = json_lines(station("calibrate", "history", tmp_path, "--json"))
    assert [entry["step"] for entry in history["versions"]] == ["rollback", "scale", "flat", "dark", "found"]
