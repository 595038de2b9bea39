"""Renders a tray with four blue zinc-plated plates, as a colour camera sees it. All sizes are in millimetres.

Each plate has four drilled holes and its own DataMatrix code. Many carry a harmless stain of oil.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np
import zxingcpp
from numpy.random import Generator

from station.domain import Array
from station.sim.parts.placement import PartPlacement, rounded_box
from station.sim.parts.renderer import PartTruth, RenderedView, Renderer, deserved_verdict
from station.sim.parts.texture import blur, defect_mask, grain, mottle, ramp, with_sensor_noise
from station.vision import GOOD

DEFECTS = ("rust", "missing_hole", "unreadable_code", "empty_nest", "wrong_colour")
REWORKED = ("wrong_colour",)
FRAME_SIZE = (1024, 768)  # width, height
MM_PER_PIXEL = 0.1
NESTS = ((272, 204), (752, 204), (272, 564), (752, 564))
"""The centre of each nest in pixels, if the tray lies exactly in its place."""

LENGTH, WIDTH, HOLE_DIAMETER = 36.0, 26.0, 4.0
_HOLES = ((-13.5, -8.5), (13.5, -8.5), (-13.5, 8.5), (13.5, 8.5))
_CODE_CENTRE, _MODULE = (-5.0, 0.0), 0.55
_NEST_REACH_PX = (230, 170)
_OILY_SHARE = 0.5
# Blue, green and red.
_BLUE_ZINC, _YELLOW_ZINC, _RUST, _PLASTIC = (205, 172, 135), (95, 172, 195), (45, 90, 160), (46, 44, 42)
_GREY_WEIGHTS = (0.114, 0.587, 0.299)


@dataclass(frozen=True)
class _Plate:
    """The shape of one plate."""

    hole_diameter: float
    holes: tuple[tuple[float, float], ...] = _HOLES

    def outline(self, along: Array, across: Array) -> Array:
        depth = rounded_box(along, across, LENGTH, WIDTH, corner=2)
        for x, y in self.holes:
            depth = np.minimum(depth, np.hypot(along - x, across - y) - self.hole_diameter / 2)
        return depth


def render_tray(seed: int, defects: Sequence[str | None] = (None,) * len(NESTS)) -> RenderedView:
    """`defects` has one entry for each nest. The seed alone fixes the good plates, the light and the noise."""
    rng = np.random.default_rng(seed)
    shape, (right, down) = FRAME_SIZE[::-1], rng.uniform(-4, 4, 2).tolist()
    scene = _tinted(1 + 0.04 * grain(rng, shape, 2) + 0.03 * grain(rng, shape, 90), _PLASTIC)
    damage, truth = np.zeros(shape, np.float32), []
    for number, ((x, y), defect) in enumerate(zip(NESTS, defects, strict=True), 1):
        area = np.s_[y - _NEST_REACH_PX[1] : y + _NEST_REACH_PX[1], x - _NEST_REACH_PX[0] : x + _NEST_REACH_PX[0]]
        nest = PartPlacement(x + right, y + down, 0, MM_PER_PIXEL)
        pocket = nest.coverage(partial(rounded_box, length=LENGTH + 3, width=WIDTH + 3, corner=3), area)
        scene[area] *= 1 - 0.35 * pocket[..., None]
        truth.append(_add_plate(scene[area], damage[area], area, nest, (seed, number), defect))
    frame = with_sensor_noise(rng, blur(scene * _light(rng), rng.uniform(0.6, 0.9)))
    return RenderedView(frame, defect_mask(damage), tuple(truth))


def _add_plate(
    scene: Array,
    damage: Array,
    area: tuple[slice, slice],
    nest: PartPlacement,
    seed: tuple[int, int],
    defect: str | None,
) -> PartTruth:
    """Paints a plate into the pixels of its nest, in which it has some play. `seed` ends with the nest's number."""
    rng = np.random.default_rng(seed)
    marks = np.random.default_rng([*seed, 1 + DEFECTS.index(defect) if defect else 0])
    placement = PartPlacement(
        nest.x + rng.uniform(-6, 6), nest.y + rng.uniform(-6, 6), rng.uniform(-2, 2), MM_PER_PIXEL
    )
    plate = _Plate(HOLE_DIAMETER + rng.uniform(-0.04, 0.04))
    covered, verdict = placement.coverage(plate.outline, area), deserved_verdict(defect, REWORKED)
    if defect == "empty_nest":
        damage[...] = covered
        return PartTruth(defect, verdict)

    along, across = placement.grid(area)
    finish = rng.uniform(0.95, 1.05) * (
        1 + 0.025 * grain(rng, along.shape, 30, 1.5) + 0.01 * mottle(rng, along.shape, 60)
    )
    face = _tinted(finish, _YELLOW_ZINC if defect == "wrong_colour" else _BLUE_ZINC)
    stain, is_oily = _stain(rng, along, across), rng.random() < _OILY_SHARE
    if is_oily or defect == "rust":
        face += (_stained(face, is_rust=defect == "rust") - face) * stain[..., None]
    code = f"TR{seed[0] % 10**10:010}-{seed[1]}"
    ink = placement.coverage(partial(_code_outline, _modules(code)), area)
    if defect == "unreadable_code":
        damage[...] = ink * _worn(marks, along, across)
        ink -= damage
    elif defect == "missing_hole":
        missing = marks.integers(len(_HOLES))
        plate = replace(plate, holes=tuple(hole for n, hole in enumerate(_HOLES) if n != missing))
        damage[...] = placement.coverage(plate.outline, area) - covered
        covered += damage
    elif defect:
        damage[...] = covered * (stain if defect == "rust" else 1)
    scene += (face * (1 - rng.uniform(0.68, 0.78) * ink[..., None]) - scene) * covered[..., None]
    values = {"holes": len(plate.holes), "hole_diameter": plate.hole_diameter}
    return PartTruth(defect or GOOD, verdict, values, None if defect == "unreadable_code" else code, placement.pose)


def _tinted(brightness: Array, colour: Sequence[float]) -> Array:
    return np.asarray(brightness[..., None] * np.array(colour, np.float32), dtype=np.float32)


def _stain(rng: Generator, along: Array, across: Array) -> Array:
    """How much of each pixel a blot covers. It lies on the half of the plate that has no code."""
    x, y, radius = rng.uniform(5, 11), rng.uniform(-6, 6), rng.uniform(2.2, 3.8)
    return ramp(radius - np.hypot(along - x, across - y) + 0.35 * mottle(rng, along.shape, 25), -0.2, 0.2)


def _stained(face: Array, *, is_rust: bool) -> Array:
    """Rust is brown, and oil only darkens the plate. Both have the same grey level, so only colour tells them apart."""
    brightness = cv2.cvtColor(face, cv2.COLOR_BGR2GRAY) / np.dot(_BLUE_ZINC, _GREY_WEIGHTS)
    darkening = float(np.dot(_RUST, _GREY_WEIGHTS) / np.dot(_BLUE_ZINC, _GREY_WEIGHTS))
    return _tinted(brightness, _RUST) if is_rust else face * darkening


def _modules(text: str) -> Array:
    """The code as a square of booleans that are true for a dark module, with one light module around it."""
    symbol = zxingcpp.create_barcode(text, zxingcpp.BarcodeFormat.DataMatrix, force_square=True)
    return np.pad(np.asarray(symbol.to_image(add_quiet_zones=False)) == 0, 1)


def _code_outline(modules: Array, along: Array, across: Array) -> Array:
    x, y = (
        (side - centre) / _MODULE + len(modules) / 2 for side, centre in zip((along, across), _CODE_CENTRE, strict=True)
    )
    column, row = (np.clip(side, 0, len(modules) - 1).astype(np.intp) for side in (x, y))
    # Every pixel on the code is near an edge, so all of them are sampled.
    on_code = np.maximum(np.abs(x - len(modules) / 2), np.abs(y - len(modules) / 2)) < len(modules) / 2
    return np.asarray(np.where(on_code, np.where(modules[row, column], 1, -1) * MM_PER_PIXEL, -_MODULE))


def _worn(rng: Generator, along: Array, across: Array) -> Array:
    """A band in which the code is rubbed off. It takes about half of the modules, which no reader can correct."""
    angle = rng.uniform(0, np.pi)
    aside = (along - _CODE_CENTRE[0]) * np.cos(angle) + (across - _CODE_CENTRE[1]) * np.sin(angle)
    return ramp(rng.uniform(2, 2.8) - np.abs(aside - rng.uniform(-1, 1)), -0.2, 0.2)


def _light(rng: Generator) -> Array:
    """The lamp's strength and colour change a little from tray to tray, and it is weaker towards the corners."""
    width, height = FRAME_SIZE
    x, y = np.linspace(-1, 1, width, dtype=np.float32), np.linspace(-0.75, 0.75, height, dtype=np.float32)[:, None]
    falloff = 1 - 0.08 * ((x - rng.uniform(-0.2, 0.2)) ** 2 + y**2)
    return _tinted(rng.uniform(0.94, 1.06) * falloff, rng.uniform(0.985, 1.015, 3).tolist())


def _render_with_defect(seed: int, defect: str | None) -> Sequence[RenderedView]:
    """One nest has the defect, and sometimes a second one has it too."""
    rng = np.random.default_rng([seed, 0, 1])
    chosen = rng.choice(len(NESTS), rng.choice([1, 2], p=[0.75, 0.25]), replace=False)
    return [render_tray(seed, [defect if nest in chosen else None for nest in range(len(NESTS))])]


TRAY = Renderer("tray", DEFECTS, _render_with_defect, REWORKED)
