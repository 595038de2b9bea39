"""What every renderer offers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from station.domain.arrays import Array


@dataclass(frozen=True)
class RenderedView:
    """One view of a part, both uint8. The mask is 255 on the defect, and all zero if this shot shows none."""

    frame: Array
    mask: Array


@dataclass(frozen=True)
class Renderer:
    """`render` takes a seed and a defect (None for a good part), and gives a shot for each of the recipe's views."""

    noun: str
    defects: tuple[str, ...]
    render: Callable[[int, str | None], Sequence[RenderedView]]
