"""Renders the seal groove inside a brake master cylinder, as six overlapping shots from a turning borescope."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.random import Generator

from station.domain import Array
from station.sim.parts.defects import ScratchShape, axes, cavity, furrow, stamp
from station.sim.parts.renderer import RenderedView, Renderer
from station.sim.parts.texture import bell, defect_mask, grain, ramp, seamless, with_sensor_noise

DEFECTS = ("chatter_mark", "sand_hole", "scratch")
FRAME_SIZE = (1024, 800)  # width, height
MM_PER_PIXEL = 0.016
SHOTS = 6

_PITCH = 832  # from shot to shot; they overlap by 3.07 mm, so that one of them shows each defect whole
_OVERLAP = FRAME_SIZE[0] - _PITCH
_AROUND = SHOTS * _PITCH
_PLAY = 24  # how far the borescope may sit off the groove's middle
_ROWS = FRAME_SIZE[1] + 2 * _PLAY
_HALF_GROOVE = 125
_LENGTHS_MM = {"chatter_mark": (1.5, 3.0), "sand_hole": (1.2, 2.4), "scratch": (1.5, 3.0)}


@dataclass(frozen=True)
class CylinderDefect:
    """Places a defect. `degrees` count from the first shot's left side. `offset` is 0 mid-groove, and ±1 at an edge."""

    kind: str
    length_mm: float
    degrees: float
    offset: float = 0


def render_cylinder(seed: int, defects: Sequence[CylinderDefect] = ()) -> list[RenderedView]:
    """The seed alone fixes the part, the light and the noise."""
    rng = np.random.default_rng(seed)
    bore = _bore(rng)
    _scuff_walls(rng, bore)
    damage = np.zeros_like(bore)
    for number, defect in enumerate(defects):
        room = _HALF_GROOVE - 8 - defect.length_mm / MM_PER_PIXEL / 2
        place = round(_ROWS / 2 + defect.offset * room), round(defect.degrees / 360 * _AROUND)
        _add_defect(np.random.default_rng([seed, 1, number]), defect, place, bore, damage)
    return [_render_shot(rng, bore, damage, shot * _PITCH) for shot in range(SHOTS)]


def _bore(rng: Generator) -> Array:
    """The wall unrolled: turned aluminium, with the groove's darker floor between two glinting edges."""
    rows = np.arange(_ROWS, dtype=np.float32)[:, None]
    past_edge = np.abs(rows - _ROWS / 2) - _HALF_GROOVE * rng.uniform(0.98, 1.02)
    on_wall = ramp(past_edge, -3, 3)
    floor = rng.uniform(98, 128) * (1 - 0.22 * bell(past_edge, -10, 14))
    wall = rng.uniform(72, 95) * (1 - 0.4 * bell(past_edge, 15, 9))
    profile = floor + (wall - floor) * on_wall + rng.uniform(115, 140) * bell(past_edge, 0, rng.uniform(3, 4.5))

    shape = (_ROWS, _AROUND + _OVERLAP)
    feed = rng.uniform(0.02, 0.045) * np.sin(past_edge * rng.uniform(0.45, 0.7))
    finish = 0.04 * grain(rng, shape, 260, 2.4) + 0.055 * grain(rng, shape, 5, 3.5) + 0.025 * grain(rng, shape, 110, 45)
    finish *= rng.uniform(0.8, 1.25)
    return np.asarray(profile * (1 + feed + seamless(finish.T, _OVERLAP).T), dtype=np.float32)


def _scuff_walls(rng: Generator, bore: Array) -> None:
    """No seal runs on the wall beside the groove, so the same marks are harmless there."""
    unrecorded = np.zeros_like(bore)
    for _ in range(rng.integers(5, 10)):
        defect = CylinderDefect(str(rng.choice(DEFECTS)), rng.uniform(0.8, 2.2), 0)
        row = _ROWS // 2 + rng.choice([-1, 1]) * rng.integers(_HALF_GROOVE + 110, _ROWS // 2 - 70)
        _add_defect(rng, defect, (int(row), int(rng.integers(_AROUND))), bore, unrecorded)


def _add_defect(rng: Generator, defect: CylinderDefect, place: tuple[int, int], bore: Array, damage: Array) -> None:
    length = defect.length_mm / MM_PER_PIXEL
    half = int(0.65 * length) + 12
    columns = np.arange(place[1] - half, place[1] + half) % _AROUND
    surface, covered = bore.take(columns, axis=1), damage.take(columns, axis=1)
    stamp(surface, covered, (place[0], half), 2 * half, partial(_PAINTERS[defect.kind], rng, length=length))
    bore[:, columns], damage[:, columns] = surface, covered


def _scratch(rng: Generator, metal: Array, length: float) -> tuple[Array, Array]:
    """Dragged by a chip, in any direction."""
    shape = ScratchShape(rng.uniform(0, np.pi), length / 2 + 2, rng.uniform(2.6, 4.6), bow=0.07 * length, fade=5)
    return furrow(rng, metal, shape)


def _chatter_mark(rng: Generator, metal: Array, length: float) -> tuple[Array, Array]:
    """Where the tool shook: a run of ripples across its path."""
    along, across = axes(rng.normal(0, 0.05), len(metal))
    reach = np.hypot(along, across * rng.uniform(1.2, 2.2)) + 0.015 * length * grain(rng, metal.shape, 12)
    phase = along + rng.uniform(-0.3, 0.3) * across + 0.9 * grain(rng, metal.shape, 24)
    ripples = np.sin(phase * (2 * np.pi / rng.uniform(10, 19))) * (1 + 0.2 * grain(rng, metal.shape, 14))
    return metal * (1 + rng.uniform(0.22, 0.42) * ripples), ramp(length / 2 - reach, -3, 4.5)


_PAINTERS = {"chatter_mark": _chatter_mark, "sand_hole": cavity, "scratch": _scratch}


def _render_shot(rng: Generator, bore: Array, damage: Array, left: int) -> RenderedView:
    """The light sits beside the lens, and falls off towards the picture's sides."""
    width, height = FRAME_SIZE
    top = int(rng.integers(2 * _PLAY + 1))
    seen, covered = (
        np.take(strip[top : top + height], np.arange(left, left + width), axis=1, mode="wrap")
        for strip in (bore, damage)
    )
    x, y = np.linspace(-1, 1, width, dtype=np.float32), np.linspace(-1, 1, height, dtype=np.float32)[:, None]
    light = rng.uniform(0.92, 1.06) * (1 - rng.uniform(0.15, 0.3) * (x - rng.uniform(-0.15, 0.15)) ** 2)
    return RenderedView(with_sensor_noise(rng, seen * light * (1 - 0.3 * y**2)), defect_mask(covered))


def _render_with_defect(seed: int, defect: str | None) -> Sequence[RenderedView]:
    """Renders one defect well over the limit. Its shot may show more, so that a model also learns small ones."""
    if defect is None:
        return render_cylinder(seed)
    rng = np.random.default_rng([seed, 2, DEFECTS.index(defect)])
    least, most = _LENGTHS_MM[defect]
    left, first = _PITCH * rng.integers(SHOTS), _OVERLAP / 2 + rng.uniform(0, _PITCH)
    others = [x for x in (300, 512, 724) if abs(x - first) > _OVERLAP + 20 and rng.random() < 0.6]
    lengths = [rng.uniform(least, most), *np.exp(rng.uniform(np.log(0.3), np.log(most), len(others)))]
    defects = [
        CylinderDefect(defect, length, 360 * (left + x) / _AROUND, rng.uniform(-1, 1))
        for length, x in zip(lengths, [first, *others], strict=True)
    ]
    return render_cylinder(seed, defects)


CYLINDER = Renderer("cylinder", DEFECTS, _render_with_defect)
