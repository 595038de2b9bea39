"""Renders the target of each calibration step, as seen through a lens whose errors are known."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from station.domain.arrays import Array
from station.quality.calibration.sheet import DOT_SHARE, pitch_for
from station.recipe.loading import LoadedRecipe
from station.recipe.schema import View
from station.system.image_files import write_image
from station.system.image_folders import require_empty
from station.vision.calibration.values import CalibrationStep

WHITE, CARD, INK = 200.0, 118.0, 25.0


@dataclass(frozen=True)
class Optics:
    """Simulates a camera and its lens. `size` is width and height, and the scale holds on the lens's axis.

    `vignetting` is the share of the light lost at the corners, or at a line's ends. `radial` holds k1 and k2, for
    a radius of 1 there. `tilt` is the change of scale from the centre to there, along x and y. `stripes` is the spread
    of the columns' gains.
    """

    size: tuple[int, int]
    mm_per_pixel: tuple[float, float]
    scan: bool = False
    vignetting: float = 0
    radial: tuple[float, float] = (0, 0)
    axis_px: tuple[float, float] = (0, 0)
    tilt: tuple[float, float] = (0, 0)
    black: float = 0
    stripes: float = 0
    noise: float = 1
    seed: int = 0

    @classmethod
    def of(cls, loaded_recipe: LoadedRecipe, view: View) -> "Optics":
        """Returns the perfect camera for which a shipped recipe's parts are rendered."""
        calibration, scan = loaded_recipe.calibration_of(view), view.line_scan
        if calibration is None:
            return cls((640, scan.lines if scan else 480), (0.1, 0.1), scan is not None)
        height = scan.lines if scan else calibration.height or calibration.width
        return cls((calibration.width, height), calibration.mm_per_pixel or (0.1, 0.1), scan is not None)

    @property
    def pitch_mm(self) -> float:
        """Returns the distance between the dots on the sheet that the station generates for this field of view."""
        width, height = np.multiply(self.size, self.mm_per_pixel)
        return pitch_for(width, None if self.scan else height)

    def seen_at(self) -> tuple[Array, Array]:
        """Returns where each pixel looks, in millimetres from the lens's axis."""
        x, y, r2 = self._places()
        wanted = np.sqrt(r2)
        # The lens takes a true radius r to r (1 + k1 r^2 + k2 r^4); this runs it backwards.
        true = np.linspace(0, 1.5, 3000)
        shown = np.maximum.accumulate(true * (1 + self.radial[0] * true**2 + self.radial[1] * true**4))
        stretch = (np.interp(wanted, shown, true) + 1e-9) / (wanted + 1e-9) if any(self.radial) else np.ones((1, 1))
        x, y = x * stretch, y if self.scan else y * stretch
        depth = 1 + (self.tilt[0] * x + (0 if self.scan else self.tilt[1] * y)) / self._radius
        return x / depth * self.mm_per_pixel[0], (y if self.scan else y / depth) * self.mm_per_pixel[1]

    def expose(self, scene: Array | float, shot: int = 0) -> Array:
        """Returns the frame of a scene, which is given in the grey levels that a perfect camera would show."""
        gains, offsets = np.random.default_rng(self.seed).normal(0, 1, (2, 1, self.size[0]))
        light = (1 - self.vignetting * self._places()[2]) * (1 + self.stripes * gains)
        black = self.black * (1 + (0.1 * offsets if self.scan else 0))
        noise = np.random.default_rng([self.seed, shot]).standard_normal(self.size[::-1], np.float32) * self.noise
        frame: Array = np.clip(np.rint(scene * light + black + noise), 0, 255).astype(np.uint8)
        return frame

    @property
    def _radius(self) -> float:
        return math.hypot(self.size[0], 0 if self.scan else self.size[1]) / 2

    def _places(self) -> tuple[Array, Array, Array]:
        x, y = (np.arange(side) + 0.5 - side / 2 - axis for side, axis in zip(self.size, self.axis_px, strict=True))
        x, y = x[None], y[:, None]
        return x, y, (x**2 + (0 if self.scan else y**2)) / self._radius**2


def dots(optics: Optics, pitch_mm: float, degrees: float = 1.5, shift: tuple[float, float] = (0.3, 0.4)) -> Array:
    """Renders the printed sheet of dots, slightly rotated, and shifted by shares of its pitch."""
    x, y = optics.seen_at()
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    u, v = (x * cos + y * sin) / pitch_mm + shift[0], (y * cos - x * sin) / pitch_mm + shift[1]
    outside_mm = (np.hypot(u - np.rint(u), v - np.rint(v)) - DOT_SHARE / 2) * pitch_mm
    scene: Array = INK + (WHITE - INK) * np.clip(0.5 + outside_mm / (1.5 * max(optics.mm_per_pixel)), 0, 1)
    return scene


def target_frame(step: CalibrationStep, optics: Optics, light: float = 1, shot: int = 0) -> Array:
    """`light` is the lamp's strength times the exposure, as a share of what they are meant to be."""
    if step == CalibrationStep.SCALE:
        return optics.expose(light * dots(optics, optics.pitch_mm), shot)
    return optics.expose(
        light * {CalibrationStep.DARK: 0, CalibrationStep.FLAT: WHITE, CalibrationStep.EXPOSURE: CARD}[step], shot
    )


def write_calibration_targets(folder: Path, size: tuple[int, int]) -> float:
    """Writes an image of each step's target for the emulated camera. Returns the dots' pitch in millimetres."""
    require_empty(folder)
    folder.mkdir(parents=True, exist_ok=True)
    optics = Optics(size, (0.02, 0.02))
    for step in CalibrationStep:
        write_image(folder / f"{step.name.lower()}.png", target_frame(step, optics))
    return optics.pitch_mm
