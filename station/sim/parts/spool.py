"""Renders injector valve spools as a Mono8 camera sees them under a strobe, good or with one class of defect."""

from dataclasses import dataclass, replace
from statistics import NormalDist

import cv2
import numpy as np
from numpy.random import Generator

from station.domain import Array
from station.sim.parts.defects import PAINTERS, PATCH, stamp
from station.sim.parts.renderer import PartTruth, RenderedView, Renderer, deserved_verdict
from station.sim.parts.texture import bell, grain, ramp
from station.vision import GOOD

DEFECTS = ("clamp_mark", "corrosion", "dirt", "roughness", "scratch")
UNDERSIZE = "undersize"
REWORKED = ("roughness",)
FRAME_SIZE = (2448, 2048)  # width, height
MM_PER_PIXEL = 0.02

LENGTH, DIAMETER = 992, 608
_CANVAS = (624, 1008)  # rows, columns: the part lying level, with a little room around it
_BORDER = 64
_EDGE_RAMP = (-0.5, 0.9)  # how far inside the profile the part begins to cover a pixel, and covers all of it
_MAX_TILT_DEGREES = 25
# Both stay well above the grey of 40 that separates part from ground, sensor noise included.
_DARKEST_STEEL, _DARKEST_MARK = 64, 48


@dataclass(frozen=True)
class SpoolProfile:
    """The turned shape, one value per canvas column."""

    radius: Array
    slope: Array  # of the radius along the axis: non-zero on chamfers and groove walls
    groove: Array  # 1 on a groove's floor, 0 on a land
    to_end: Array  # pixels to the nearer end face, negative beyond it


def render_spool(seed: int, defect: str | None = None) -> tuple[Array, Array]:
    """One frame and its defect mask (255 on the defect), both uint8."""
    view = _render_view(seed, defect)
    return view.frame, view.mask


def _render_view(seed: int, defect: str | None) -> RenderedView:
    """The seed alone fixes the part, its place and the noise.

    So a defective frame is the same seed's good frame with one to three marks added, or with a smaller diameter.
    """
    rng = np.random.default_rng(seed)
    profile = good = turned_profile(rng)
    if defect == UNDERSIZE:
        profile = replace(good, radius=good.radius - np.random.default_rng([seed, 0, 1]).uniform(3, 6))
    outline = _outline(profile)
    steel = _good_surface(rng, profile)
    damage = _outline(good) - outline if defect == UNDERSIZE else add_defects(seed, defect, steel)

    frame = _ground(rng)
    mask = np.zeros_like(frame)
    pose, area = _place(rng)
    size = frame[area].shape[::-1]
    # Cubic keeps the grinding marks sharp; the outline is warped apart from it so that the edge does not ring.
    steel = cv2.warpAffine(steel, pose, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    steel = np.maximum(steel, _DARKEST_MARK)  # cubic undershoots beside a glint, which would hole the silhouette
    outline = cv2.warpAffine(outline, pose, size)
    shot_noise = rng.standard_normal(steel.shape, dtype=np.float32) * (0.8 + 0.007 * steel)
    frame[area] = np.clip(frame[area] * (1 - outline) + (steel + shot_noise) * outline + 0.5, 0, 255)
    if defect is not None:
        mask[area][(cv2.warpAffine(damage, pose, size) > 0.4) & ((outline > 0.99) | (defect == UNDERSIZE))] = 255
    diameter = 2 * float(profile.radius.max() - np.mean(_EDGE_RAMP)) * MM_PER_PIXEL
    truth = PartTruth(defect or GOOD, deserved_verdict(defect, REWORKED), {"diameter": diameter})
    return RenderedView(frame, mask, (truth,))


def _offsets(count: int) -> Array:
    """Distances of a row of pixels from its middle."""
    return np.arange(count, dtype=np.float32) - (count - 1) / 2


def turned_profile(rng: Generator) -> SpoolProfile:
    """A cylinder within tolerance, with chamfered ends and two shallow grooves."""
    x = _offsets(_CANVAS[1])
    to_end = LENGTH / 2 * rng.uniform(0.997, 1.003) - np.abs(x)
    half_width = rng.uniform(21, 23)
    groove = ramp(half_width - np.abs(np.abs(x) - rng.uniform(208, 212)), -3, 3)
    chamfer = np.maximum(rng.uniform(14, 17) - to_end, 0)
    radius = DIAMETER / 2 * rng.uniform(0.997, 1.002) - 8 * groove - chamfer
    return SpoolProfile(radius, np.gradient(radius), groove, to_end)


def _outline(profile: SpoolProfile) -> Array:
    """How much of each canvas pixel the part covers."""
    inside = np.minimum(profile.radius - np.abs(_offsets(_CANVAS[0]))[:, None], profile.to_end)
    return ramp(inside, *_EDGE_RAMP)


def _good_surface(rng: Generator, profile: SpoolProfile) -> Array:
    """The lit surface of a good part, in grey levels."""
    x = _offsets(_CANVAS[1]) / (LENGTH / 2)
    height = np.clip(_offsets(_CANVAS[0])[:, None] / profile.radius, -1, 1)
    finish = rng.uniform(0.75, 1.25)
    lines = 0.75 * grain(rng, _CANVAS, 1.1, 170) + 0.6 * grain(rng, _CANVAS, 1.3, 24)
    passes = 0.7 * grain(rng, _CANVAS, 5, 600) + 0.5 * grain(rng, _CANVAS, 40, 600)
    # Each grinding mark tilts the steel a little, which frays the edges of the highlights.
    # Mirrored so that tilt and brightness are unrelated; otherwise they cancel on one side of each highlight.
    tilt = finish * (0.014 * lines + 0.006 * passes)[:, ::-1]
    facing = np.arcsin(height) + tilt + 0.03 * profile.groove
    diffuse, gloss = _strobe(rng, facing, np.sqrt(1 - height**2), x)

    tool_marks = profile.groove * np.sin(x * (LENGTH / 2) * rng.uniform(1.2, 1.5))
    texture = finish * (0.05 * lines + 0.014 * passes) + 0.07 * tool_marks
    steel = diffuse * (1 + texture) * (1 - 0.2 * profile.groove) + gloss * (1 + 1.5 * texture - 0.35 * profile.groove)
    # Chamfers and groove walls turn away from the lens, and the edge where they meet a land glints.
    wall = ramp(np.abs(profile.slope), 0.1, 0.9)
    corner = ramp(np.gradient(-profile.slope), 0.05, 0.5)
    steel *= 1 - wall * (0.33 + 0.14 * np.sign(profile.slope)) + 0.4 * corner
    add_dust(rng, steel)
    # A soft floor leaves some texture in the shade, where a hard one would leave it flat.
    return np.asarray((steel**4 + float(_DARKEST_STEEL) ** 4) ** 0.25, dtype=np.float32)


def _strobe(rng: Generator, facing: Array, square_on: Array, x: Array) -> tuple[Array, Array]:
    """Scattered light, and the mirror images of the two light bars that run along the part."""
    power = rng.uniform(0.9, 1.08) * (1 - 0.1 * (x - rng.uniform(-0.4, 0.4)) ** 2)
    key = rng.uniform(-0.42, -0.24) + rng.uniform(-0.02, 0.02) * x
    fill = key + rng.uniform(0.75, 0.95)
    width = rng.uniform(0.055, 0.08)
    gloss = rng.uniform(76, 90) * bell(facing, key, width) + 46 * bell(facing, key, 3.2 * width)
    gloss += rng.uniform(35, 60) * bell(facing, fill, 0.8 * width) + 20 * bell(facing, fill, 2.6 * width)
    return power * (48 + 56 * square_on), power * gloss


def add_dust(rng: Generator, steel: Array) -> None:
    """Add the few faint specks of dust that every part carries and that are no reason to reject it."""
    reach = np.hypot(_offsets(13), _offsets(13)[:, None])
    for _ in range(rng.integers(3, 10)):
        row, column = rng.integers(20, steel.shape[0] - 33), rng.integers(20, steel.shape[1] - 33)
        strength = rng.uniform(0.1, 0.22) * rng.choice([-1, -1, 1])
        steel[row : row + 13, column : column + 13] *= 1 + strength * bell(reach, 0, rng.uniform(0.9, 1.8))


def add_defects(seed: int, defect: str | None, steel: Array) -> Array:
    """Paint one to three marks on `steel`, or none on a good part, and return how much of each pixel they cover."""
    damage = np.zeros_like(steel)
    if defect is None:
        return damage
    if defect not in DEFECTS:
        raise ValueError(f"unknown defect {defect!r}: choose from {', '.join(DEFECTS)}")
    rng = np.random.default_rng([seed, 1 + DEFECTS.index(defect)])
    rows, columns = steel.shape

    def paint(clean: Array) -> tuple[Array, Array]:
        look, cover = PAINTERS[defect](rng, clean)
        return np.maximum(look, _DARKEST_MARK), cover

    for _ in range(rng.choice([1, 2, 3], p=[0.55, 0.3, 0.15])):
        # Centred short of the limbs, where the steel is too dim for a dark mark to show.
        row, column = int(rng.integers(100, rows - 100)), int(rng.integers(60, columns - 60))
        stamp(steel, damage, (row, column), PATCH, paint)
    return damage


def _ground(rng: Generator) -> Array:
    """The empty frame: a dark mat, darker towards the corners, with sensor noise."""
    width, height = FRAME_SIZE
    coarse = (height // 8, width // 8)
    off_axis = (_offsets(coarse[1]) ** 2 + _offsets(coarse[0])[:, None] ** 2) / (coarse[1] / 2) ** 2
    mat = rng.uniform(15, 19) + 0.6 * grain(rng, coarse, 30) + 0.7 * grain(rng, coarse, 1)
    lit = cv2.resize((mat * (1 - 0.2 * off_axis)).astype(np.float32), FRAME_SIZE)
    # Random bytes through a table of quantiles cost a fraction of five million Gaussian draws.
    quantiles = np.array([NormalDist(0, 1.2).inv_cdf((level + 0.5) / 256) for level in range(256)], dtype=np.float32)
    levels = np.frombuffer(rng.bytes(width * height), dtype=np.uint8).reshape(height, width)
    return cv2.add(lit, cv2.LUT(levels, quantiles), dtype=cv2.CV_8U)


def _place(rng: Generator) -> tuple[Array, tuple[slice, slice]]:
    """Where the part lies: the area of the frame around it, and the affine map from the canvas into that area."""
    rows, columns = _CANVAS
    centre = ((columns - 1) / 2, (rows - 1) / 2)
    pose = cv2.getRotationMatrix2D(centre, rng.uniform(-_MAX_TILT_DEGREES, _MAX_TILT_DEGREES), 1)
    width, height = (int(side) + 2 for side in np.abs(pose[:, :2]) @ (columns, rows))
    pose[:, 2] += np.array([width, height]) / 2 - centre + rng.uniform(-0.5, 0.5, 2)
    left = int(rng.integers(_BORDER, FRAME_SIZE[0] - _BORDER - width))
    top = int(rng.integers(_BORDER, FRAME_SIZE[1] - _BORDER - height))
    return pose, (slice(top, top + height), slice(left, left + width))


SPOOL = Renderer("spool", DEFECTS, lambda seed, defect: [_render_view(seed, defect)], REWORKED, (UNDERSIZE,))
