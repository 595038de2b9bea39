"""The station file's `evidence` section, and what is kept beside a frame."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from station.config.records import Days
from station.config.yaml_file import Section

Outline = list[list[list[int]]]
"""One defect's pieces, each as the x and y of the pixels at its corners."""


@dataclass(frozen=True)
class CompressedImage:
    """One view of a part, as the content of a file with this suffix."""

    suffix: str
    data: bytes


class ImageStoreConfig(Section):
    """The oldest images are deleted to stay under `max_mb`, and to leave `min_free_mb` of the disk to the records.

    Without `max_mb`, the limit follows the size of the disk. `accepts_one_in` is the sample of accepts that keep their
    lossless frames. Every part keeps a compressed image, unless `jpeg_quality` is 0.
    """

    max_mb: Annotated[int, Field(ge=1, le=10**9)] | None = None
    min_free_mb: Annotated[int, Field(ge=100, le=10**9)] = 2_000
    max_days: Days | None = None
    accepts_one_in: Annotated[int, Field(ge=1, le=10**9)] = 100
    jpeg_quality: Annotated[int, Field(ge=0, le=100)] = 90
