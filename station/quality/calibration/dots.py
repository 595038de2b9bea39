"""Finds the printed dots in a frame, and each dot's place in the grid."""

from collections import deque
from dataclasses import dataclass

import cv2
import numpy as np

from station.domain import Array, OperationError
from station.quality.calibration.plain_target import require_lit, require_unsaturated

_LEAST_PAPER = 50
_INK, _FULL_INK = 0.7, 0.4
"""Shares of the paper's brightness, between which a pixel counts for more and more of a dot."""
_LEAST_AREA_PX = 12
_FEWEST_ACROSS, _MOST_BLOBS = 6, 10_000
_REACH, _ODD_SIZE, _STRAY_SIZE = 0.25, 0.2, 0.1
_MOST_GAP = 2.0
_NEIGHBOURS = ((1, 0), (-1, 0), (0, 1), (0, -1))

Place = tuple[int, int]


@dataclass(frozen=True)
class DotGrid:
    """Each dot's centre in the frame, and its column and row on the sheet."""

    points: Array
    places: Array


def find_grid(frame: Array, *, scan: bool) -> DotGrid:
    """A line scan may see the belt before and after the sheet."""
    require_unsaturated(frame, most=0.02)
    points, areas = _blobs(frame)
    found, steps = _grow(points, areas)
    places, chosen = np.array(list(found)), np.array(list(found.values()))
    if min(np.ptp(places, axis=0)) + 1 < _FEWEST_ACROSS or len(found) < _FEWEST_ACROSS**2:
        raise _no_grid(f"Only {len(found)} of the {len(points)} dark marks form a grid.")
    grid = DotGrid(points[chosen], places)
    rows = _rows_within(grid) if scan else (0.0, float(len(frame)))
    _require_whole(grid)
    _require_no_strays(np.delete(points, chosen, 0), np.delete(areas, chosen) / np.median(areas[chosen]), rows)
    _require_filled(grid, steps, frame.shape[1], rows)
    return grid


def _blobs(frame: Array) -> tuple[Array, Array]:
    """Centres and areas of the dark marks that the frame's edge does not cut."""
    height, width = frame.shape
    shrink = max(1, width // 320)
    small = cv2.resize(frame, (width // shrink, max(1, height // shrink)), interpolation=cv2.INTER_AREA)
    closed = cv2.morphologyEx(small, cv2.MORPH_CLOSE, np.ones((1, small.shape[1] // 10 | 1), np.uint8))
    require_lit(float(closed.max()), _LEAST_PAPER)
    paper = cv2.resize(cv2.blur(closed.astype(np.float32), (5, 5)), (width, height))
    ink = np.clip((_INK - frame / paper.clip(1)) / (_INK - _FULL_INK), 0, 1) * (paper > 0.3 * closed.max())
    _, labels, stats, _ = cv2.connectedComponentsWithStats((ink > 0).view(np.uint8))
    left, top, across, down, pixels = stats.T
    whole = (left > 0) & (top > 0) & (left + across < width) & (top + down < height) & (pixels >= _LEAST_AREA_PX)
    whole[0] = False
    if not _FEWEST_ACROSS**2 <= whole.sum() <= _MOST_BLOBS:
        raise _no_grid(f"The image has {whole.sum()} dark marks, so it does not show the dot sheet.")
    y, x = np.nonzero(labels)
    area, *moments = (np.bincount(labels[y, x], ink[y, x] * weight)[whole] for weight in (1, x + 0.5, y + 0.5))
    return np.column_stack(moments) / area[:, None], area


def _grow(points: Array, areas: Array) -> tuple[dict[Place, int], Array]:
    """Walk from a dot in the middle to its neighbours, with steps that follow the lens's distortion."""
    usual = np.flatnonzero(np.abs(areas / np.percentile(areas, 60, method="nearest") - 1) < _ODD_SIZE)
    seed = int(usual[np.hypot(*(points[usual] - np.median(points[usual], axis=0)).T).argmin()])
    first_steps = _steps_from(points[usual] - points[seed])
    found, taken, pending = {(0, 0): seed}, {seed}, deque([((0, 0), first_steps)])
    while pending:
        (column, row), steps = pending.popleft()
        here = found[column, row]
        for right, down in _NEIGHBOURS:
            if (place := (column + right, row + down)) in found:
                continue
            misses = np.hypot(*((points - points[here]) @ np.linalg.inv(steps) - (right, down)).T)
            near = int(misses.argmin())
            if misses[near] < _REACH and near not in taken and abs(areas[near] / areas[here] - 1) < _ODD_SIZE:
                found[place], onward = near, steps.copy()
                onward[abs(down)] = (points[near] - points[here]) * (right + down)
                taken.add(near)
                pending.append((place, onward))
    return found, first_steps


def _steps_from(offsets: Array) -> Array:
    """The steps to the next dot on the right and the next below. The sheet may be turned by up to 20 degrees."""
    steps = []
    for axis in (0, 1):
        ahead = offsets[np.abs(offsets[:, 1 - axis]) < 0.45 * offsets[:, axis]]
        if not len(ahead):
            raise _no_grid("The dark marks do not lie in rows.")
        steps.append(ahead[np.hypot(*ahead.T).argmin()])
    return np.array(steps)


def _rows_within(grid: DotGrid) -> tuple[float, float]:
    """The band in which a scan has dots in every column."""
    columns = [grid.points[grid.places[:, 0] == column, 1] for column in np.unique(grid.places[:, 0])]
    return float(np.median([ys.min() for ys in columns])), float(np.median([ys.max() for ys in columns]))


def _require_whole(grid: DotGrid) -> None:
    """A hole has dots on all four sides. The frame's edge may cut a bent row anywhere, but not like that."""
    places = grid.places - grid.places.min(0)
    present = np.zeros(places.max(0) + 1, bool)
    present[tuple(places.T)] = True
    holes = ~present
    for axis in (0, 1):
        before = present.cumsum(axis)
        holes &= (before > 0) & (before < present.sum(axis, keepdims=True))
    if holes.any():
        nearest = np.abs(places - np.argwhere(holes)[0]).sum(1).argmin()
        raise _dirty("A dot is missing or misshapen beside", grid.points[nearest])


def _require_no_strays(points: Array, sizes: Array, rows: tuple[float, float]) -> None:
    strays = (sizes > _STRAY_SIZE) & (points[:, 1] >= rows[0]) & (points[:, 1] <= rows[1])
    if strays.any():
        raise _dirty("A mark that is not one of the dots lies at", points[np.argmax(sizes * strays)])


def _require_filled(grid: DotGrid, steps: Array, width: int, rows: tuple[float, float]) -> None:
    """The distortion cannot be measured where there are no dots."""
    probes = np.stack(np.meshgrid(np.linspace(0, width, 13), np.linspace(*rows, 13)), -1).reshape(-1, 2)
    gaps = np.abs((probes[:, None] - grid.points) @ np.linalg.inv(steps)).max(2).min(1)
    if gaps.max() > _MOST_GAP:
        x, y = probes[gaps.argmax()]
        raise OperationError("target_wrong", f"There are no dots near x {x:.0f}, y {y:.0f}. They must fill the image.")


def _no_grid(detail: str) -> OperationError:
    advice = f"Lay the dot sheet square to the image and in focus, with at least {_FEWEST_ACROSS} dots each way."
    return OperationError("target_no_dots", f"{detail} {advice}")


def _dirty(what: str, point: Array) -> OperationError:
    return OperationError("target_dirty", f"{what} x {point[0]:.0f}, y {point[1]:.0f}. Clean or reprint the sheet.")
