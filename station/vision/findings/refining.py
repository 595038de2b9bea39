"""Refining a detector's boxes from the image, so that rules on size get a better measure.

The diagonal of a box is up to 1.4 times as long as a round defect. A box often holds only some of a long, thin defect.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import cv2
import numpy as np

from station.domain import Array, image_size
from station.vision.findings.finding import WHOLE_BOX, Finding
from station.vision.geometry.transforms import box_within

_MIN_SIDE_PX = 8
_MIN_SURROUND_PX, _SURROUND_SHARE = 4, 0.25
_MARKED, _CLEARLY_MARKED = 3, 5
"""In medians of the surrounding surface's own deviations from its usual grey."""
_MIN_FILL = 0.6
_REACH = 2
"""A mark is first followed this many box lengths to each side, and over the whole image only if it goes further."""
_MIN_CONTRAST = 5
"""In medians of the surface's own deviations from its usual grey. A fainter mark cannot be told from the texture."""
_SURFACE_PX = 15
"""The surface's grey is the median over a square of this side, so marks up to half as wide stand out."""
_PEAK_SHARE = 0.02
_SPANNED_SHARE, _MAX_LINE_FILL = 0.7, 0.5
_SAMPLES_ACROSS = 32
_MAX_SEARCHED_AREAS = 8


def outline_round_spot(finding: Finding, image: Array) -> Finding:
    """If a box holds a solid spot, give it the spot's own mask. That drops its corners and adds what it cut off."""
    x, y, width, height = map(int, finding.box)
    if finding.mask is not WHOLE_BOX or min(width, height) < _MIN_SIDE_PX:
        return finding
    reach = max(_MIN_SURROUND_PX, round(_SURROUND_SHARE * max(width, height)))
    left, top, across, down = box_within(image_size(image), x - reach, y - reach, x + width + reach, y + height + reach)
    window = image[top : top + down, left : left + across]
    box = np.s_[y - top : y - top + height, x - left : x - left + width]
    around = np.ones(window.shape, bool)
    around[box] = False
    if not around.any():
        return finding
    deviation = cv2.absdiff(window, np.full_like(window, np.median(window[around])))
    usual = max(1, float(np.median(deviation[around])))
    columns, rows = ((np.arange(side, dtype=np.float32) + 0.5) * 2 / side - 1 for side in (width, height))
    ellipse = columns**2 + rows[:, None] ** 2 <= 1
    clear = deviation >= _CLEARLY_MARKED * usual
    if clear[box][ellipse].mean() < _MIN_FILL:
        return finding
    patches = cv2.connectedComponents(clear.view(np.uint8))[1]
    spot = patches == np.bincount(patches[box][clear[box]]).argmax()
    # A spot that goes on through its surroundings has no known end, so the whole box is the safer measure.
    if np.count_nonzero(spot) > np.count_nonzero(spot[1:-1, 1:-1]):
        return finding
    spot[box] |= ellipse | (deviation[box] >= _MARKED * usual)
    return _with_mask(finding, spot.view(np.uint8), left, top)


def trace_continuations(findings: Sequence[Finding], image: Array, ignored: Array | None) -> Iterator[Finding]:
    """The marks that reach out of these findings' boxes, or cross them from corner to corner.

    The work is limited to several times the image's area.
    """
    budget = _MAX_SEARCHED_AREAS * image.size
    for finding in findings:
        x, y, width, height = map(int, finding.box)
        near, found = _REACH * max(width, height), None
        for reach in (near, max(image.shape)):
            around = box_within(image_size(image), x - reach, y - reach, x + width + reach, y + height + reach)
            left, top, across, down = around
            if across * down > budget:
                break
            budget -= across * down
            window = np.s_[top : top + down, left : left + across]
            box = np.s_[y - top : y - top + height, x - left : x - left + width]
            mark = _mark(image[window], box, None if ignored is None else ignored[window])
            if mark is None:
                break
            if cv2.countNonZero(mark) == cv2.countNonZero(mark[box]) and not _is_slanted_line(mark[box]):
                break
            found = _with_mask(finding, mark, left, top)
            if cv2.countNonZero(mark) == cv2.countNonZero(mark[2:-2, 2:-2]):
                break
        if found:
            yield found


def _is_slanted_line(mark: Array) -> bool:
    """Whether the mark crosses its box diagonally. By its box alone, it would be taken for a round spot."""
    width, height = cv2.boundingRect(mark)[2:]
    spans_box = min(width / mark.shape[1], height / mark.shape[0]) >= _SPANNED_SHARE
    return spans_box and cv2.countNonZero(mark) <= _MAX_LINE_FILL * width * height


def _with_mask(finding: Finding, mask: Array, left: int, top: int) -> Finding:
    """The finding with this mask, whose top left corner is given, and with the box around the mask."""
    x, y, width, height = cv2.boundingRect(mask)
    return replace(finding, box=(left + x, top + y, width, height), mask=mask[y : y + height, x : x + width])


def _mark(window: Array, box: tuple[slice, slice], ignored: Array | None) -> Array | None:
    """The connected patch that fills most of the box, outlined at half of its contrast."""
    step = max(1, min(window.shape) // _SAMPLES_ACROSS)
    contrast = cv2.blur(window, (3, 3)).astype(np.int16) - cv2.medianBlur(window, _SURFACE_PX)
    darkest, brightest = np.quantile(contrast[box], (_PEAK_SHARE, 1 - _PEAK_SHARE))
    peak = max(-darkest, brightest)
    if peak < _MIN_CONTRAST * max(1, np.median(np.abs(contrast[::step, ::step]))):
        return None
    raised = contrast >= peak / 2 if brightest == peak else contrast <= -peak / 2
    if ignored is not None:
        raised &= ignored == 0
    # A scratch fades here and there, so gaps of two pixels do not end it.
    patches = cv2.connectedComponents(cv2.dilate(raised.view(np.uint8), np.ones((3, 3), np.uint8)))[1]
    if not len(inside := patches[box][raised[box]]):
        return None
    mark = raised & (patches == np.bincount(inside).argmax())
    # What runs right through the window, and beside the box's middle, is an edge of the part.
    crosses = (mark[0].any() and mark[-1].any()) or (mark[:, 0].any() and mark[:, -1].any())
    middle = mark[box][tuple(slice(side // 3, side - side // 3) for side in mark[box].shape)]
    return None if crosses and not middle.any() else mark.view(np.uint8)
