"""The station file's sections `records` and `evidence`, which say how long records and images are kept."""

from typing import Annotated, Literal

from pydantic import Field

from station.config.yaml_file import Section

Days = Annotated[int, Field(ge=1, le=36_500)]


class RecordsConfig(Section):
    """How long the records are kept. By default none is deleted, and the line stops when the disk is full."""

    max_days: Days | None = None
    """The age in days at which records are deleted. Only the time in which the line runs counts."""
    max_mb: Annotated[int, Field(ge=1, le=10**9)] | None = None
    """The size in MB at which the oldest records are deleted. A million parts take about 530 MB."""
    when_disk_full: Literal["stop", "overwrite"] = "stop"
    """Whether the line stops when the disk is full, or new records overwrite the oldest ones."""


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
