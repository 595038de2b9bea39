"""Renders the target of each calibration step."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from station.domain import Array
from station.quality.calibration import DOT_SHARE, pitch_for
from station.recipe import LoadedRecipe, View
from station.system import require_empty, write_image
from station.vision.calibration import CalibrationStep

WHITE, CARD, INK = 200.0, 118.0, 25.0


@dataclass(frozen=True)
class Optics:
    """A camera with a perfect lens. `size` is its frame's width and height, and `scan` means a line scan."""

    size: tuple[int, int]
    mm_per_pixel: tuple[float, float]
    scan: bool = False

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
        x, y = (np.arange(side) + 0.5 - side / 2 for side in self.size)
        return x[None] * self.mm_per_pixel[0], y[:, None] * self.mm_per_pixel[1]

    def expose(self, scene: Array | float, shot: int = 0) -> Array:
        """Returns the frame of a scene, which is given in grey levels. Each `shot` has its own noise."""
        noise = np.random.default_rng([0, shot]).standard_normal(self.size[::-1], np.float32)
        frame: Array = np.clip(np.rint(scene + noise.astype(np.float64)), 0, 255).astype(np.uint8)
        return frame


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
    grey = {CalibrationStep.DARK: 0, CalibrationStep.FLAT: WHITE, CalibrationStep.EXPOSURE: CARD}[step]
    return optics.expose(light * grey, shot)


def write_calibration_targets(folder: Path, size: tuple[int, int]) -> float:
    """Writes an image of each step's target for the emulated camera. Returns the dots' pitch in millimetres."""
    require_empty(folder)
    folder.mkdir(parents=True, exist_ok=True)
    optics = Optics(size, (0.02, 0.02))
    for step in CalibrationStep:
        write_image(folder / f"{step.name.lower()}.png", target_frame(step, optics))
    return optics.pitch_mm
