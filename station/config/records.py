"""The station file's `records` section."""

from typing import Annotated, Literal

from pydantic import Field

from station.config.yaml_file import Section

Days = Annotated[int, Field(ge=1, le=36_500)]


class RecordsConfig(Section):
    """By default no record is ever deleted, and the line stops when the disk is full."""

    max_days: Days | None = None
    max_mb: Annotated[int, Field(ge=1, le=10**9)] | None = None
    when_disk_full: Literal["stop", "overwrite"] = "stop"
