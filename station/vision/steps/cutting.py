"""Running a region's locator and steps on a frame."""

from collections.abc import Sequence

from station.domain import Array
from station.vision.calibration.shading import ShadingCorrection
from station.vision.geometry.region_image import RegionImage
from station.vision.steps.step import Step, StepEffect


def cut_region(
    frame: Array, steps: Sequence[Step], shading: ShadingCorrection | None = None, orientation: int = 0
) -> tuple[RegionImage, Array]:
    """Return the image for the tools, and the same region without shading correction and filters for the image checks.

    The shading is corrected after the region is cut out, because that is quicker than to correct the whole frame.
    """
    cut_end = max((n for n, step in enumerate(steps, 1) if step.effect.cuts_out), default=0)
    first_filter = next((n for n, step in enumerate(steps) if step.effect is StepEffect.FILTER), len(steps))
    cut_out = _apply(steps[:cut_end], frame_image(frame, shading, orientation))
    unfiltered = _apply(steps[cut_end:first_filter], cut_out)
    if shading and shading.changes_pixels:
        return _apply(steps[cut_end:], shading.corrected(cut_out)), unfiltered.grey
    return _apply(steps[max(cut_end, first_filter) :], unfiltered), unfiltered.grey


def frame_image(frame: Array, shading: ShadingCorrection | None = None, orientation: int = 0) -> RegionImage:
    """A whole frame, as the first step is given it."""
    return RegionImage(frame, orientation=orientation, lens=shading.lens if shading else None)


def _apply(steps: Sequence[Step], region_image: RegionImage) -> RegionImage:
    for step in steps:
        region_image = step.apply(region_image)
    return region_image
