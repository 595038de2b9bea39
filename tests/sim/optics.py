"""A simulated camera whose errors a calibration must find."""

import math
from dataclasses import dataclass

import numpy as np

from station.domain.arrays import Array
from station.sim.calibration_targets import Optics


@dataclass(frozen=True)
class FlawedOptics(Optics):
    """A camera and a lens with known errors. The scale holds on the lens's axis.

    `vignetting` is the share of the light lost at the corners, or at a line's ends. `radial` holds k1 and k2, for
    a radius of 1 there. `tilt` is the change of scale from the centre to there, along x and y. `stripes` is the spread
    of the columns' gains.
    """

    vignetting: float = 0
    radial: tuple[float, float] = (0, 0)
    axis_px: tuple[float, float] = (0, 0)
    tilt: tuple[float, float] = (0, 0)
    black: float = 0
    stripes: float = 0
    noise: float = 1
    seed: int = 0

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
