"""The kinds of damage that the test paints. Each imitates something that happens to real parts.

No model and no appearance check is trained on these painters. That must stay so, or the test would be too easy.
"""

import math
from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from station.domain import Array, as_grey

Painter = Callable[[Array, Generator], Array]
"""From a region in float32 to a damaged copy of it. Only the painters in `COLOUR_DAMAGE` get the region in colour."""

_SENSOR_NOISE = 1.5


def hole(image: Array, rng: Generator, diameter: float | None = None) -> Array:
    """A drilled hole in a bright place of the part."""
    radius = (diameter or side_of(image) * rng.uniform(0.1, 0.25)) / 2
    return _covered(image, _disc(image, _bright_place(image, radius, rng), radius), _black(image), rng)


def _bite(image: Array, rng: Generator) -> Array:
    """A piece is broken out of the edge."""
    height, width = image.shape
    angle = rng.uniform(0, 2 * math.pi)
    steps = np.arange(max(height, width))[:, None] * (math.cos(angle), math.sin(angle)) + (width / 2, height / 2)
    x, y = steps[((steps >= 0) & (steps < (width, height))).all(1)].astype(int).T
    last = np.flatnonzero(image[y, x] >= 0.6 * np.percentile(image[y, x], 80))[-1]
    radius = side_of(image) * rng.uniform(0.1, 0.18)
    return _covered(image, _disc(image, (x[last], y[last]), radius), _black(image), rng)


def _tape(image: Array, rng: Generator) -> Array:
    """A strip across the region, of about the part's own grey."""
    size = (3 * max(image.shape), side_of(image) * rng.uniform(0.1, 0.22))
    angle = rng.choice([0, 90, rng.uniform(0, 180)])
    cover = _rectangle(image, _bright_place(image, size[1] / 2, rng), size, angle)
    return _covered(image, cover, float(np.median(image[cover > 0.5])) * rng.uniform(0.85, 1.15), rng)


def _label(image: Array, rng: Generator) -> Array:
    """A white label with a line of print."""
    width, height = side_of(image) * rng.uniform(0.14, 0.28, 2)
    x, y = _bright_place(image, height / 2, rng)
    paper = np.full(image.shape, rng.integers(200, 240), np.uint8)
    if rng.random() < 0.5:
        cv2.putText(paper, "A 41", (round(x - 0.4 * width), round(y)), cv2.FONT_HERSHEY_SIMPLEX, width / 100, (40,))
    return _covered(image, _rectangle(image, (x, y), (width, height), rng.uniform(-15, 15)), paper, rng)


def _stain(image: Array, rng: Generator) -> Array:
    """Oil darkens the surface, whose texture shows through."""
    radius = side_of(image) * rng.uniform(0.12, 0.25)
    cover = _disc(image, _bright_place(image, radius / 2, rng), radius, edge=radius / 4)
    return np.asarray(image * (1 - rng.uniform(0.45, 0.65) * cover))


def _washer(image: Array, rng: Generator) -> Array:
    """A steel washer lies on the part, and throws a shadow."""
    radius = side_of(image) * rng.uniform(0.08, 0.14)
    x, y = _bright_place(image, radius, rng)

    def ring(shift: float) -> Array:
        return _disc(image, (x + shift, y + shift), radius) - _disc(image, (x + shift, y + shift), radius / 2)

    steel = min(235, float(np.percentile(image, 80)) * rng.uniform(0.9, 1.4))
    return _covered(image * (1 - 0.4 * ring(radius / 12)), ring(0), steel, rng)


def _missing_feature(image: Array, rng: Generator) -> Array:
    """Where the part has strong edges, it is plain as if that place had not been machined."""
    radius = side_of(image) * rng.uniform(0.13, 0.2)
    small = cv2.resize(image, None, fx=8 / radius, fy=8 / radius, interpolation=cv2.INTER_AREA)
    plain = cv2.medianBlur(small.astype(np.uint8), 21).astype(np.float32)
    place = np.divide(_somewhere_in(cv2.blur(np.abs(small - plain), (9, 9)), 95, rng), 8 / radius)
    return _covered(image, _disc(image, tuple(place), radius, edge=3), cv2.resize(plain, image.shape[::-1]), rng)


def _gouge(image: Array, rng: Generator) -> Array:
    """A tool has cut a deep line with a bright burr beside it."""
    size = (side_of(image) * rng.uniform(0.4, 0.7), side_of(image) * rng.uniform(0.02, 0.035))
    (x, y), angle = _bright_place(image, size[0] / 4, rng), rng.uniform(0, 180)
    burr = _rectangle(image, (x + size[1] / 2, y + size[1] / 2), size, angle)
    return _covered(image * (1 + 0.5 * burr), _rectangle(image, (x, y), size, angle), 0.3 * image, rng)


def _swarf(image: Array, rng: Generator) -> Array:
    """A heap of curled chips."""
    radius = side_of(image) * rng.uniform(0.08, 0.14)
    centre, chips = _bright_place(image, radius, rng), image.astype(np.uint8)
    for _ in range(25):
        x, y = np.rint(rng.normal(centre, radius / 2)).astype(int).tolist()
        axes = np.ceil(radius * rng.uniform(0.15, 0.5, 2)).astype(int).tolist()
        grey = float(np.percentile(image[::4, ::4], 70)) * rng.choice([0.35, 1.6])
        cv2.ellipse(chips, (x, y), axes, rng.uniform(0, 360), 0, 220, (grey,), math.ceil(radius / 15), cv2.LINE_AA)
    return chips.astype(np.float32)


def _two_parts(image: Array, rng: Generator) -> Array:
    """Two parts lie side by side in the place of one."""
    axis = int(rng.random() < 0.7)
    gap = np.full_like(image.take(range(max(2, image.shape[axis] // 30)), axis), _black(image))
    both = np.concatenate([image, gap, image * rng.uniform(0.85, 1.15)], axis)
    return cv2.resize(both, image.shape[::-1], interpolation=cv2.INTER_AREA)


def _other_material(image: Array, rng: Generator) -> Array:
    """Something else fills the region: a woven cloth of the part's brightness."""
    y, x = np.ogrid[: image.shape[0], : image.shape[1]]
    pitch = side_of(image) * rng.uniform(0.004, 0.012)
    weave = np.sin(x / pitch) * np.sin(y / pitch) + rng.standard_normal(image.shape) / 2
    return np.asarray(image.mean() * (1 + rng.uniform(0.1, 0.25) * weave), np.float32)


def _colour_stain(image: Array, rng: Generator) -> Array:
    """Rust, paint or coolant that has the grey level of the surface around it."""
    grey = as_grey(image)
    radius = side_of(grey) * rng.uniform(0.1, 0.2)
    cover = _disc(grey, _bright_place(grey, radius / 2, rng), radius, edge=radius / 4)
    return np.asarray(image + cover[..., None] * (_other_colour(image, rng) - image))


def _other_colour(image: Array, rng: Generator) -> Array:
    """The whole part has another colour of the same grey level, as after a wrong or a missing coating."""
    pixels = cv2.cvtColor(image / 255, cv2.COLOR_BGR2YCrCb)
    angle, strength = rng.uniform(0, 2 * math.pi), rng.uniform(0.12, 0.2)
    pixels[..., 1:] += pixels[..., :1] * strength * np.array([math.cos(angle), math.sin(angle)], np.float32)
    return np.asarray(255 * cv2.cvtColor(pixels, cv2.COLOR_YCrCb2BGR))


COLOUR_DAMAGE: dict[str, Painter] = {"colour_stain": _colour_stain, "other_colour": _other_colour}
GROSS_DAMAGE: dict[str, Painter] = {
    "hole": hole,
    "bite": _bite,
    "tape": _tape,
    "label": _label,
    "stain": _stain,
    "washer": _washer,
    "missing_feature": _missing_feature,
    "gouge": _gouge,
    "swarf": _swarf,
    "two_parts": _two_parts,
    "other_material": _other_material,
}


def spot_or_scratch(
    image: Array, centre: tuple[float, float], size: float, width: float | None, rng: Generator
) -> Array:
    """How far each pixel is covered by a round spot, or by a straight scratch if a `width` is given."""
    return _rectangle(image, centre, (size, width), rng.uniform(0, 180)) if width else _disc(image, centre, size / 2)


def side_of(image: Array) -> float:
    """Damage is sized by this length, which suits both a square region and a narrow strip."""
    return min(math.sqrt(math.prod(image.shape[:2])), 2 * min(image.shape[:2]))


def _black(image: Array) -> float:
    return 0.15 * float(np.percentile(image[::4, ::4], 70))


def _bright_place(image: Array, radius: float, rng: Generator) -> tuple[float, float]:
    """A point whose surroundings are bright throughout, so that dark damage shows there."""
    step = max(1, round(radius / 3))
    small = cv2.blur(image[::step, ::step], (2, 2))
    darkest = cv2.erode(small, np.ones((5, 5), np.uint8), borderValue=(0,))
    x, y = _somewhere_in(darkest, 60, rng)
    return x * step, y * step


def _somewhere_in(values: Array, percentile: float, rng: Generator) -> tuple[int, int]:
    y, x = rng.choice(np.argwhere(values >= np.percentile(values, percentile)))
    return int(x), int(y)


def _offsets(image: Array, centre: tuple[float, ...]) -> tuple[Array, Array]:
    x, y = (
        np.arange(side, dtype=np.float32) - np.float32(at) for side, at in zip(image.shape[::-1], centre, strict=True)
    )
    return x[None, :], y[:, None]


def _disc(image: Array, centre: tuple[float, ...], radius: float, edge: float = 1.5) -> Array:
    x, y = _offsets(image, centre)
    return np.asarray(((radius - np.sqrt(x * x + y * y)) / edge + 0.5).clip(0, 1), np.float32)


def _rectangle(image: Array, centre: tuple[float, float], size: tuple[float, float], degrees: float) -> Array:
    x, y = _offsets(image, centre)
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    inside = np.minimum(size[0] / 2 - np.abs(x * cos + y * sin), size[1] / 2 - np.abs(y * cos - x * sin))
    return np.asarray((inside / 1.5 + 0.5).clip(0, 1), np.float32)


def _covered(image: Array, cover: Array, grey: Array | float, rng: Generator) -> Array:
    """The new surface gets a sensor's noise, as a surface without any would be too easy to find."""
    painted, shown = image.copy(), cover > 0
    new = np.broadcast_to(grey, image.shape)[shown] + rng.normal(0, _SENSOR_NOISE, np.count_nonzero(shown))
    painted[shown] += cover[shown] * (new - image[shown])
    return painted
