"""The locator `pattern`."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Annotated, Literal, Self

import cv2
import numpy as np
from pydantic import Field

from station.domain import Array, Fault, InputError, Reason, image_size
from station.vision.geometry.ground import Ground
from station.vision.geometry.lens import Lens, as_complex, as_pairs
from station.vision.geometry.region_image import RegionImage, Symmetry
from station.vision.geometry.shapes import Shape
from station.vision.geometry.transforms import shift_and_scale, transform_points, warp_image
from station.vision.locators.locator import FoundObject, Locator
from station.vision.locators.matching.edge_model import Match
from station.vision.locators.matching.edge_points import Placement
from station.vision.locators.matching.pattern import Pattern
from station.vision.locators.matching.pyramid import Pyramid, one_channel
from station.vision.steps.step_file import StepFile

_MARGIN_SHARE, _LEAST_MARGIN_PX = 0.05, 8
_PATTERNS_KEPT = 64


class PatternLocator(Locator):
    """Finds the part at any angle by one picture of a good part, and turns it to lie as it does in that picture.

    It is a fault if the part is missing, cut off or mirrored, or if there is another large object in the frame.
    """

    step: Literal["pattern"]
    image: StepFile
    """A picture of one good part with ground all around it: a name in the folder `patterns`, or a path."""
    area: Shape | None = None
    """Where the part lies in that picture. Give it only if the picture also shows a larger object."""
    margin_px: Annotated[int, Field(ge=0, le=1000)] | None = None
    """How many pixels of the ground are kept on each side of the part. The default is 8 plus 5% of its length."""

    finds_loose_parts = True

    def with_image(self, image: Array) -> Self:
        """This locator with a picture that is not in a file yet. An `InputError` says why the picture does not suit."""
        file = StepFile.holding(self.image.name, cv2.imencode(".png", image)[1].tobytes())
        (locator := self.model_copy(update={"image": file})).prepare()
        return locator

    def prepare(self) -> None:
        self.prepare_for(None)

    def prepare_for(self, lens: Lens | None) -> None:
        self._taught(lens)

    @property
    def pattern(self) -> Pattern:
        return self._taught(None).pattern

    @property
    def output_size(self) -> tuple[int | None, int | None]:
        return self._box[2:] if self.image.is_loaded else (None, None)

    def apply(self, region_image: RegionImage) -> RegionImage:
        objects = self.find_all(region_image)
        if not objects:
            raise Fault(Reason.NO_PART, "There is no object of the part's size in the frame.")
        if len(objects) > 1 and any(found.part for found in objects):
            raise Fault(Reason.EXTRA_PART, f"There are {len(objects)} large objects in the frame.")
        return objects[0].whole_part()

    def find_all(self, region_image: RegionImage) -> list[FoundObject]:
        taught = self._taught(lens := region_image.lens)
        image = Pyramid(region_image.image, taught.pattern.channel, lens and lens.for_image(region_image.to_frame))
        return [
            FoundObject.of(
                transform_points(found.outline, region_image.to_frame),
                self._cut_out(region_image, image, taught, found.match) if found.match else None,
                found.fault,
                is_joined=found.is_joined,
            )
            for found in taught.pattern.find_all(image)
        ]

    def _taught(self, lens: Lens | None) -> "_Taught":
        return _teach(self.image, self.area, lens)

    @property
    def _box(self) -> tuple[int, int, int, int]:
        """The piece of the pattern image that the region shows, as x, y, width and height."""
        left, top, width, height = cv2.boundingRect(self.pattern.outline)
        usual = _LEAST_MARGIN_PX + round(_MARGIN_SHARE * max(width, height))
        margin = usual if self.margin_px is None else self.margin_px
        return left - margin, top - margin, width + 2 * margin, height + 2 * margin

    def _cut_out(self, region_image: RegionImage, image: Pyramid, taught: "_Taught", match: Match) -> RegionImage:
        pattern, (left, top, width, height) = taught.pattern, self._box
        turn = 2 * math.pi * region_image.orientation / match.orientations if match.orientations else 0
        from_model = _to_pixels(image, Placement(match.at.centre, match.at.angle + turn), pattern.model.radius)
        to_model = np.linalg.inv(taught.to_pattern_image) @ shift_and_scale(left, top)
        to_here = from_model @ to_model
        part = region_image.moved(warp_image(region_image.image, to_here, (width, height), cv2.INTER_LINEAR), to_here)

        kept = transform_points(as_pairs(pattern.kept_outline), np.linalg.inv(to_model))
        to_grey = partial(one_channel, channel=pattern.channel)
        ground = Ground(part.image, part.to_frame, kept, pattern.contrast * match.gain, to_grey)
        symmetry = Symmetry(
            match.orientations,
            region_image.to_frame @ from_model,
            centre_error=0,
            fixed_shapes=len(region_image.ignored),
        )
        margin = cv2.boundingRect(self.pattern.outline)[0] - left
        return replace(
            part, symmetry=None if match.orientations == 1 else symmetry, beyond=(-margin,) * 4, ground=ground
        )


@dataclass(frozen=True, eq=False)
class _Taught:
    """A pattern, and the matrix that takes the points of its model to the pattern image as it is in the file."""

    pattern: Pattern
    to_pattern_image: Array


@lru_cache(_PATTERNS_KEPT)
def _teach(file: StepFile, area: Shape | None, lens: Lens | None) -> _Taught:
    """Regions and recipe versions that have the same picture share the work."""
    image = _decoded(file)
    if area and not area.lies_within(size := image_size(image)):
        raise InputError("The area reaches outside the picture {} of {}x{} px.".format(file.name, *size))
    if lens and lens.frame_size != image_size(image):
        return _teach(file, area, None)  # Where a crop lay in the frame is not known, so it is taken as undistorted.
    outline = area.outline if area else None
    if lens and outline is not None:
        outline = as_pairs(lens.undistort(as_complex(outline)))
    straight, corner = lens.undistorted_image(image) if lens else (image, 0j)
    try:
        pattern = Pattern.of(straight, None if outline is None else outline - (corner.real, corner.imag))
    except ValueError as error:
        raise InputError(f"The picture {file.name} cannot be a pattern: {error}.") from error
    at = pattern.model.taught_at
    return _Taught(
        pattern, _to_pixels(Pyramid(image, lens=lens), replace(at, centre=at.centre + corner), pattern.model.radius)
    )


def _decoded(file: StepFile) -> Array:
    try:
        image = cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH)
    except cv2.error:
        image = None
    if image is None or image.dtype not in (np.uint8, np.uint16):
        raise InputError(f"{file.name} is not a picture with 8 or 16 bits. Use a PNG file.")
    return image


def _to_pixels(image: Pyramid, at: Placement, radius: float) -> Array:
    """The matrix from the model to the pixels. With lens distortion, it is exact at the part's centre."""
    reach = radius / 2
    centre, right, left, below, above = image.to_pixels(at.place(np.array([0, 1, -1, 1j, -1j]) * reach)).tolist()
    across, down = (right - left) / (2 * reach), (below - above) / (2 * reach)
    return np.array([[across.real, down.real, centre.real], [across.imag, down.imag, centre.imag], [0, 0, 1]])
