"""Renders the valve spool turning under a line-scan camera. Its axis lies along x, and the turn along y."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from station.domain import Array
from station.sim.parts.renderer import RenderedView, Renderer
from station.sim.parts.spool import (
    DEFECTS,
    DIAMETER,
    LENGTH,
    MM_PER_PIXEL,
    SpoolProfile,
    add_defects,
    add_dust,
    turned_profile,
)
from station.sim.parts.texture import grain, ramp, seamless

SENSOR_WIDTH, LINES = 1280, 1536
MM_PER_LINE = 0.03

_AROUND = round(math.pi * DIAMETER)
LINES_PER_TURN = round(_AROUND * MM_PER_PIXEL / MM_PER_LINE)
"""The lines beyond one turn are more than the longest mark, so every mark is seen whole at least once."""
_END_PLAY = 80
_BLEND = 256


def render_scan(seed: int, defect: str | None = None) -> list[RenderedView]:
    """As with the lying spool, a defective frame is the same seed's good frame with one to three marks added."""
    rng = np.random.default_rng(seed)
    profile = turned_profile(rng)
    steel = _good_surface(rng, profile)
    damage = add_defects(seed, defect, steel)

    width, outline = len(profile.to_end), ramp(profile.to_end, -0.5, 0.9)
    lines = (rng.integers(LINES_PER_TURN) + np.arange(LINES)) % LINES_PER_TURN
    left = (SENSOR_WIDTH - width) // 2 + int(rng.integers(-_END_PLAY, _END_PLAY + 1))
    on_part = np.s_[:, left : left + width]

    def scanned(surface: Array) -> Array:
        return np.asarray(cv2.resize(surface, (width, LINES_PER_TURN), interpolation=cv2.INTER_AREA)[lines])

    light = np.full((LINES, SENSOR_WIDTH), rng.uniform(12, 17), np.float32)
    light[on_part] += (scanned(steel) - light[on_part]) * outline
    mask = np.zeros(light.shape, np.uint8)
    mask[on_part][(scanned(damage) > 0.4) & (outline > 0.99)] = 255
    return [RenderedView(_line_sensor_image(rng, light), mask)]


def _around(rng: Generator, width: int, cell_x: float, cell_y: float) -> Array:
    """Grain that meets itself after one turn."""
    return seamless(grain(rng, (_AROUND + _BLEND, width), cell_x, cell_y), _BLEND)


def _good_surface(rng: Generator, profile: SpoolProfile) -> Array:
    """One turn of a good part, in square pixels. Every line is seen square on, so there are no limbs or highlights."""
    width = len(profile.radius)
    x = np.linspace(-1, 1, width, dtype=np.float32)
    lines = 0.75 * _around(rng, width, 1.1, 170) + 0.6 * _around(rng, width, 1.3, 24)
    texture = rng.uniform(0.75, 1.25) * (0.06 * lines + 0.02 * _around(rng, width, 12, 300))
    texture += 0.03 * _around(rng, width, 2, 4)
    texture += 0.07 * profile.groove * np.sin(x * (LENGTH / 2) * rng.uniform(1.2, 1.5))
    # A part that runs a little out of true leans towards the light and away from it, once in each turn.
    phase = np.linspace(0, 2 * np.pi, _AROUND, endpoint=False, dtype=np.float32)[:, None]
    runout = 1 + rng.uniform(0, 0.06) * np.sin(phase + rng.uniform(0, 2 * np.pi) + rng.uniform(-1, 1) * x)
    lit = rng.uniform(120, 150) * (1 - 0.1 * (x - rng.uniform(-0.4, 0.4)) ** 2) * (1 - 0.2 * profile.groove)
    # The line light reaches past both ends, where the chamfers throw it into the lens.
    chamfer = ramp(profile.to_end, 40, 30)
    wall = ramp(np.abs(profile.slope), 0.1, 0.9)
    lit += wall * (chamfer * (rng.uniform(205, 230) - lit) - (1 - chamfer) * 0.35 * lit)
    steel = np.asarray(lit * runout * (1 + texture * (1 - 0.6 * wall)), dtype=np.float32)
    add_dust(rng, steel)
    return steel


def _line_sensor_image(rng: Generator, light: Array) -> Array:
    """Each pixel of the one row has its own gain, which draws faint stripes down the frame."""
    gain = 1 + 0.006 * rng.standard_normal(SENSOR_WIDTH, dtype=np.float32)
    noise = rng.standard_normal(light.shape, dtype=np.float32) * (0.8 + 0.007 * light)
    return np.asarray(np.clip(light * gain + noise + 0.5, 0, 255), dtype=np.uint8)


SPOOL_SCAN = Renderer("spool", DEFECTS, render_scan, reworked=("roughness",))
