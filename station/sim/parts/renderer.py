"""Defines what every renderer of parts provides."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from station.domain import Array


@dataclass(frozen=True)
class RenderedView:
    """Holds one view of a part and its mask, both uint8. The mask is 255 on a defect and 0 elsewhere."""

    frame: Array
    mask: Array


@dataclass(frozen=True)
class Renderer:
    """Renders one kind of part. `render` takes a seed and a defect, or None, and returns each of the recipe's views."""

    noun: str
    defects: tuple[str, ...]
    render: Callable[[int, str | None], Sequence[RenderedView]]
