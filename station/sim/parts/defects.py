"""Paints defects on a ground steel surface.

Each painter takes a square patch of clean steel (float32 grey, with the part's axis along x). It returns how the
damaged steel looks, and how much of each pixel the damage covers, from 0 to 1.
"""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from station.domain import Array
from station.sim.parts.texture import bell, blur, grain, mottle, ramp

Painter = Callable[[Generator, Array], tuple[Array, Array]]

PATCH = 384


@dataclass(frozen=True)
class ScratchShape:
    """A scratch's direction in radians, and its size in pixels."""

    angle: float
    half_length: float
    half_width: float
    bow: float  # the most that its ends bend aside
    fade: float  # the length over which each end runs out
    glare: tuple[float, float] = (170, 174)  # the greys of the steel over which a bright scratch turns dark


def axes(angle: float, side: int = PATCH) -> tuple[Array, Array]:
    """Distances from the patch's centre, along and across a direction."""
    x = np.arange(side, dtype=np.float32)[None, :] - side / 2
    cos, sin = float(np.cos(angle)), float(np.sin(angle))
    return x * cos + x.T * sin, x.T * cos - x * sin


def _blot(rng: Generator, radius: float, raggedness: float) -> Array:
    """An irregular patch: about 1 in the middle, 0 on its outline, negative outside."""
    along, across = axes(rng.uniform(0, np.pi))
    stretch = rng.uniform(1.0, 1.45)
    reach = np.hypot(along / stretch, across * stretch) / radius
    return np.asarray(1 - reach**2 + raggedness * mottle(rng, reach.shape, radius * 0.7), dtype=np.float32)


def dirt(rng: Generator, steel: Array) -> tuple[Array, Array]:
    """A smudge of grinding sludge, thick in the middle, with crumbs around it."""
    blot = _blot(rng, rng.uniform(16, 48), rng.uniform(0.35, 0.65))
    crumbs = ramp(grain(rng, steel.shape, 5), 1.5, 1.9) * ramp(blot, -2.2, -0.8)
    cover = np.maximum(ramp(blot, -0.1, rng.uniform(0.12, 0.45)), crumbs)
    thickness = np.clip(rng.uniform(0.65, 0.9) + 0.15 * blot + 0.1 * mottle(rng, steel.shape, 12), 0.5, 1)
    sludge = 48 + 4 * grain(rng, steel.shape, 2)
    return steel + (sludge - steel) * thickness, cover


def clamp_mark(rng: Generator, steel: Array) -> tuple[Array, Array]:
    """A row of dents from a jaw's teeth: one wall of each is in shadow, the other glints."""
    along, across = axes(rng.choice([0, np.pi / 2], p=[0.7, 0.3]) + rng.normal(0, 0.15))
    along = along + 0.4 * grain(rng, steel.shape, 7)
    across = across + 0.5 * grain(rng, steel.shape, 8)
    teeth, half_width, half_length = int(rng.integers(2, 6)), rng.uniform(6, 12), rng.uniform(15, 36)
    pitch, skew = half_width * rng.uniform(2.5, 3.4), rng.uniform(-0.35, 0.35)
    depth = np.zeros_like(steel)
    for tooth in range(teeth):
        bite = rng.uniform(0.7, 1.1)
        sideways = np.abs(along + skew * across - (tooth - (teeth - 1) / 2) * pitch)
        lengthways = np.abs(across - rng.normal(0, 1.5))
        depth = np.maximum(depth, np.minimum(half_width * bite - sideways, 0.7 * (half_length * bite - lengthways)))
    depth = blur(np.minimum(depth, 0.55 * half_width), 1.1)  # worn teeth leave a flat floor
    slope_y, slope_x = np.gradient(depth)
    # The main light is towards the top of the picture, so it is the far, lower wall of a dent that catches it.
    facing = -(0.75 * slope_x + 0.9 * slope_y) * rng.uniform(0.9, 1.3) * (1 + 0.15 * grain(rng, steel.shape, 2, 5))
    crushed = 0.72 * steel + 5 * grain(rng, steel.shape, 1.6)
    glint = np.minimum(steel + rng.uniform(85, 130), 255)
    look = crushed + (glint - crushed) * ramp(facing, 0.1, 0.95) + (48 - crushed) * ramp(-facing, 0, 0.7)
    return look, ramp(depth, 0.1, 0.8)


def corrosion(rng: Generator, steel: Array) -> tuple[Array, Array]:
    """A dull mottled stain, eaten by pits whose rims catch the light."""
    blot = _blot(rng, rng.uniform(30, 68), 0.5)
    cover = ramp(blot + 0.25 * grain(rng, steel.shape, 3.5), -0.15, 0.3)
    oxide = (0.55 * blur(steel, 2) + 22) * (rng.uniform(0.8, 1.0) + 0.16 * mottle(rng, steel.shape, 11))
    pits = ramp(grain(rng, steel.shape, rng.uniform(3, 5.5)) + 0.5 * ramp(blot, 0, 1), 0.95, 1.45)
    rims = np.maximum(np.roll(pits, 2, axis=0) - pits, 0)
    return oxide + (48 - oxide) * pits + 48 * rims + 6 * grain(rng, steel.shape, 1.4), cover


def scratch(rng: Generator, steel: Array) -> tuple[Array, Array]:
    """A thin, slightly bowed furrow with a burr along one side."""
    # Never along the grinding marks, where nobody could tell it from one of them.
    angle, half_length, half_width = rng.uniform(-1.15, 1.15), rng.uniform(65, 175), rng.uniform(1.8, 3.0)
    return furrow(rng, steel, ScratchShape(angle, half_length, half_width, bow=22, fade=22, glare=(170, 205)))


def furrow(rng: Generator, steel: Array, shape: ScratchShape) -> tuple[Array, Array]:
    """A scratch of a given direction and size."""
    along, across = axes(shape.angle, len(steel))
    half_length, half_width, bow = shape.half_length, shape.half_width, shape.bow
    across = across - rng.uniform(-bow, bow) * (along / half_length) ** 2 + 0.45 * grain(rng, steel.shape, 22)
    run = ramp(half_length - np.abs(along), 0, shape.fade)
    cover = ramp(half_width + 1.2 - np.abs(across), 0, 1.6) * run
    # A bright line would be lost in the highlight, where a furrow throws the light away from the lens.
    bright = ramp(blur(steel, 4), *shape.glare[::-1]) * float(rng.random() < 0.55)
    floor, burr = 48 + 205 * bright, 235 - 180 * bright
    bite = np.clip(rng.uniform(0.65, 0.95) + 0.14 * grain(rng, steel.shape, 6), 0.45, 1)
    look = steel + (floor - steel) * bite * bell(across, -0.4, 0.75 * half_width)
    return look + (burr - look) * 0.55 * bell(across, half_width, 0.7), cover


def roughness(rng: Generator, steel: Array) -> tuple[Array, Array]:
    """A patch where the wheel chattered: torn, coarse grinding marks crossed by waves."""
    cover = ramp(_blot(rng, rng.uniform(45, 80), 0.33), -0.15, 0.35)
    _, across = axes(rng.normal(0, 0.12))
    waves = np.sin((across + 1.6 * grain(rng, steel.shape, 18)) * (2 * np.pi / rng.uniform(7, 14)))
    torn = grain(rng, steel.shape, rng.uniform(1.8, 3), rng.uniform(7, 16))
    relief = 0.85 * torn + rng.uniform(0.3, 0.65) * waves + 0.4 * grain(rng, steel.shape, 1.4)
    # Coarse steel scatters the strobe, so the highlight dulls and the shade lifts.
    return (0.7 * steel + 38) * (1 + rng.uniform(0.18, 0.28) * relief), cover


def cavity(rng: Generator, metal: Array, length: float) -> tuple[Array, Array]:
    """A ragged hole, `length` pixels long, left by gas or sand. Its far wall catches some light."""
    along, across = axes(rng.uniform(0, np.pi), len(metal))
    radius = length / 2
    reach = np.hypot(along, across * rng.uniform(1.05, 1.6)) + 0.1 * radius * mottle(rng, metal.shape, 0.8 * radius)
    cover = ramp(radius - reach, -0.6, 1)
    towards_light, _ = axes(rng.uniform(0, 2 * np.pi), len(metal))
    wall = ramp(reach / radius, 0.55, 1) * ramp(towards_light / radius, 0.1, 0.9)
    floor = rng.uniform(0.15, 0.42) * (1 + 0.22 * mottle(rng, metal.shape, 0.5 * radius))
    return blur(metal, 2) * (floor + rng.uniform(0.2, 0.7) * wall), cover


def stamp(
    surface: Array, damage: Array, place: tuple[int, int], side: int, paint: Callable[[Array], tuple[Array, Array]]
) -> None:
    """Let `paint` mark the square of an even `side` around a row and column, and add what it covers to `damage`."""
    (row, column), (rows, columns), half = place, surface.shape, side // 2
    look, cover = paint(cv2.getRectSubPix(surface, (side, side), (column - 0.5, row - 0.5)))
    top, left = max(row - half, 0), max(column - half, 0)
    on_part = np.s_[top : row + half, left : column + half]
    on_patch = np.s_[top - row + half : rows - row + half, left - column + half : columns - column + half]
    surface[on_part] += (look[on_patch] - surface[on_part]) * cover[on_patch]
    damage[on_part] = np.maximum(damage[on_part], cover[on_patch])


PAINTERS: dict[str, Painter] = {
    "clamp_mark": clamp_mark,
    "corrosion": corrosion,
    "dirt": dirt,
    "roughness": roughness,
    "scratch": scratch,
}
