"""The printed target: a grid of dots that overfills the field, as SVG at its true size."""

import math
from dataclasses import dataclass

from station.domain import OperationError

DOT_SHARE = 0.4
"""A dot's diameter, as a share of the pitch."""
RULER_MM = 100
LEAST_FIELD_MM, MOST_FIELD_MM = 2, 5000
MOST_RATIO = 20
_SERIES = (1, 1.5, 2, 3, 5, 7)
_DOTS_ON_SHORT_SIDE, _DOTS_ON_A_LINE = 12, 20
_SPARE_DOTS = 3
_MARGIN, _CAPTION = 8, 30


def pitch_for(width_mm: float, height_mm: float | None) -> float:
    """Pitches are at least a third apart, so a sheet taken for another gives a scale that is plainly wrong."""
    most = width_mm / _DOTS_ON_A_LINE if height_mm is None else min(width_mm, height_mm) / _DOTS_ON_SHORT_SIDE
    # The slack keeps a round field, measured a little short, from changing its sheet.
    most *= 1.03
    decade = 10.0 ** math.floor(math.log10(most))
    return round(max(step * decade for step in _SERIES if step * decade <= most * (1 + 1e-9)), 6)


@dataclass(frozen=True)
class DotSheet:
    """The dot sheet for one field of view. It is a drawing at its true size, with two rulers to check the print."""

    pitch_mm: float
    columns: int
    rows: int

    @classmethod
    def fitted(cls, width_mm: float, height_mm: float, *, scan: bool) -> "DotSheet":
        sides = (width_mm, height_mm)
        if not all(LEAST_FIELD_MM <= side <= MOST_FIELD_MM for side in sides):
            limits = f"Each side must be {LEAST_FIELD_MM} to {MOST_FIELD_MM} mm."
            raise OperationError("calibration_field", f"The field of view is {width_mm:g} x {height_mm:g} mm. {limits}")
        if scan:
            sides = (width_mm, min(height_mm, 2 * width_mm))
        if max(sides) > MOST_RATIO * min(sides):
            raise OperationError(
                "calibration_field", f"One side of the field may be at most {MOST_RATIO} times the other."
            )
        pitch = pitch_for(width_mm, None if scan else height_mm)
        columns, rows = (math.ceil(side / pitch) + 2 * _SPARE_DOTS for side in sides)
        return cls(pitch, columns, rows)

    @property
    def size_mm(self) -> tuple[float, float]:
        width, height = (max(RULER_MM + _MARGIN, count * self.pitch_mm) for count in (self.columns, self.rows))
        return 4 * _MARGIN + width, 4 * _MARGIN + height + _CAPTION

    def svg(self) -> str:
        (width, height), pitch, start = self.size_mm, self.pitch_mm, 3 * _MARGIN
        circles = "\n".join(
            f'<circle cx="{start + (x + 0.5) * pitch:.4f}" cy="{start + (y + 0.5) * pitch:.4f}" '
            f'r="{DOT_SHARE * pitch / 2:.4f}"/>'
            for y in range(self.rows)
            for x in range(self.columns)
        )
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:g}mm" height="{height:g}mm" '
            f'viewBox="0 0 {width:g} {height:g}" font-family="sans-serif" font-size="3">\n'
            f'<rect width="{width:g}" height="{height:g}" fill="white"/>\n'
            f"{circles}\n{_rulers(start)}\n{self._caption(height - _CAPTION)}\n</svg>\n"
        )

    def _caption(self, top: float) -> str:
        pitch = f"{self.pitch_mm:g}"
        lines = (
            f"Pitch {pitch} mm. Print at 100%. Ruler X lies along the picture's rows.",
            f"Each ruler is {RULER_MM} mm. If it measures L, enter the pitch {pitch} * L / {RULER_MM}.",
            f"点距 {pitch} mm。按 100% 打印。标尺 X 与图像的行平行。",
            f"每条标尺长 {RULER_MM} mm。若实测为 L 则输入点距 {pitch} * L / {RULER_MM}。",
        )
        return "\n".join(f'<text x="{_MARGIN}" y="{top + 5 * n:g}">{line}</text>' for n, line in enumerate(lines, 1))


def _rulers(start: float) -> str:
    ticks = [(start + mm, 4 if mm % 10 == 0 else 2) for mm in range(RULER_MM + 1)]
    across = f"M{start} {_MARGIN}h{RULER_MM}" + "".join(f"M{at} {_MARGIN}v{length}" for at, length in ticks)
    along = f"M{_MARGIN} {start}v{RULER_MM}" + "".join(f"M{_MARGIN} {at}h{length}" for at, length in ticks)
    return (
        f'<path d="{across}{along}" fill="none" stroke="black" stroke-width="0.15"/>\n'
        f'<text x="{start - 5}" y="{_MARGIN + 3}">X</text><text x="{_MARGIN}" y="{start - 3}">Y</text>'
    )
