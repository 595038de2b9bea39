"""Renders cast pump impellers from above on a dark belt: a turned shroud around a dark eye, with vanes and a hub."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.random import Generator

from station.domain import Array
from station.sim.parts.defects import ScratchShape, axes, cavity, furrow, stamp
from station.sim.parts.renderer import RenderedView, Renderer
from station.sim.parts.texture import bell, blur, defect_mask, grain, mottle, ramp, with_sensor_noise

DEFECTS = ("burr", "hole", "scratch")
FRAME_SIZE = (800, 600)  # width, height
MM_PER_PIXEL = 0.3

_CANVAS = 464
# Radii in pixels, from the middle outwards. The collar lies between the eye and the shroud.
_BORE, _HUB, _EYE, _COLLAR, _RIM = 36, 52, 104, 120, 200
_VANES = 7
_ALSO_BURRED = 0.3


@dataclass(frozen=True)
class _CastingFace:
    """The part on its canvas. Defects are painted into `grey` and recorded in `damage`."""

    grey: Array
    outline: Array
    damage: Array
    radius: Array


def render_casting(seed: int, defects: Sequence[str] = ()) -> RenderedView:
    """The seed alone fixes the part, its place and the noise. The mask covers all of `defects`."""
    rng = np.random.default_rng(seed)
    face = _good_face(rng)
    for defect in defects:
        marks = np.random.default_rng([seed, 1 + DEFECTS.index(defect)])
        for _ in range(marks.choice([1, 2, 3], p=[0.65, 0.25, 0.1])):
            _PAINTERS[defect](marks, face)

    shape = FRAME_SIZE[::-1]
    scene = rng.uniform(19, 27) * (1 + 0.05 * grain(rng, shape, 150) + 0.07 * grain(rng, shape, 2, 5))
    top, left = (int(rng.integers(0, side - _CANVAS)) for side in shape)
    area = np.s_[top : top + _CANVAS, left : left + _CANVAS]
    outline = np.maximum(face.outline, face.damage)
    scene[area] += (face.grey - scene[area]) * outline
    damage = np.zeros_like(scene)
    damage[area] = face.damage
    return RenderedView(with_sensor_noise(rng, blur(scene, 0.55)), defect_mask(damage))


def _good_face(rng: Generator) -> _CastingFace:
    along, across = axes(rng.uniform(0, 2 * np.pi), _CANVAS)
    radius, bearing = np.hypot(along, across) * rng.uniform(0.99, 1.01), np.arctan2(across, along)
    towards_light = axes(rng.uniform(0, 2 * np.pi), _CANVAS)[0]
    lit_side = towards_light / np.maximum(radius, 1)

    steel = _turned(rng, radius, lit_side) * (1 + rng.uniform(0.04, 0.14) * towards_light / _RIM)
    # The collar stands above the shroud, and throws a shadow on the side away from the light.
    steel *= 1 - (0.42 - 0.22 * lit_side) * bell(radius + 1.2 * lit_side, _COLLAR + 1.5, 1.9)
    steel *= 1 - ramp(radius, _RIM - 5, _RIM - 2) * (0.2 - 0.15 * lit_side)
    vanes = ramp(np.sin(_VANES * (bearing + 1.3 * np.log(radius + 1))), 0.72, 0.95)
    as_cast = (30 + rng.uniform(14, 26) * vanes) * (1 + 0.13 * mottle(rng, radius.shape, 7))
    in_eye = ramp(np.minimum(radius - _HUB, _EYE - radius), -0.8, 0.8)
    outline = ramp(np.minimum(radius - _BORE, _RIM - radius), -0.7, 0.7)
    grey = np.asarray(steel + (as_cast - steel) * in_eye, dtype=np.float32)
    return _CastingFace(grey, outline, np.zeros_like(grey), radius)


def _turned(rng: Generator, radius: Array, lit_side: Array) -> Array:
    """Faced iron: rings from the tool, the two bright sectors that they make, and harmless stains and pores."""
    rings = np.interp(radius, np.arange(0, _CANVAS, 1.6), rng.standard_normal(290)).astype(np.float32)
    sheen = rng.uniform(25, 55) * bell(np.abs(lit_side), 1, rng.uniform(0.1, 0.3))
    texture = rng.uniform(0.015, 0.035) * rings + 0.03 * grain(rng, radius.shape, 1.6)
    stains = rng.uniform(0.01, 0.035) * mottle(rng, radius.shape, 40)
    pores = 0.2 * ramp(grain(rng, radius.shape, 2.2), 2.6, 3.3)
    return np.asarray((rng.uniform(130, 165) + sheen) * (1 + texture + stains - pores))


def _place(radius: float, bearing: float) -> tuple[int, int]:
    return round(_CANVAS / 2 + radius * np.sin(bearing)), round(_CANVAS / 2 + radius * np.cos(bearing))


def _add_hole(rng: Generator, face: _CastingFace) -> None:
    length = rng.uniform(11, 26)
    place = _place(rng.uniform(_EYE + 6 + length / 2, _RIM - 7 - length / 2), rng.uniform(0, 2 * np.pi))
    stamp(face.grey, face.damage, place, 48, partial(cavity, rng, length=length))


def _add_scratch(rng: Generator, face: _CastingFace) -> None:
    """On the shroud, in any direction that it has room for."""
    bearing, slant = rng.uniform(0, 2 * np.pi), rng.uniform(-np.pi / 2, np.pi / 2)
    half_length, half_width = rng.uniform(22, 36 + 22 * abs(np.sin(slant))), rng.uniform(1.9, 3)
    room = max(0, (_RIM - _COLLAR) / 2 - 10 - half_length * abs(np.cos(slant)))
    place = _place((_RIM + _COLLAR) / 2 - 3 + rng.uniform(-room, room), bearing)
    paint = partial(furrow, rng, shape=ScratchShape(bearing + slant, half_length, half_width, bow=4, fade=6))
    stamp(face.grey, face.damage, place, 128, paint)


def _add_burr(rng: Generator, face: _CastingFace) -> None:
    """A jagged fin of flash, which stands out from the rim or into the eye."""
    edge, outwards = (_RIM, 1) if rng.random() < 0.6 else (_EYE, -1)
    bearing, half_span, height = rng.uniform(0, 2 * np.pi), rng.uniform(24, 60), rng.uniform(12, 20)
    along, across = axes(bearing, _CANVAS)
    jagged = np.interp(across, np.arange(-60, 60, 5), rng.uniform(0.45, 1.1, 24))
    tip = height * jagged * ramp(half_span - np.abs(across), 0, 0.6 * half_span) * (along > 0)
    beyond = outwards * (face.radius - edge)
    cover = ramp(tip - beyond, -0.5, 0.8) * ramp(beyond, -2, -0.5) * ramp(tip, 0, 1)
    flash = rng.uniform(130, 190) * np.maximum(1 + 0.28 * grain(rng, cover.shape, 3), 0.5)
    face.grey[...] += (flash - face.grey) * cover
    np.maximum(face.damage, cover, out=face.damage)


_PAINTERS = {"burr": _add_burr, "hole": _add_hole, "scratch": _add_scratch}


def _render_with_defect(seed: int, defect: str | None) -> Sequence[RenderedView]:
    """A casting is named after its worst defect. Some scrap has a burr too, or a classifier would send it to rework."""
    if defect is None:
        return [render_casting(seed)]
    burred = defect != "burr" and np.random.default_rng([seed, 1 + len(DEFECTS)]).random() < _ALSO_BURRED
    return [render_casting(seed, (defect, "burr") if burred else (defect,))]


CASTING = Renderer("casting", DEFECTS, _render_with_defect, reworked=("burr",))
