"""What the line stores of a part beside its lossless frames: compressed images, and the outlines of defects."""

from dataclasses import dataclass

Outline = list[list[list[int]]]
"""The pieces of one defect. Each piece is a list of the x and y of the pixels at its corners."""


@dataclass(frozen=True)
class CompressedImage:
    """The compressed image of one view of a part, as the content of a file with this suffix."""

    suffix: str
    data: bytes
