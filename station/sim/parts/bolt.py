"""Renders M6 x 30 socket head bolts that lie on a backlight, at any place and angle. All sizes are in millimetres."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from station.domain import Array
from station.sim.parts.placement import PartPlacement, rounded_box
from station.sim.parts.renderer import PartTruth, RenderedView, Renderer, deserved_verdict
from station.sim.parts.texture import bell, blur, defect_mask, grain, with_sensor_noise
from station.vision import GOOD

DEFECTS = ("too_short", "too_long", "thin", "bent", "chipped", "burr")
REWORKED = ("too_long",)
FRAME_SIZE = (1280, 1024)  # width, height
MM_PER_PIXEL = 0.05

LENGTH, DIAMETER, HEAD_WIDTH, HEAD_HEIGHT = 36.0, 6.0, 10.0, 6.0
# The next three are distances from the top of the head.
_BEND_START, _BEND_END, _THREAD_START = 6.5, 9.5, 18.0
_PITCH, _THREAD_DEPTH, _CHAMFER = 1.0, 0.61, 0.8
_REACH_PX = 430


@dataclass(frozen=True)
class _Flaw:
    """A ragged chip out of the head, or a burr on it. `along` is measured from the top of the head."""

    along: float
    across: float
    radius: float
    phase: float
    is_burr: bool

    def applied_to(self, depth: Array, along: Array, across: Array) -> Array:
        x, y = along - self.along, across - self.across
        inside = self.radius * (1 + 0.18 * np.sin(3 * np.arctan2(y, x) + self.phase)) - np.hypot(x, y)
        return np.asarray(np.maximum(depth, inside) if self.is_burr else np.minimum(depth, -inside))


@dataclass(frozen=True)
class _Bolt:
    """The shape of one bolt. `roll` is how far it has turned about its own axis, which moves the thread's crests."""

    length: float
    diameter: float
    head_width: float
    head_height: float
    bend_degrees: float
    roll: float
    flaw: _Flaw | None = None

    def outline(self, along: Array, across: Array) -> Array:
        """The head points to the left. Its top lies half the nominal length from the origin."""
        along = along + LENGTH / 2
        head = rounded_box(along - self.head_height / 2, across, self.head_height, self.head_width, corner=0.4)
        depth = np.maximum(head, self._shank(*self._straightened(along, across)))
        return self.flaw.applied_to(depth, along, across) if self.flaw else np.asarray(depth)

    def _straightened(self, along: Array, across: Array) -> tuple[Array, Array]:
        """Undoes the bend, which lies just under the head."""
        angle = math.radians(self.bend_degrees) * np.clip((along - _BEND_START) / (_BEND_END - _BEND_START), 0, 1)
        middle, cos, sin = (_BEND_START + _BEND_END) / 2, np.cos(angle), np.sin(angle)
        return middle + (along - middle) * cos + across * sin, across * cos - (along - middle) * sin

    def _shank(self, along: Array, across: Array) -> Array:
        # The thread is a helix, so the crests of one side face the roots of the other.
        turns = along / _PITCH + self.roll + 0.5 * (across > 0)
        from_crest = np.abs(turns - np.rint(turns)) * _PITCH
        cut = np.clip((from_crest - _PITCH / 16) * math.sqrt(3), 0, _THREAD_DEPTH)
        cut = cut * np.clip((along - _THREAD_START) / _PITCH, 0, 1)
        to_tip, to_side = self.length - along, self.diameter / 2 - np.abs(across)
        ends = np.minimum(np.minimum(to_tip, along - 1), (to_tip + to_side - _CHAMFER) / math.sqrt(2))
        return np.asarray(np.minimum(to_side - cut, ends))


def render_bolt(seed: int, defect: str | None = None) -> RenderedView:
    """The seed alone fixes the good bolt, its place, the light and the noise. The mask is where the defect differs."""
    rng = np.random.default_rng(seed)
    good = _good_bolt(rng)
    bolt = _with_defect(good, defect, np.random.default_rng([seed, 1 + DEFECTS.index(defect)])) if defect else good
    x, y = (rng.uniform(_REACH_PX, side - _REACH_PX - 1) for side in FRAME_SIZE)
    placement = PartPlacement(x, y, rng.uniform(0, 360), MM_PER_PIXEL)
    area = np.s_[int(y) - _REACH_PX : int(y) + _REACH_PX, int(x) - _REACH_PX : int(x) + _REACH_PX]

    scene, covered = _backlight(rng), placement.coverage(bolt.outline, area)
    scene[area] += (rng.uniform(10, 18) - scene[area]) * covered
    mask = np.zeros(scene.shape, np.uint8)
    if defect:
        mask[area] = defect_mask(np.abs(covered - placement.coverage(good.outline, area)))
    values = {
        "length": bolt.length,
        "diameter": bolt.diameter,
        "head_width": bolt.head_width,
        "head_angle": 90 + bolt.bend_degrees,
    }
    truth = PartTruth(defect or GOOD, deserved_verdict(defect, REWORKED), values, pose=placement.pose)
    return RenderedView(with_sensor_noise(rng, blur(scene, rng.uniform(0.7, 1.0))), mask, (truth,))


def _good_bolt(rng: Generator) -> _Bolt:
    return _Bolt(
        length=LENGTH + rng.uniform(-0.15, 0.15),
        diameter=DIAMETER + rng.uniform(-0.04, 0.04),
        head_width=HEAD_WIDTH + rng.uniform(-0.08, 0.08),
        head_height=HEAD_HEIGHT + rng.uniform(-0.06, 0.06),
        bend_degrees=rng.uniform(-0.2, 0.2),
        roll=rng.uniform(0, 1),
    )


def _with_defect(bolt: _Bolt, defect: str, rng: Generator) -> _Bolt:
    side = float(rng.choice([-1, 1]))
    match defect:
        case "too_short":
            return replace(bolt, length=LENGTH - rng.uniform(0.3, 1.2))
        case "too_long":
            return replace(bolt, length=LENGTH + rng.uniform(0.3, 1.2))
        case "thin":
            return replace(bolt, diameter=DIAMETER - rng.uniform(0.12, 0.35))
        case "bent":
            return replace(bolt, bend_degrees=side * rng.uniform(1, 3))
    on_top = 0.0, side * rng.uniform(0, bolt.head_width / 2 - 0.4)
    on_side = rng.uniform(0.4, bolt.head_height - 0.4), side * bolt.head_width / 2
    along, across = on_top if rng.random() < 0.5 else on_side
    return replace(bolt, flaw=_Flaw(along, across, rng.uniform(0.6, 1.1), rng.uniform(0, 2 * np.pi), defect == "burr"))


def _backlight(rng: Generator) -> Array:
    """The lit glass is a little darker towards the corners, and carries a few harmless specks of dust."""
    width, height = FRAME_SIZE
    x, y = np.linspace(-1, 1, width, dtype=np.float32), np.linspace(-0.8, 0.8, height, dtype=np.float32)[:, None]
    glass = rng.uniform(210, 238) * (1 - 0.04 * (x**2 + y**2) + 0.004 * grain(rng, (height, width), 200))
    reach = np.hypot(*np.ogrid[-6:7, -6:7])
    for _ in range(rng.integers(3, 10)):
        row, column = rng.integers(height - len(reach)), rng.integers(width - len(reach))
        speck = rng.uniform(0.15, 0.5) * bell(reach, 0, rng.uniform(0.8, 1.8))
        glass[row : row + len(reach), column : column + len(reach)] *= 1 - speck
    return np.asarray(glass, dtype=np.float32)


BOLT = Renderer("bolt", DEFECTS, lambda seed, defect: [render_bolt(seed, defect)], REWORKED)
