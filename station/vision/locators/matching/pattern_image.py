"""Finding the part and its edges in a pattern image, without any setting."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from station.domain import Array, image_size
from station.vision.geometry.ground import difference_from_ground
from station.vision.geometry.lens import as_complex
from station.vision.geometry.shapes import mask_of_outlines
from station.vision.geometry.transforms import shift_and_scale
from station.vision.locators.matching.edge_points import EdgePoints, Placement
from station.vision.locators.matching.objects import edge_mask, grey_steps, object_area, object_hulls, touches_border
from station.vision.locators.matching.pyramid import Pyramid, one_channel, power_of_two_below

MIN_PART_PX = 24
_MIN_CONTRAST = 10
_STEPS_IN_RADIUS = 160
_BLUR = 1.2
_SOBEL_GAIN = 2.4
"""What the blur and the Sobel filter make of a step of one grey level."""
_SHORTEST_EDGE = 8
_NO_PART = (
    "it shows no part with ground all around it. Use a picture of the whole part that differs clearly from the ground"
)


@dataclass(frozen=True, eq=False)
class PartInImage:
    """The part in a pattern image. All points are complex numbers, in the image's pixels.

    The edges lie about `step` pixels apart. `keep` goes around the part with some room, and across its narrow gaps.
    """

    outline: Array
    keep: Array
    outer_edges: EdgePoints
    inner_edges: EdgePoints
    step: int


def clearest_channel(image: Array) -> int | None:
    """None for grey, or else the colour channel to use, if the part differs from the ground mainly in its colour."""
    if image.ndim == 2:
        return None
    factor = power_of_two_below(min(image_size(image)) / 128)
    steps = (grey_steps(Pyramid(one_channel(image, channel)).reduced(factor)) for channel in (None, 0, 1, 2))
    # The fourth power lets the part's edges count, and not the noise.
    grey, *colours = (float(np.mean(each.astype(np.float32) ** 4)) ** 0.25 for each in steps)
    return int(np.argmax(colours)) if max(colours) > 2 * grey else None


def find_part(image: Pyramid, area: Array | None) -> PartInImage:
    """The largest whole object, or the largest one in the area. It raises a ValueError if there is none."""
    hull = _largest_object(image, area)
    step = power_of_two_below(cv2.minEnclosingCircle(hull)[1] / _STEPS_IN_RADIUS)
    whole = image.reduced(step)
    left, top, width, height = cv2.boundingRect(hull / step)
    room = 12 + max(width, height) // 8
    corner = np.maximum(0, (left - room, top - room))
    grey = cv2.GaussianBlur(whole[corner[1] : top + height + room, corner[0] : left + width + room], (0, 0), _BLUR)
    to_grey = shift_and_scale(-corner[0], -corner[1], 1 / step, 1 / step)
    near = cv2.dilate(mask_of_outlines([hull], image_size(grey), to_grey), _disc(2))
    near[[0, -1]] = near[:, [0, -1]] = 0
    gradients = cv2.spatialGradient(grey)
    strength = np.hypot(*gradients) / _SOBEL_GAIN

    part = _part_mask(grey, gradients, strength, near)
    contour = _largest_contour(part)
    if touches_border(cv2.convexHull(contour) - 1, (grey.shape[1] - 2, grey.shape[0] - 2)):
        raise ValueError(_NO_PART)
    if cv2.minEnclosingCircle(contour)[1] * 2 * step < MIN_PART_PX:
        raise ValueError(f"the part in it is under {MIN_PART_PX} px long")
    inside = cv2.erode(part, _disc(3)) > 0
    contrast = float(np.median(cv2.dilate(strength, _disc(2))[contour[:, 1], contour[:, 0]]))
    ground_texture = float(np.median(strength[near == 0]))
    part_texture = float(np.quantile(strength[inside], 0.3)) if inside.any() else 0
    outer = _edges(gradients, max(0.2 * contrast, 3 * ground_texture)) & ~inside & (cv2.dilate(part, _disc(1)) > 0)
    inner = _edges(gradients, max(0.05 * contrast, _MIN_CONTRAST / 2, 5 * part_texture)) & inside

    def in_image(places: Array) -> Array:
        return np.asarray(as_complex((places + corner + 0.5) * step))

    def edge_points(mask: Array) -> EdgePoints:
        # In the order of the contours, every nth point gives an even spread along the edges.
        lines = cv2.findContours(mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
        places = np.concatenate([contour[:0], *(line.reshape(-1, 2) for line in lines if len(line) >= _SHORTEST_EDGE)])
        places = places[np.sort(np.unique(places, axis=0, return_index=True)[1])]
        across, down = (cv2.blur(each.astype(np.float32), (3, 3))[places[:, 1], places[:, 0]] for each in gradients)
        normals = np.exp(1j * np.arctan2(down, across)).astype(np.complex64)
        return _on_edges(EdgePoints(in_image(places), normals, strength[places[:, 1], places[:, 0]]), image, step)

    if len(outer_edges := edge_points(outer)) < len(contour) / 3:
        raise ValueError(_NO_PART)
    return PartInImage(in_image(contour), in_image(_with_room(part)), outer_edges, edge_points(inner), step)


def _largest_object(image: Pyramid, area: Array | None) -> Array:
    """Its convex hull. A coarse picture hides the texture, and a fine one shows a small part or a tight crop."""
    factor, found = 2 * power_of_two_below(math.sqrt(math.prod(image.size)) / 128), []
    for each in (factor >> n for n in range(4) if factor >> n):
        steps = grey_steps(cv2.GaussianBlur(image.reduced(each), (3, 3), 0.6))
        size = image_size(steps)
        allowed = np.ones_like(steps) if area is None else mask_of_outlines([area / each], size, np.eye(3))
        if (top := float((steps * allowed).max())) < _MIN_CONTRAST:
            continue
        border = cv2.erode(allowed, np.ones((3, 3), np.uint8), borderValue=(0,)) < allowed
        for share in (0.2, 0.45):
            hulls = object_hulls(edge_mask(steps, share * top, 0.5 * top) & allowed, 40)
            whole = [hull for hull in hulls if not border[tuple(hull.reshape(-1, 2).T[::-1])].any()]
            if whole:
                hull = max(whole, key=object_area)
                # A hole of a part that is cut off must not be taken for the part.
                centre = cv2.minEnclosingCircle(hull)[0]
                larger = (other for other in hulls if object_area(other) > object_area(hull))
                around = (other for other in larger if cv2.pointPolygonTest(other, centre, measureDist=False) > 0)
                if all(object_area(other) > 0.9 * np.count_nonzero(allowed) for other in around):
                    found.append((object_area(hull) * each**2, (hull.reshape(-1, 2) + 0.5).astype(np.float32) * each))
                    break
    if not found:
        raise ValueError(_NO_PART)
    largest = max(size for size, _ in found)
    return next(hull for size, hull in reversed(found) if size > 0.7 * largest)


def _part_mask(grey: Array, gradients: tuple[Array, Array], strength: Array, near: Array) -> Array:
    """All that sharp edges enclose, and all that differs clearly from the ground."""
    difference, is_ground = difference_from_ground(grey, near == 0), near == 0
    contrast = float(np.quantile(strength[~is_ground & (cv2.erode(near, _disc(8)) == 0)], 0.95))
    edges = _edges(gradients, max(0.2 * contrast, 4 * float(np.median(strength[is_ground]))))
    # A shadow has no sharp edge, and differs less from the ground than the part does.
    unlike = difference > max(
        0.7 * float(np.quantile(difference[~is_ground], 0.97)), 6 * float(np.median(difference[is_ground]))
    )
    closed = cv2.morphologyEx(np.pad((edges | unlike).view(np.uint8) & near, 3), cv2.MORPH_CLOSE, _disc(2))[3:-3, 3:-3]
    filled = cv2.fillPoly(np.zeros_like(near), [_largest_contour(closed)], (1,))
    # The opening removes the lines of the ground's texture that happen to touch the part.
    opened = cv2.morphologyEx(filled, cv2.MORPH_OPEN, _disc(1))
    return cv2.fillPoly(np.zeros_like(near), [_largest_contour(opened)], (1,))


def _with_room(part: Array) -> Array:
    """The contour of the part with its narrow gaps closed. A screw's thread lies elsewhere on every screw."""
    radius = cv2.minEnclosingCircle(_largest_contour(part))[1]
    gap, room = round(0.08 * radius) + 2, round(0.012 * radius) + 3
    border = gap + room + 1
    grown = cv2.dilate(np.pad(part, border), _disc(gap + room))
    return _largest_contour(cv2.erode(grown, _disc(gap))) - border


def _edges(gradients: tuple[Array, Array], faintest: float) -> Array:
    return cv2.Canny(*gradients, faintest * _SOBEL_GAIN, 1.6 * faintest * _SOBEL_GAIN, L2gradient=True) > 0


def _on_edges(edges: EdgePoints, image: Pyramid, step: int) -> EdgePoints:
    """The points, moved to where the last fit will see their edges, and with the contrast that it will see."""
    if not len(edges := edges.at_most(8000)):
        return edges
    as_it_lies, found = Placement(0, 0), np.ones(len(edges), bool)
    for each in (step, *[max(1, step // 2)] * 2):
        offsets, shares = edges.nearest_edges(image, as_it_lies, each, 2)
        edges, found = (
            EdgePoints(edges.points + edges.normals * offsets.astype(np.float32), edges.normals, edges.contrasts),
            found & (shares > 0),
        )
    contrasts = edges.contrasts_in(image, as_it_lies, step)[0]
    return EdgePoints(edges.points, edges.normals, contrasts)[found & (contrasts > 0.4 * edges.contrasts)]


def _largest_contour(mask: Array) -> Array:
    if not (contours := cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]):
        raise ValueError(_NO_PART)
    return max(contours, key=cv2.contourArea).reshape(-1, 2)


def _disc(radius: int) -> Array:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2)
