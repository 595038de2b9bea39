"""Finding out whether the parts move or turn in the frame, and giving the proposed recipe a locator if they do."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import cv2
import numpy as np

from station.datasets import Sample
from station.domain import Array, Fault, InputError, image_size
from station.system import ProgressListener
from station.training.data.example import transform_marks
from station.training.proposal.proposed_recipe import ProposedRecipe
from station.vision.geometry import RegionImage, pose_in_frame, shift_and_scale, to_opencv_matrix, transform_points
from station.vision.locators import PatternLocator
from station.vision.steps import StepFile, cut_region

_CANDIDATES, _MIN_GOOD, _MOST_GOOD, _MOST_LABELLED = 6, 3, 40, 20
_FOUND_SHARE = 0.9
_MOVEMENT, _MOVING_SHARE = 0.05, 0.2
"""The parts move if this share of them lies away from the usual place by 5% of the region's length."""
_ON_GROUND_SHARE = 0.1
_LONG, _ROOM = 1.2, 0.2
_TURNING_DEGREES = 5


@dataclass(frozen=True)
class _Trial:
    """A locator that was taught on the image `source`, and where it found the part in the images that were `tried`.

    `centres` are complex numbers in the frame. `angles` are in radians, and count from the usual angle.
    """

    locator: PatternLocator
    source: Sample
    tried: int
    centres: Array
    angles: Array

    @property
    def found(self) -> int:
        return len(self.centres)

    @property
    def shifts(self) -> Array:
        return np.asarray(np.abs(self.centres - complex(np.median(self.centres.real), np.median(self.centres.imag))))

    @property
    def parts_move(self) -> bool:
        length = max(side or 0 for side in self.locator.output_size)
        return bool(np.mean(self.shifts / length + np.abs(self.angles) / 2 > _MOVEMENT) >= _MOVING_SHARE)

    @property
    def movement_in_words(self) -> str:
        degrees = math.degrees(np.abs(self.angles).max())
        turn = f" and turn by up to {degrees:.0f} degrees" if degrees >= _TURNING_DEGREES else ""
        return f"The parts move by up to {self.shifts.max():.0f} px{turn}"


def with_locator_if_parts_move(
    proposal: ProposedRecipe, samples: Sequence[Sample], name: str, progress: ProgressListener
) -> tuple[ProposedRecipe, list[str]]:
    """The proposal, and notes on the choice. A region that has steps keeps them. `name` is that of the new pattern."""
    view, region = proposal.view, proposal.region
    in_order = sorted(samples, key=lambda sample: sample.digest)
    good = [sample for sample in in_order if sample.good][:_MOST_GOOD]
    if region.steps or view.nests or view.line_scan or len(good) < _MIN_GOOD:
        return proposal, []
    progress.begin("Looking for the part", 1)
    trial = _best_trial(proposal, good, name)
    progress.advance()
    if not trial:
        return proposal, []
    if not trial.parts_move:
        return proposal, ["The parts lie in the same place in the images, so the new recipe has no locator."]
    if obstacle := _obstacle(proposal, trial, [sample for sample in in_order if sample.marks][:_MOST_LABELLED]):
        return proposal, [f"{trial.movement_in_words}, but the new recipe has no locator, because {obstacle}."]
    note = (
        f"{trial.movement_in_words}, so the new recipe finds each part with the locator pattern. "
        f"The pattern was made from {trial.source.image.name}. The ground around the part is not inspected. "
        "To see what is inspected, run station inspect with --save-steps."
    )
    return proposal.with_locator(trial.locator), [note]


def _obstacle(proposal: ProposedRecipe, trial: _Trial, labelled: Sequence[Sample]) -> str | None:
    """Why the locator cannot be used, as the end of a sentence."""
    if proposal.region.zones or proposal.region.tools:
        return "the zones and tools of the region are placed in the whole frame"
    if trial.found < _FOUND_SHARE * trial.tried:
        return f"a pattern found the part in only {trial.found} of {trial.tried} good images"
    # What moves may be only a hole or a label on a larger part. The rest of that part must not be taken for ground.
    parts = ((sample, _located(proposal, trial.locator, sample)) for sample in labelled)
    outside = [sample.image.name for sample, part in parts if part and not _shows_defect(part, sample)]
    if len(outside) > _ON_GROUND_SHARE * len(labelled):
        return f"labelled defects lie outside the object that moves, such as in {outside[0]}"
    return None


def _best_trial(proposal: ProposedRecipe, good: Sequence[Sample], name: str) -> _Trial | None:
    """The pattern that finds the most parts. None if no pattern finds half of them, as on a surface with no ground."""
    best = None
    for source, locator in _candidates(proposal, good[:_CANDIDATES], name):
        poses: list[tuple[complex, float, int]] = []
        for tried, sample in enumerate(good, 1):
            if part := _located(proposal, locator, sample):
                poses.append(_pose(part))
            elif tried - len(poses) > min(len(poses) + 2, len(good) - (best.found + 1 if best else len(good) / 2)):
                break
        else:
            centres, angles, orientations = map(np.array, zip(*poses, strict=True))
            best = _Trial(locator, source, len(good), centres, _from_usual_angle(angles, int(np.median(orientations))))
            if best.found == best.tried:
                break
    return best


def _candidates(proposal: ProposedRecipe, good: Sequence[Sample], name: str) -> Iterator[tuple[Sample, PatternLocator]]:
    blank = PatternLocator(step="pattern", image=StepFile(f"{name}.png"))
    lens = proposal.shading.lens if proposal.shading else None
    for sample in good:
        frame = _frame(proposal, sample)
        if lens and lens.frame_size == image_size(frame):
            frame = lens.undistorted_image(frame)[0]
        try:
            yield sample, blank.with_image(_laid_level(frame, blank.with_image(frame).pattern.outline))
        except InputError:
            continue


def _laid_level(frame: Array, outline: Array) -> Array:
    """The part with its long side across and its heavier end on the left. At a slant, it would need a larger region."""
    moments = cv2.moments(outline)
    mean = (moments["mu20"] + moments["mu02"]) / 2
    spread = math.hypot(moments["mu20"] - mean, moments["mu11"])
    if mean + spread > _LONG**2 * (mean - spread):
        angle = math.atan2(moments["mu11"], moments["mu20"] - mean) / 2
    else:
        angle = math.radians((cv2.minAreaRect(outline)[2] + 45) % 90 - 45)
    cos, sin = math.cos(angle), math.sin(angle)
    turn = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
    across = transform_points(outline, turn)[:, 0]
    if (moments["m10"] * cos + moments["m01"] * sin) / moments["m00"] > (across.min() + across.max()) / 2:
        turn[:2] *= -1
    points = transform_points(outline, turn)
    room = 16 + _ROOM * np.ptp(points, axis=0).max()
    width, height = np.ceil(np.ptp(points, axis=0) + 2 * room).astype(int).tolist()
    matrix = to_opencv_matrix(shift_and_scale(*(room - points.min(axis=0))) @ turn)
    return cv2.warpAffine(frame, matrix, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)


def _frame(proposal: ProposedRecipe, sample: Sample) -> Array:
    return proposal.view.pixels_of(sample.read(proposal.view.layout))


def _located(proposal: ProposedRecipe, locator: PatternLocator, sample: Sample) -> RegionImage | None:
    with suppress(Fault):
        return cut_region(_frame(proposal, sample), (locator,), proposal.shading)[0]
    return None


def _pose(part: RegionImage) -> tuple[complex, float, int]:
    """The centre, the angle, and the number of orientations in which the part looks the same."""
    orientations = part.symmetry.orientations if part.symmetry else 1
    x, y, degrees = pose_in_frame(part.to_frame, part.size)
    return complex(x, y), math.radians(degrees), orientations


def _from_usual_angle(angles: Array, orientations: int) -> Array:
    """A part that looks the same at any angle has 0 orientations, and does not seem to turn."""
    turns = np.exp(1j * angles * orientations)
    return np.asarray(np.angle(turns * turns.sum().conjugate()) / max(1, orientations))


def _shows_defect(part: RegionImage, sample: Sample) -> bool:
    on_part = part.ground_mask(part.size) == 0
    marks = transform_marks(sample.marks, np.linalg.inv(part.to_frame), part.size)
    return any(on_part[mark.window][... if mark.mask is None else mark.mask].any() for mark in marks)
