"""The station file's `evidence` section, which sets the limits of the image store."""

from typing import Annotated

from pydantic import Field

from station.config.records import Days
from station.config.yaml_file import Section


class ImageStoreConfig(Section):
    """Which images of parts are stored, and for how long. The oldest are deleted first, but never marked ones."""

    max_mb: Annotated[int, Field(ge=1, le=10**9)] | None = None
    """The most space that all images may take, in MB. Without it, they may take half of the disk."""
    min_free_mb: Annotated[int, Field(ge=100, le=10**9)] = 2_000
    """The space that the images leave free on the disk for the records, in MB."""
    max_days: Days | None = None
    """The age in days at which images are deleted. Without it, they are deleted only to make room."""
    accepts_one_in: Annotated[int, Field(ge=1, le=10**9)] = 100
    """One in this many accepted parts keeps its lossless frames. All other verdicts always keep them."""
    jpeg_quality: Annotated[int, Field(ge=0, le=100)] = 90
    """The quality of the compressed image that every part keeps. With 0, no compressed images are stored."""
