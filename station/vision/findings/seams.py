"""Joining the pieces that neighbouring tiles report of one defect."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from station.domain.arrays import Array
from station.vision.findings.finding import WHOLE_BOX, Finding

_EDGE_SHARE = 0.25
"""A box that ends within this share of the overlap from its tile's edge may go on beyond it."""
_SAME_IOU = 0.5


def corners_of(findings: Sequence[Finding]) -> Array:
    """Of shape (findings, 2, 2): the top left and the bottom right point."""
    return np.array([finding.box for finding in findings], np.float64).reshape(-1, 2, 2).cumsum(1)


def box_ious(some: Array, others: Array) -> Array:
    """Intersection over union of each pair of boxes, given as corners."""
    (left, top, right, bottom), (x0, y0, x1, y1) = some.reshape(-1, 4).T[..., None], others.reshape(-1, 4).T
    across = np.maximum(np.minimum(right, x1) - np.maximum(left, x0), 0)
    common = across * np.maximum(np.minimum(bottom, y1) - np.maximum(top, y0), 0)
    return np.asarray(common / np.maximum((right - left) * (bottom - top) + (x1 - x0) * (y1 - y0) - common, 1e-9))


def join_pieces(pieces: Sequence[Sequence[Finding]], windows: Array) -> list[Finding]:
    """`pieces` and `windows` hold each tile's findings, in whole pixels of the region, and its corners."""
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
    corners = corners_of(group).astype(int)
    start, end = corners[:, 0].min(0), corners[:, 1].max(0)
    (x, y), (width, height), mask = start.tolist(), (end - start).tolist(), WHOLE_BOX
    if any(piece.mask is not WHOLE_BOX for piece in group):
        mask = np.zeros((height, width), np.uint8)
        for piece, ((left, top), (right, bottom)) in zip(group, corners - start, strict=True):
            mask[top:bottom, left:right] |= piece.mask
    return Finding(group[0].kind, max(piece.score for piece in group), (x, y, width, height), mask)
