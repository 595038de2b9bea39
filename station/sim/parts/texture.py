"""Makes the random textures and soft steps from which the parts and their defects are rendered."""

import cv2
import numpy as np
from numpy.random import Generator

from station.domain import Array


def grain(rng: Generator, shape: tuple[int, ...], cell_x: float, cell_y: float | None = None) -> Array:
    """Smooth noise of about unit spread whose features are cell_x wide and cell_y high, in pixels."""
    height, width = shape
    cells = (int(height / (cell_y or cell_x)) + 2, int(width / cell_x) + 2)
    return cv2.resize(rng.standard_normal(cells, dtype=np.float32), (width, height), interpolation=cv2.INTER_CUBIC)


def mottle(rng: Generator, shape: tuple[int, ...], cell: float) -> Array:
    """Cloudy noise of about unit spread, with detail from `cell` pixels down to a ninth of that."""
    coarse, middle, fine = (grain(rng, shape, max(cell / divisor, 1.5)) for divisor in (1, 3, 9))
    return 0.9 * coarse + 0.5 * middle + 0.3 * fine


def seamless(noise: Array, blend: int) -> Array:
    """Fade the last `blend` rows into the first, so that the rest meets itself with the same spread all the way."""
    angle = np.linspace(0, np.pi / 2, blend, dtype=np.float32)[:, None]
    noise[:blend] = noise[:blend] * np.sin(angle) + noise[-blend:] * np.cos(angle)
    return noise[:-blend]


def ramp(values: Array, low: float, high: float) -> Array:
    """0 below `low`, 1 above `high`, a straight line between."""
    return np.asarray(np.clip((values - low) / (high - low), 0, 1), dtype=np.float32)


def bell(values: Array, centre: float | Array, width: float) -> Array:
    """A Gaussian hump of height 1."""
    # Capped because the far tail is made of denormal floats, which are slow to multiply.
    return np.asarray(np.exp(-0.5 * np.minimum(((values - centre) / width) ** 2, 40)), dtype=np.float32)


def blur(image: Array, sigma: float) -> Array:
    """Gaussian blur, sigma in pixels."""
    return cv2.GaussianBlur(image, (0, 0), sigma)


def with_sensor_noise(rng: Generator, scene: Array) -> Array:
    """Grey levels as a Mono8 sensor gives them, with noise that grows with the light."""
    noise = rng.standard_normal(scene.shape, dtype=np.float32) * (0.9 + 0.007 * scene)
    return np.asarray(np.clip(scene + noise + 0.5, 0, 255), dtype=np.uint8)


def defect_mask(damage: Array) -> Array:
    """A mask that is 255 where the damage covers enough of a pixel to be seen."""
    return np.asarray((damage > 0.4) * np.uint8(255))
