"""A station whose camera has known faults, and which is shown whatever a test lays under it."""

import itertools
from dataclasses import replace
from unittest.mock import patch

import cv2
import numpy as np

from station.config.station_file import InferenceConfig, StationContext
from station.config.yaml_file import write_yaml
from station.domain.frame import Frame
from station.domain.status import Actor
from station.inspection.pipeline import Pipeline
from station.line.calibration import run_calibration_step
from station.recipe.loading import load_recipe
from station.sim.calibration_targets import CARD, WHITE, dots
from station.system.stopwatch import Stopwatch
from station.vision.calibration.shading import ShadingCorrection
from station.vision.calibration.values import CalibrationStep
from station.vision.steps.cutting import cut_region
from tests.kit import TOY, plate, write_model, write_recipe
from tests.sim.optics import FlawedOptics

FITTER = Actor("maintenance1", "page")
AREA = FlawedOptics((400, 320), (0.05, 0.05), vignetting=0.3, radial=(-0.05, 0), black=6)
SCAN = replace(AREA, mm_per_pixel=(0.05, 0.07), scan=True, stripes=0.015)


def random_optics(seed, size, *, scan):
    rng = np.random.default_rng(seed)
    across = rng.uniform(0.015, 0.035)
    return FlawedOptics(
        size,
        (across, across * (rng.uniform(0.6, 1.3) if scan else 1)),
        scan,
        vignetting=0.3,
        radial=(rng.choice([-1, 1]) * rng.uniform(0.03, 0.08), rng.uniform(-0.01, 0.01)),
        axis_px=tuple(rng.uniform(-0.01, 0.01, 2) * size),
        tilt=tuple(rng.uniform(-0.01, 0.01, 2)),
        black=rng.uniform(2, 12),
        stripes=0.015 * scan,
        noise=rng.uniform(1, 3),
        seed=seed,
    )


class Cell:
    def __init__(self, folder, optics=AREA, view=None, region=None):
        self.optics, self.lamp, self.shots = optics, 1, itertools.count()
        # The usual toy answers in cells of two pixels, which would add their size to every length.
        with patch("tests.kit.TOY", TOY.replace("[2, 2]", "[1, 1]")):
            write_model(folder / "models" / "toy")
        scan = {"line_scan": {"lines": optics.size[1]}} if optics.scan else {}
        self.recipe = write_recipe(folder, view=scan | (view or {}), region=region)
        cameras = {"main": {"transport": "gige", "serial": "4711"}}
        write_yaml(folder / "station.yaml", {"recipe": "plate", "cameras": cameras})
        self.context = StationContext.load(folder)

    @property
    def loaded_recipe(self):
        return load_recipe(self.recipe, self.context.folder, uncalibrated=True)

    @property
    def calibration(self):
        loaded_recipe = self.loaded_recipe
        return loaded_recipe.calibration_of(loaded_recipe.recipe.views[0])

    def scene(self, step):
        if step == CalibrationStep.SCALE:
            rng = np.random.default_rng([self.optics.seed, 1])
            return dots(self.optics, self.optics.pitch_mm, rng.uniform(-4, 4), tuple(rng.uniform(0, 1, 2)))
        return np.full(
            self.optics.size[::-1],
            {CalibrationStep.DARK: 0, CalibrationStep.FLAT: WHITE, CalibrationStep.EXPOSURE: CARD}[step],
            np.float32,
        )

    def frame(self, scene, exposure_us=100):
        return self.optics.expose(scene * (self.lamp * exposure_us / 100), next(self.shots))

    def do(self, step, scene=None, shoot=None, **settings):
        scene = self.scene(step) if scene is None else scene
        if step == CalibrationStep.SCALE:
            settings = {"pitch_mm": self.optics.pitch_mm} | settings
        shoot = shoot or (lambda view: self.frame(scene, view.exposure_us))
        return run_calibration_step(self.context, self.loaded_recipe, step, None, FITTER, shoot, **settings)["note"]

    def corrected(self, frame, steps=()):
        return cut_region(frame, steps, ShadingCorrection.of(self.calibration, self.loaded_recipe.recipe.views[0]))[
            0
        ].image

    def judge(self, frame):
        return Pipeline(self.loaded_recipe, InferenceConfig(threads=1)).inspect({"top": Frame(frame)}, Stopwatch())


def unevenness(image, *, scan):
    """Brightest to darkest: over single columns of a scan, and over patches of 16 px."""
    patches = cv2.resize(image.astype(np.float32), None, fx=1 / 16, fy=1 / 16, interpolation=cv2.INTER_AREA)
    return max(np.ptp(each) / each.max() for each in ([patches, image.mean(0)] if scan else [patches]))


def errors_of(cell):
    """Against the renderer's truth, after all four steps: shares, but for the residuals in pixels."""
    optics, residual = cell.optics, [cell.do(step) for step in CalibrationStep][-1]["as_left"]["residual_px"]
    (width, height), calibration = optics.size, cell.calibration
    x, y = np.broadcast_arrays(*optics.seen_at())
    true = x + 1j * y
    middle = true[height // 2 - 1 : height // 2 + 1, width // 2 - 1 : width // 2 + 1]
    scale = [abs(np.diff(middle, axis=axis).mean()) for axis in (1, 0)]

    rows, columns = (np.linspace(0, side - 1, 25).astype(int) for side in (height, width))
    points = np.stack(np.meshgrid(columns, rows), -1).reshape(-1, 2) + 0.5
    seen, places = calibration.undistort(points) * calibration.mm_per_pixel @ (1, 1j), true[np.ix_(rows, columns)]
    seen, places = seen - seen.mean(), places.ravel() - places.mean()
    miss = np.abs(seen - places * np.exp(1j * np.angle(np.vdot(places, seen)))) / min(scale)

    scene = plate(width, height, seed=optics.seed).astype(np.float32)
    inset = [int(1.2 / each) + 4 for each in optics.mm_per_pixel]
    for column in (inset[0], width // 2, width - 1 - inset[0]):
        for row in (inset[1], height // 2, height - 1 - inset[1]):
            scene *= np.clip(0.5 + (np.abs(true - true[row, column]) - 1) / min(scale), 0, 1)
    defects = cell.judge(cell.frame(scene)).defects
    assert len(defects) == 9
    white = cell.frame(cell.scene(CalibrationStep.FLAT) * 0.8)
    return {
        "scale": np.abs(np.divide(calibration.mm_per_pixel, scale) - 1).max(),
        "residual_px": residual,
        "true_residual_px": np.sqrt(np.mean(miss**2)),
        "uneven_before": unevenness(white, scan=optics.scan),
        "uneven": unevenness(cell.corrected(white), scan=optics.scan),
        "length": max(abs(defect.length_mm / 2 - 1) for defect in defects),
        "area": max(abs(defect.area_mm2 / np.pi - 1) for defect in defects),
    }
