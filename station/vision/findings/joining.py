"""Joining the pieces of one defect, so that it is measured whole. They may lie close together, or in two tiles."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import cv2
import numpy as np

from station.domain import Array
from station.vision.findings.finding import WHOLE_BOX, Finding

_ANY_GAP_PX, _ANY_GAP_CELLS = 12, 2
_MAX_GAP_LENGTHS = 4
"""No gap is longer than this many times the shorter piece, so a long defect does not collect far specks."""
_LINE_ASPECT = 3
_OUTLINE_POINTS = 24
_DIRECTIONS = np.exp(1j * np.linspace(0, 2 * np.pi, 8, endpoint=False))
_CELL_CORNERS = np.array([0, 1, 1j, 1 + 1j])
_EDGE_SHARE = 0.25
"""A box that ends within this share of the overlap from its tile's edge may go on beyond it."""
_SAME_IOU = 0.5


def nearby_groups(pieces: Sequence[Finding]) -> list[list[int]]:
    """The numbers of the pieces that belong together, for each group of two or more."""
    if len(pieces) < 2:
        return []
    outlines = np.array([_outline(piece) for piece in pieces], np.complex64)
    lengths = np.abs(outlines[:, :, None] - outlines[:, None, -len(_DIRECTIONS) :]).max((1, 2))
    areas = np.array([cv2.countNonZero(piece.mask) * math.prod(_mask_cell(piece)) for piece in pieces])
    # A scratch points at its continuation, so it reaches twice as far as a round spot does.
    reach = np.where(lengths**2 >= _LINE_ASPECT * areas, 1, 0.5)
    any_gap = max(_ANY_GAP_PX, _ANY_GAP_CELLS * max(_cell(pieces)))
    longest_gap = np.maximum(any_gap, _MAX_GAP_LENGTHS * np.minimum.outer(lengths, lengths))
    candidates = _candidates(pieces, longest_gap)

    group_of = np.arange(len(pieces))
    for n in np.flatnonzero(candidates.any(1)).tolist():
        others = np.flatnonzero(candidates[n] & (group_of != group_of[n]))
        if not len(others):
            continue
        steps = (outlines[others, :, None] - outlines[n]).reshape(len(others), -1)
        shortest = steps[np.arange(len(others)), np.abs(steps).argmin(1)]
        # Each piece counts by its extent in the gap's direction, so two scratches side by side stay two.
        along = np.exp(-1j * np.angle(shortest))[:, None]
        gap = reach[n] * np.ptp((outlines[n] * along).real, axis=1)
        gap += reach[others] * np.ptp((outlines[others] * along).real, axis=1)
        near = others[np.abs(shortest) <= gap.clip(any_gap, longest_gap[n, others])]
        group_of[np.isin(group_of, group_of[near])] = group_of[n]
    groups = defaultdict(list)
    for n, group in enumerate(group_of.tolist()):
        groups[group].append(n)
    return [group for group in groups.values() if len(group) > 1]


def cells_to_join(pieces: Sequence[Finding]) -> float:
    """The size of the mask that `join_findings` makes."""
    return float((np.ptp(corners_of(pieces).reshape(-1, 2), axis=0) / _cell(pieces)).prod())


def join_findings(pieces: Sequence[Finding]) -> Finding:
    """One finding that covers what the pieces cover, with the first one's class and the highest score."""
    corners, cell = corners_of(pieces), np.array(_cell(pieces))
    start = corners[:, 0].min(0)
    cells = np.round((corners - start) / cell).astype(int)
    mask = np.zeros(cells[:, 1].max(0)[::-1], np.uint8)
    for piece, ((left, top), (right, bottom)) in zip(pieces, cells, strict=True):
        mask[top:bottom, left:right] |= piece.mask
    (x, y), (width, height) = start.tolist(), (cell * mask.shape[::-1]).tolist()
    return Finding(pieces[0].kind, max(piece.score for piece in pieces), (x, y, width, height), mask)


def _candidates(pieces: Sequence[Finding], longest_gap: Array) -> Array:
    """For each pair, taken once, whether their boxes are close enough for a look at their outlines."""
    start, end = corners_of(pieces).transpose(1, 0, 2)
    apart = np.linalg.norm(np.maximum(start[:, None] - end, start - end[:, None]).clip(0), axis=2)
    # A pit within a stain is no piece of that stain.
    within = ((start[:, None] >= start) & (end[:, None] <= end)).all(2)
    kinds = np.array([piece.kind for piece in pieces])
    return np.asarray(np.triu((apart <= longest_gap) & ~((within | within.T) & (kinds[:, None] != kinds)), 1))


def _outline(piece: Finding) -> Array:
    """Evenly spaced points around a piece and then its outermost ones, as complex numbers in the region's pixels."""
    x, y, width, height = piece.box
    mask = np.ones((math.ceil(height), math.ceil(width)), np.uint8) if piece.mask is WHOLE_BOX else piece.mask
    border = np.concatenate(cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0])[:, 0] @ [1, 1j]
    spaced = border[np.arange(_OUTLINE_POINTS) * len(border) // _OUTLINE_POINTS] + (0.5 + 0.5j)
    corners = (border[:, None] + _CELL_CORNERS).ravel()
    cells = np.concatenate([spaced, corners[(corners[:, None] * _DIRECTIONS).real.argmax(0)]])
    return np.asarray(x + cells.real * width / mask.shape[1] + 1j * (y + cells.imag * height / mask.shape[0]))


def _cell(pieces: Sequence[Finding]) -> tuple[float, float]:
    """The masks of one model share a grid. Plain boxes lie on the region's pixels."""
    return next((_mask_cell(piece) for piece in pieces if piece.mask is not WHOLE_BOX), (1, 1))


def _mask_cell(piece: Finding) -> tuple[float, float]:
    return piece.box[2] / piece.mask.shape[1], piece.box[3] / piece.mask.shape[0]


def corners_of(findings: Sequence[Finding]) -> Array:
    """Of shape (findings, 2, 2): the top left and the bottom right point."""
    return np.array([finding.box for finding in findings], np.float64).reshape(-1, 2, 2).cumsum(1)


def box_ious(some: Array, others: Array) -> Array:
    """Intersection over union of each pair of boxes, given as corners."""
    (left, top, right, bottom), (x0, y0, x1, y1) = some.reshape(-1, 4).T[..., None], others.reshape(-1, 4).T
    across = np.maximum(np.minimum(right, x1) - np.maximum(left, x0), 0)
    common = across * np.maximum(np.minimum(bottom, y1) - np.maximum(top, y0), 0)
    return np.asarray(common / np.maximum((right - left) * (bottom - top) + (x1 - x0) * (y1 - y0) - common, 1e-9))


def join_across_tiles(pieces: Sequence[Sequence[Finding]], windows: Array) -> list[Finding]:
    """Join what several tiles report of one defect. `pieces` and `windows` hold each tile's findings and corners."""
    leader = {(tile, n): (tile, n) for tile, found in enumerate(pieces) for n in range(len(found))}

    def root(piece: tuple[int, int]) -> tuple[int, int]:
        while leader[piece] != piece:
            leader[piece] = leader[leader[piece]]
            piece = leader[piece]
        return piece

    busy = np.flatnonzero([len(found) for found in pieces])
    for a in busy.tolist():
        for b in busy[(box_ious(windows[[a]], windows[busy])[0] > 0) & (busy != a)].tolist():
            for own, other in _links(pieces[a], windows[a], pieces[b], windows[b]):
                leader[root((a, own))] = root((b, other))
    groups = defaultdict(list)
    for tile, n in leader:
        groups[root((tile, n))].append(pieces[tile][n])
    return [_joined(group) for group in groups.values()]


def _links(
    own: Sequence[Finding], window: Array, others: Sequence[Finding], beside: Array
) -> Iterator[tuple[int, int]]:
    """Each piece and its best match in the area that both tiles saw. Only the best, so that neighbours stay apart."""
    start, end = np.maximum(window[0], beside[0]), np.minimum(window[1], beside[1])
    boxes, margin = corners_of(own), _EDGE_SHARE * (end - start)
    cut = (beside[0] < window[0]) & (boxes[:, 0] <= start + margin)
    cut |= (beside[1] > window[1]) & (boxes[:, 1] >= end - margin)
    match = box_ious(boxes.clip(start, end), corners_of(others).clip(start, end))
    match *= np.array([piece.kind for piece in own])[:, None] == np.array([piece.kind for piece in others])
    for n in np.flatnonzero(match.max(1) > np.where(cut.any(1), 0, _SAME_IOU)).tolist():
        yield n, int(match[n].argmax())


def _joined(group: list[Finding]) -> Finding:
    if len(group) == 1:
        return group[0]
    joined = join_findings(group)
    return replace(joined, mask=WHOLE_BOX) if all(piece.mask is WHOLE_BOX for piece in group) else joined
