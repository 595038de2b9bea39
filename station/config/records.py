"""The station file's `records` section."""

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
