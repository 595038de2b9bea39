"""Renders the ground faces of ferrite magnet tiles under a bar light, cropped to the tile."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.random import Generator

from station.domain import Array
from station.sim.parts.defects import cavity, stamp
from station.sim.parts.renderer import RenderedView, Renderer
from station.sim.parts.texture import bell, blur, defect_mask, grain, mottle, ramp, with_sensor_noise

DEFECTS = ("blowhole", "break", "crack", "fray", "uneven")
FRAME_SIZE = (480, 320)  # width, height

_SHAPE = FRAME_SIZE[::-1]
_X = np.arange(FRAME_SIZE[0], dtype=np.float32)[None, :]
_Y = np.arange(FRAME_SIZE[1], dtype=np.float32)[:, None]


def render_tile(seed: int, defect: str | None = None) -> Sequence[RenderedView]:
    """The seed alone fixes the tile, the light and the noise."""
    rng = np.random.default_rng(seed)
    face = _ground(rng, rng.uniform(0.7, 1.1))
    damage = np.zeros_like(face)
    if defect is not None:
        marks = np.random.default_rng([seed, 1 + DEFECTS.index(defect)])
        # Each painter works from the top left corner, so the face is turned for it.
        turned = np.s_[:: marks.choice([-1, 1]), :: marks.choice([-1, 1])]
        look, damage[turned] = _PAINTERS[defect](marks, face[turned].copy())
        face[turned] += (look - face[turned]) * damage[turned]
    return [RenderedView(with_sensor_noise(rng, blur(face * _light(rng), 0.5)), defect_mask(damage))]


def _ground(rng: Generator, coarseness: float) -> Array:
    """How much light the face gives back, about 1: grinding lines from top to bottom, of which a few glint."""
    lines = 0.04 * grain(rng, _X.shape, 1.2) + 0.02 * grain(rng, _X.shape, 7) + 0.015 * grain(rng, _SHAPE, 1.4, 12)
    glints = 0.3 * ramp(grain(rng, _X.shape, 1.5), 1.4, 3) * (1 + 0.5 * grain(rng, _SHAPE, 2, 4))
    ferrite = 0.04 * grain(rng, _SHAPE, 1.5) + 0.02 * mottle(rng, _SHAPE, 45)
    return np.asarray(1 + coarseness * (lines + glints) + ferrite, dtype=np.float32)


def _light(rng: Generator) -> Array:
    """The arc is brightest where it faces the bar, and a sliver of dark ground shows around it."""
    width, height = FRAME_SIZE
    arc = 0.55 + 0.45 * bell(_X, rng.uniform(0.35, 0.65) * width, rng.uniform(0.22, 0.4) * width)
    shading = 1 + rng.uniform(-0.25, 0.25) * (_Y / height - 0.5) + 0.04 * grain(rng, _SHAPE, 170)
    inside = np.minimum(np.minimum(_X, width - 1 - _X), np.minimum(_Y, height - 1 - _Y))
    return np.asarray(rng.uniform(95, 150) * arc * shading * (0.25 + 0.75 * ramp(inside, 0, 4)), dtype=np.float32)


def _blowhole(rng: Generator, face: Array) -> tuple[Array, Array]:
    cover = np.zeros_like(face)
    row, column = (int(rng.integers(30, side - 30)) for side in _SHAPE)
    stamp(face, cover, (row, column), 40, partial(cavity, rng, length=rng.uniform(10, 17)))
    return face, cover


def _break(rng: Generator, face: Array) -> tuple[Array, Array]:
    """A corner chipped off, which leaves a shell-shaped fracture with a dark brink."""
    wide, deep = rng.uniform(30, 52), rng.uniform(28, 48)
    reach = (_X / wide) ** 1.3 + (_Y / deep) ** 1.3 + 0.03 * mottle(rng, _SHAPE, 22)
    ribs = np.sin(rng.uniform(7, 12) * reach + grain(rng, _SHAPE, 25))
    fracture = rng.uniform(0.7, 0.9) * (1 + 0.2 * ribs + 0.04 * grain(rng, _SHAPE, 1.5))
    return fracture * (1 - 0.5 * bell(reach, 0.92, 0.08)), ramp(reach, 1.03, 0.98)


def _crack(rng: Generator, face: Array) -> tuple[Array, Array]:
    """A hairline that wanders in from an end of the tile."""
    length, half_width = rng.uniform(60, 140), rng.uniform(1.5, 2.2)
    wander = 2.2 * grain(rng, _Y.shape, 1, 32) + 0.5 * grain(rng, _Y.shape, 1, 6)
    path = rng.uniform(0.15, 0.5) * FRAME_SIZE[0] + rng.uniform(-0.25, 0.25) * _Y + wander
    cover = ramp(half_width + 0.6 - np.abs(_X - path), 0, 1.4) * ramp(length - _Y, 0, 16)
    return face * (rng.uniform(0.35, 0.5) + 0.06 * grain(rng, _SHAPE, 6)), cover


def _fray(rng: Generator, face: Array) -> tuple[Array, Array]:
    """A hollow that the wheel never reached: dull, with no grinding lines."""
    middle, wide, deep = rng.uniform(0.3, 0.5) * FRAME_SIZE[0], rng.uniform(55, 95), rng.uniform(110, 170)
    reach = np.hypot((_X - middle) / wide, (_Y - rng.uniform(0.4, 0.8) * deep) / deep) + 0.025 * mottle(rng, _SHAPE, 40)
    skin = rng.uniform(0.55, 0.7) * (1 + 0.035 * mottle(rng, _SHAPE, 20) + 0.045 * grain(rng, _SHAPE, 1.5))
    return skin, ramp(reach, 1.015, 0.985)


def _uneven(rng: Generator, face: Array) -> tuple[Array, Array]:
    """A band at one end, which the wheel ground deeper and more coarsely."""
    step = rng.uniform(55, 100) + rng.uniform(-0.04, 0.04) * _X + 2 * grain(rng, _X.shape, 120)
    step = step + 1.2 * grain(rng, _X.shape, 3)
    return _ground(rng, rng.uniform(1.7, 2.3)) * rng.uniform(1.08, 1.18), ramp(step - _Y, -1.5, 1.5)


_PAINTERS = {"blowhole": _blowhole, "break": _break, "crack": _crack, "fray": _fray, "uneven": _uneven}

TILE = Renderer("tile", DEFECTS, render_tile, reworked=("uneven",))
