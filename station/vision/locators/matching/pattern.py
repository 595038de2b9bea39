"""A pattern that is taught from one picture, and the search for all objects in an image with it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import cv2
import numpy as np

from station.domain import Array, Fault, Reason
from station.vision.geometry.lens import as_complex, as_pairs
from station.vision.locators.matching.edge_model import MAX_STRETCH, MIN_SHARE, EdgeModel, Match, thickness
from station.vision.locators.matching.edge_points import EdgePoints
from station.vision.locators.matching.objects import edge_mask, grey_steps, object_area, object_hulls, touches_border
from station.vision.locators.matching.orientations import clearest
from station.vision.locators.matching.pattern_image import PartInImage, clearest_channel, find_part
from station.vision.locators.matching.pyramid import Pyramid, one_channel, power_of_two_below

MAX_OBJECTS = 256
_EXTRA_OBJECT_SHARE = 0.15
_LARGEST_SEARCHED = 12
"""An object with this many times the area of the square around the part is not searched for parts."""


@dataclass(frozen=True)
class MatchedObject:
    """An object in the image, with its outline in the image's pixels. It has a match if it is a whole part."""

    outline: Array
    match: Match | None = None
    fault: Fault | None = None
    is_joined: bool = False
    """Whether the part's edges run on into something that is no part, or that lies around it."""


@dataclass(frozen=True, eq=False)
class _Side:
    """The model of the part or of its mirror image. The other of the two lacks the share `lead` of the `features`."""

    model: EdgeModel
    features: EdgePoints
    lead: float

    @classmethod
    def of(cls, model: EdgeModel, other_side: Pyramid, centre: complex) -> "_Side | None":
        """None if the two sides look the same, or so different that the outline alone tells them apart."""
        if model.thread_edges:
            return None  # A screw that has rolled by half a turn shows its own mirror image.
        match = model.best_match(other_side, model.rough_search.near(other_side, centre))
        if not match or match.share < 0.8 * MIN_SHARE:
            return None
        at = model.exact_match(other_side, match).at
        features = clearest(model.all_edges[model.all_edges.presence(other_side, at, model.step, 1)[0] < 0.2])
        if not len(features):
            return None
        # The mirror image may also fit in another orientation, in which it lacks other features.
        features = sum((test.features.at_most(50) for test in model.tests), features.at_most(200))
        return cls(model, features, 1 - float(features.presence(other_side, at, model.step, 1).mean()))

    def score(self, image: Pyramid, match: Match) -> float:
        return float(self.features.presence(image, match.at, self.model.step, match.gain).mean())


@dataclass(frozen=True, eq=False)
class Pattern:
    """What the locator knows of a part. `outline` is in the pixels of the pattern image.

    `kept_outline` is in the model's coordinates, and all outside it is ground.

    Objects are looked for in an image that is `cell_px` times smaller. There, the part's outline had the usual
    `contrast`, its strongest edge had `top_contrast`, and it covered `area` cells.
    """

    outline: Array
    kept_outline: Array
    channel: int | None
    model: EdgeModel
    sides: tuple[_Side, _Side] | None
    cell_px: int
    contrast: float
    top_contrast: float
    area: float

    @classmethod
    def of(cls, image: Array, area: Array | None = None) -> "Pattern":
        """Teach the largest whole object in the image, or in the area. A ValueError says why that is not possible."""
        grey = one_channel(image, channel := clearest_channel(image))
        pyramid, flipped = Pyramid(grey), Pyramid(cv2.flip(grey, 1))
        part = find_part(pyramid, area)
        model, mirrored = EdgeModel.of(part, pyramid), EdgeModel.of(_flipped(part, pyramid.size[0]), flipped)
        front = _Side.of(model, flipped, mirrored.taught_at.centre)
        back = _Side.of(mirrored, pyramid, model.taught_at.centre)

        outline = as_pairs(part.outline)
        cell_px = power_of_two_below(min(model.radius / 8, thickness(part.outline), max(8, model.radius / 40)))
        steps = grey_steps(pyramid.reduced(cell_px))
        columns, rows = np.minimum(outline // cell_px, np.subtract(steps.shape[::-1], 1)).astype(np.intp).T
        contrasts = float(np.median(steps[rows, columns])), float(steps[rows, columns].max())
        cells = cv2.contourArea(cv2.convexHull(outline)) / cell_px**2
        sides = (front, back) if front and back else None
        return cls(outline, model.taught_at.unplace(part.keep), channel, model, sides, cell_px, *contrasts, cells)

    @property
    def orientations(self) -> int:
        """In how many orientations the part looks the same. It is `ANY_ANGLE` for a plain disc or ring."""
        return self.model.orientations

    def find_all(self, image: Pyramid) -> list[MatchedObject]:
        """The parts first, and then every other object that is too large for a speck of dirt."""
        steps = grey_steps(image.reduced(self.cell_px))
        top = max(float(steps.max()), 0.4 * self.top_contrast)
        edges = edge_mask(steps, 0.25 * self.contrast * min(1, top / self.top_contrast), 0.5 * top)
        hulls = object_hulls(edges, _EXTRA_OBJECT_SHARE * self.area)
        if len(hulls) > MAX_OBJECTS:
            raise Fault(Reason.EXTRA_PART, f"There are {len(hulls)} large objects in the frame.")
        found: list[MatchedObject] = []
        # Objects of the part's size come first. The holes in a part and the pocket around it are then explained.
        for hull in sorted(hulls, key=lambda hull: abs(math.log(object_area(hull) / self.area))):
            if not any(_lies_within((hull.reshape(-1, 2) + 0.5) * self.cell_px, part.outline) for part in found):
                found += self._parts_in(image, hull, found)
        band = 5 + round(0.08 * self.model.radius / self.cell_px)
        for part in found:
            corners = (part.outline / self.cell_px).astype(np.int32)
            cv2.fillPoly(edges, [corners], (0,))
            cv2.polylines(edges, [corners], True, (0,), band)
        others = object_hulls(edges, _EXTRA_OBJECT_SHARE * self.area) if found else hulls
        found = [replace(part, is_joined=self._is_joined(part, hulls, others, found, band / 2 + 1)) for part in found]
        return [*found, *self._other_objects(image, others, found)]

    def _is_joined(
        self, part: MatchedObject, hulls: list[Array], others: list[Array], parts: list[MatchedObject], reach: float
    ) -> bool:
        """Whether one of the `others` begins where the part's edges end, which is `reach` cells from its outline.

        It also counts if a group of edges around the part has a corner that belongs to no part.
        """
        centre = (part.outline.mean(0) / self.cell_px).tolist()
        around = (hull for hull in hulls if cv2.pointPolygonTest(hull, centre, measureDist=False) >= 0)
        outlines = [cv2.convexHull(each.outline / self.cell_px) for each in (part, *parts)]
        corners = (corner for hull in others for corner in (hull.reshape(-1, 2) + 0.5).tolist())
        if any(cv2.pointPolygonTest(outlines[0], corner, measureDist=True) > -reach - 1 for corner in corners):
            return True
        return any(
            all(cv2.pointPolygonTest(outline, corner, measureDist=True) < -reach for outline in outlines)
            for hull in around
            for corner in (hull.reshape(-1, 2) + 0.5).tolist()
        )

    def _parts_in(self, image: Pyramid, hull: Array, known: Sequence[MatchedObject]) -> list[MatchedObject]:
        """One group of edges is usually one part. But it may be several, or a part with something beside it."""
        if (share := object_area(hull) / self.area) < 0.4:
            return []
        corners, search = self._in_image(image, hull), self.model.rough_search
        parts: list[MatchedObject] = []
        at_border = touches_border(hull, self._cells(image))
        whole = self._match_of(image, corners) if share < 1.5 else None
        if part := self._part_at(image, whole, corners, known, at_border=at_border):
            return [part]
        if object_area(hull) < _LARGEST_SEARCHED * (2 * self.model.radius / self.cell_px) ** 2:
            for guesses in islice(search.within(image, corners), 2 + 2 * math.ceil(share)):
                match = self.model.best_match(image, guesses)
                parts += filter(None, [self._part_at(image, match, corners, [*known, *parts], at_border=at_border)])
        return parts

    def _match_of(self, image: Pyramid, hull: Array) -> Match | None:
        guesses = self.model.rough_search.near(image, complex(*cv2.minEnclosingCircle(as_pairs(hull))[0]))
        return self.model.best_match(image, guesses, hull)

    def _part_at(
        self, image: Pyramid, match: Match | None, hull: Array, known: Sequence[MatchedObject], *, at_border: bool
    ) -> MatchedObject | None:
        if not match or not self.model.is_same_part(match) or self._is_too_long(match, hull):
            return None
        match = self.model.exact_match(image, match)
        outline = as_pairs(image.to_pixels(match.at.place(self.model.outline)))
        if any(_share_inside(outline, other.outline) > 0.3 for other in known):
            return None
        # Where the end of a long part is not seen near the frame's edge, it may lie beyond that edge.
        unseen = as_pairs(image.to_pixels(match.at.place(np.append(match.unseen * (1 + MAX_STRETCH), 0))))
        if touches_border(outline, image.size) or (at_border and touches_border(unseen, image.size)):
            return MatchedObject(outline, fault=Fault(Reason.PART_CUT_OFF, "The part touches the edge of the frame."))
        if self._is_mirrored(image, match):
            detail = "The part is the mirror image of the pattern. It may lie on its other side."
            return MatchedObject(outline, fault=Fault(Reason.NO_PART, detail))
        return MatchedObject(outline, match)

    def _is_too_long(self, match: Match, hull: Array) -> bool:
        """The sides of a longer bar fit the pattern, but its end would lie outside the region and not be inspected."""
        return self.model.overhang(match, hull) > MAX_STRETCH * self.model.radius + 1.5 * self.cell_px

    def _is_mirrored(self, image: Pyramid, match: Match) -> bool:
        if not self.sides:
            return False
        front, back = self.sides
        if (own := front.score(image, match)) > 1 - front.lead / 4:
            return False
        other = back.model.best_match(image, back.model.rough_search.near(image, match.at.centre))
        if not other:
            return False
        return back.score(image, back.model.exact_match(image, other)) > max(0.7, own + front.lead / 2)

    def _other_objects(self, image: Pyramid, hulls: list[Array], parts: list[MatchedObject]) -> Iterator[MatchedObject]:
        outlines = [(hull.reshape(-1, 2) + 0.5).astype(np.float32) * self.cell_px for hull in hulls]
        # What lies around a part is its pocket or its tray. What lies within any other object is a hole in that.
        objects = [
            (hull, outline)
            for hull, outline in zip(hulls, outlines, strict=True)
            if not any(_lies_within(part.outline, outline) for part in parts)
        ]
        for hull, outline in objects:
            if any(other is not outline and _lies_within(outline, other) for _, other in objects):
                continue
            if touches_border(hull, self._cells(image)):
                yield MatchedObject(
                    outline, fault=Fault(Reason.PART_CUT_OFF, "An object touches the edge of the frame.")
                )
            else:
                yield MatchedObject(outline, fault=Fault(Reason.NO_PART, self._difference(image, hull)))

    def _difference(self, image: Pyramid, hull: Array) -> str:
        match = self._match_of(image, self._in_image(image, hull))
        if match and match.share >= MIN_SHARE:
            if self._is_too_long(match, self._in_image(image, hull)):
                return "The object's size differs from the pattern's. It goes on past one end."
            return f"The object's size differs from the pattern's by {max(map(abs, match.at.stretch)):.0%}."
        found = f"It has {match.share:.0%} of the pattern's outline, but needs {MIN_SHARE:.0%}." if match else ""
        return f"The object does not look like the pattern. {found}".strip()

    def _cells(self, image: Pyramid) -> tuple[int, int]:
        return image.size[0] // self.cell_px, image.size[1] // self.cell_px

    def _in_image(self, image: Pyramid, hull: Array) -> Array:
        return image.from_pixels(as_complex((hull.reshape(-1, 2) + 0.5) * self.cell_px))


def _flipped(part: PartInImage, width: int) -> PartInImage:
    outer, inner = (
        EdgePoints(width - each.points.conj(), -each.normals.conj(), each.contrasts)
        for each in (part.outer_edges, part.inner_edges)
    )
    return replace(part, outline=width - part.outline.conj(), outer_edges=outer, inner_edges=inner)


def _share_inside(points: Array, outline: Array) -> float:
    """The share of the shape with these corners that lies inside the outline."""
    left, top, width, height = cv2.boundingRect(points)
    scale = 64 / max(width, height)
    masks = [
        cv2.fillPoly(np.zeros((65, 65), np.uint8), [((each - (left, top)) * scale).astype(np.int32)], (1,))
        for each in (points, outline)
    ]
    return np.count_nonzero(cv2.bitwise_and(*masks)) / np.count_nonzero(masks[0])


def _lies_within(points: Array, outline: Array) -> bool:
    some = points[:: len(points) // 16 + 1].tolist()
    return all(cv2.pointPolygonTest(outline, point, measureDist=False) >= 0 for point in some)
