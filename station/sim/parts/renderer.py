"""Defines what every renderer of parts provides."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from station.domain import Array, Verdict


@dataclass(frozen=True)
class PartTruth:
    """Holds what a rendered part really is, to compare with what the station measures and reads.

    `label` is `good` or the defect, and `verdict` is what the part deserves. `values` has the true sizes and counts,
    named as in the shipped recipe. `code` is None if the part has no code that can be read.
    `pose` is the x and y of the part's centre in pixels, and its angle in degrees, clockwise in the picture.
    """

    label: str
    verdict: Verdict
    values: Mapping[str, float] = field(default_factory=dict)
    code: str | None = None
    pose: tuple[float, float, float] | None = None


@dataclass(frozen=True)
class RenderedView:
    """Holds one view of a part and its mask, both uint8. The mask is 255 on a defect and 0 elsewhere.

    If the part is measured, `truth` has one entry for it, or one for each nest of a tray.
    """

    frame: Array
    mask: Array
    truth: tuple[PartTruth, ...] = ()


@dataclass(frozen=True)
class Renderer:
    """Renders one kind of part. `render` takes a seed and a defect, or None, and returns each of the recipe's views.

    `reworked` lists the defects for which the shipped recipe gives rework, unless a rule of the recipe says otherwise.
    Only the demo shows `demo_defects`. A labelled folder leaves them out, because the model must not learn them.
    """

    noun: str
    defects: tuple[str, ...]
    render: Callable[[int, str | None], Sequence[RenderedView]]
    reworked: tuple[str, ...] = ()
    demo_defects: tuple[str, ...] = ()


def deserved_verdict(defect: str | None, reworked: Sequence[str]) -> Verdict:
    return Verdict.ACCEPT if defect is None else Verdict.REWORK if defect in reworked else Verdict.REJECT
