"""Finding the centre and the angle of a part from its outline, as far as the outline shows them."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from station.domain import Array, Fault, Reason
from station.vision.geometry.region_image import ANY_ANGLE

_LONG = 1.1
_SQUARE_FILL = 0.9
_SAME_AXIS, _OTHER_AXIS = math.radians(1.5), math.radians(5)
_AS_SMALL, _NEARLY_AS_SMALL = 1.05, 1.08
_OTHER_ANGLES = np.linspace(_OTHER_AXIS, math.pi / 2 - _OTHER_AXIS, 28)
_MIN_IMBALANCE, _CERTAIN_IMBALANCE = 0.0025, 0.01
"""As shares of the part's length. A broken corner must take over 2% of the part's area to reach the second."""


@dataclass(frozen=True)
class Pose:
    """The rectangle around a part. `angle` is in radians, clockwise, and `length` is measured along it.

    The outline looks alike in this many `orientations`, evenly spaced around a turn. 1 means that the angle is certain.
    `centre_error` is how far the rectangle's centre may lie from where it does in another of those orientations.
    """

    centre: tuple[float, float]
    length: float
    width: float
    angle: float
    orientations: int = 1
    centre_error: float = 0

    def turned(self, quarters: int) -> "Pose":
        length, width = (self.width, self.length) if quarters % 2 else (self.length, self.width)
        return replace(self, length=length, width=width, angle=self.angle + quarters * math.pi / 2)


def find_pose(outline: Array, mask: Array, feed_angle: float | None) -> Pose:
    """The pose that lays the long side across, with the heavier end on the left. `mask` also shows the holes."""
    hull, moments = cv2.convexHull(outline), cv2.moments(outline)
    pose = _enclosing_rectangle(hull, moments)
    if feed_angle is not None:
        return _at_feed_angle(pose, hull, math.radians(feed_angle))
    if pose.orientations == ANY_ANGLE:
        return pose
    # Sampling moves the rectangle's centre by up to half a sample.
    noise = 0.5 / max(pose.length, 1) + 0.25 / max(pose.width, 1)
    quarters, imbalance = _heavier_end(pose, _centroid(moments, pose))
    if imbalance > max(_MIN_IMBALANCE, noise):
        # A notch hardly changes the hull, and a burr hardly changes the area. So damage does not make both agree.
        hull_quarters, hull_imbalance = _heavier_end(pose, _centroid(cv2.moments(hull), pose))
        certain = hull_quarters == quarters and min(imbalance, hull_imbalance) > max(_CERTAIN_IMBALANCE, 2 * noise)
        return replace(pose.turned(quarters), orientations=1 if certain else pose.orientations)
    # A hole may be a defect, so it chooses an end but never makes that choice certain.
    x, y, width, height = cv2.boundingRect(hull)
    across, down = _centroid(cv2.moments(mask[y : y + height, x : x + width]), pose)
    quarters, imbalance = _heavier_end(pose, (x + across, y + down))
    return pose.turned(quarters) if imbalance > max(_MIN_IMBALANCE, noise) else pose


def _enclosing_rectangle(hull: Array, moments: dict[str, float]) -> Pose:
    """The rectangle around the part, turned by 90 degrees at most, with the number of possible orientations."""
    (x, y), (length, width), degrees = cv2.minAreaRect(hull)
    if length < width:
        length, width, degrees = width, length, degrees + 90
    pose = Pose((x, y), length, width, math.radians((degrees + 90) % 180 - 90), 2)
    mean = (moments["mu20"] + moments["mu02"]) / 2
    spread = math.hypot(moments["mu20"] - mean, moments["mu11"])
    if mean + spread > _LONG**2 * (mean - spread):
        axis = math.atan2(moments["mu11"], moments["mu20"] - mean) / 2
        if abs(math.sin(axis - pose.angle)) < _SAME_AXIS:
            return pose
        # The smallest rectangle around a tapered part may follow either flank. The axis of inertia does not change.
        along = _rectangle_at(hull, axis, 2)
        if along.length * along.width <= _AS_SMALL * length * width:
            return along
        if _smallest_rectangle_area(hull, pose.angle + _OTHER_ANGLES) > _NEARLY_AS_SMALL * length * width:
            return pose if length > _LONG * width else replace(pose, orientations=4)
    elif cv2.contourArea(hull) >= _SQUARE_FILL * length * width:
        return replace(pose, orientations=4)
    return replace(pose, orientations=ANY_ANGLE, centre_error=2 * math.dist((x, y), _centroid(moments, pose)))


def _at_feed_angle(pose: Pose, hull: Array, feed_angle: float) -> Pose:
    if pose.orientations == ANY_ANGLE:
        return _rectangle_at(hull, feed_angle, 1)
    quarters = round((feed_angle - pose.angle) / (math.pi / 2))
    if quarters % 2 and pose.orientations == 2:
        angle, fed = math.degrees(pose.angle), math.degrees(feed_angle)
        raise Fault(Reason.NO_PART, f"The part lies at {angle:.0f} degrees, over 45 from its feed_angle of {fed:g}.")
    return replace(pose.turned(quarters), orientations=1)


def _heavier_end(pose: Pose, centroid: tuple[float, float]) -> tuple[int, float]:
    """The number of quarter turns that bring the weight to the left or the top, and by how much it is the best."""
    x, y = centroid[0] - pose.centre[0], centroid[1] - pose.centre[1]
    cos, sin = math.cos(pose.angle), math.sin(pose.angle)
    along, across = (x * cos + y * sin) / max(pose.length, 1), (y * cos - x * sin) / max(pose.width, 1)
    weights = [-along - across / 2, -across + along / 2, along + across / 2, across - along / 2]
    best, second = sorted(range(0, 4, 4 // pose.orientations), key=lambda quarters: -weights[quarters])[:2]
    return best, (weights[best] - weights[second]) / 2


def _centroid(moments: dict[str, float], pose: Pose) -> tuple[float, float]:
    return (moments["m10"] / moments["m00"], moments["m01"] / moments["m00"]) if moments["m00"] else pose.centre


def _rectangle_at(hull: Array, angle: float, orientations: int) -> Pose:
    axes = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    points = hull.reshape(-1, 2) @ axes
    start, end = points.min(0), points.max(0)
    (x, y), (length, width) = (axes @ (start + end) / 2).tolist(), (end - start).tolist()
    return Pose((x, y), length, width, angle, orientations)


def _smallest_rectangle_area(hull: Array, angles: Array) -> float:
    turned = (hull.reshape(-1, 2) @ np.array([1, 1j]))[:, None] * np.exp(-1j * angles)
    return float((np.ptp(turned.real, axis=0) * np.ptp(turned.imag, axis=0)).min())
