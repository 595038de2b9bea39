"""Telling the rows that a camera has lost from the rows that show only a plain ground or a black part."""

from itertools import groupby

import numpy as np

from station.domain import Array, as_8_bit, as_grey
from station.vision.checks.grey_levels import BLACK, GreyLevels

_MIN_STEP_SAMPLES = 3
_SUDDEN, _SUDDEN_WITH_TEXTURE = 0.97, 0.8
_WHOLE_ROW = 0.9


def lost_share(frame: Array, rows: slice, levels: GreyLevels, *, has_soft_edges: bool) -> float:
    """The share of these rows that lie in a blank band across the whole frame, which ends with a sudden step.

    A lens spreads every real edge over several rows. In a rendered picture that has no such blur, a step between the
    ground and a part is taken as real.
    """
    samples = as_8_bit(as_grey(np.ascontiguousarray(frame[:, :: max(1, frame.shape[1] // 128)])))
    lowest, highest = samples.min(axis=1), samples.max(axis=1)
    blank_levels = np.where(highest < BLACK, 0, np.where(lowest == highest, lowest.astype(int), -1))
    lost, start = np.zeros(len(frame), bool), 0
    for level, run in groupby(blank_levels.tolist()):
        end = start + sum(1 for _ in run)
        if level >= 0 and end - start > 1:
            is_ground = abs(level - levels.ground) < levels.contrast / 4
            needed = _WHOLE_ROW * samples.shape[1] if is_ground and not has_soft_edges else _MIN_STEP_SAMPLES
            ends = ((end - 1, end, end + 2), (start, start - 1, start - 3))
            steps = (_sudden_step(samples[list(each)], levels) for each in ends if 0 <= each[2] < len(frame))
            lost[start:end] = any(width >= needed for width in steps)
        start = end
    return float(lost[rows].mean())


def _sudden_step(rows: Array, levels: GreyLevels) -> int:
    """How many pixels of the second row differ from the first as much as those of the third do."""
    first, later = np.abs(rows[1:].astype(np.float32) - rows[0])
    differ = first > levels.contrast / 10
    needed = _SUDDEN if levels.are_both_plain or differ.mean() < _WHOLE_ROW else _SUDDEN_WITH_TEXTURE
    return int(differ.sum()) if differ.any() and np.median(first[differ] / later[differ].clip(1)) >= needed else 0
