"""The keys of a region's `gates`."""

from functools import cache
from typing import Annotated, Literal

from pydantic import Field

from station.config import Section

PictureKind = Literal["surface", "part", "silhouette"]
_EDGE_KEYS = {"picture", "max_edge_width", "max_edge_shift"}


class ImageCheckLimits(Section):
    """The limits of the image checks. A picture outside them is a fault. No check can be switched off."""

    picture: PictureKind | None = None
    """What the region shows: a `surface`, a `part` on a plain ground, or a backlit `silhouette`. Without this key, it
    is a surface if you change one of the next seven limits. Otherwise Station recognises it in each picture."""
    min_brightness: Annotated[float, Field(ge=5, le=250)] = 20
    """The lowest mean grey level. For a part or a silhouette, it is the level of the part or the ground, whichever is
    brighter."""
    max_saturated: Annotated[float, Field(ge=0, le=0.8)] = 0.3
    """The largest share of pixels with a grey level of 250 or more. A silhouette's ground may be white. There it is the
    highest grey level of the part, as a share of white."""
    min_contrast: Annotated[float, Field(ge=1, le=128)] = 4
    """The lowest standard deviation of the grey levels. For a part or a silhouette, it is half the difference between
    the part and the ground."""
    max_noise: Annotated[float, Field(gt=0, le=0.9)] = 0.75
    """The most pixel noise, divided by the fine detail. A picture of pure noise measures 1."""
    max_blank_rows: Annotated[float, Field(ge=0, le=0.5)] = 0.05
    """The largest share of rows that have only one grey level. A plain ground and a silhouette do not count."""
    max_blank_area: Annotated[float, Field(ge=0, le=0.8)] = 0.3
    """The largest share of the region that is black or flat. A plain ground and a silhouette do not count."""
    min_sharpness: Annotated[float, Field(ge=0.5, le=100)] = 1.7
    """For a surface or a part: the least fine detail along the weaker direction, in percent of the brightness."""
    max_edge_width: Annotated[float, Field(ge=1, le=16)] = 6
    """For a silhouette: the longest distance in which its edges may rise from 10% to 90%, in pixels of the frame."""
    max_edge_shift: Annotated[float, Field(gt=0, le=5)] = 0.4
    """For a silhouette: how many pixels overexposure may move its edges. It makes the part look smaller."""

    @property
    def recognises_picture(self) -> bool:
        """Limits that somebody has chosen for a surface must not be used in another way."""
        return self.picture is None and not self.model_dump(exclude_defaults=True, exclude=_EDGE_KEYS)

    @classmethod
    @cache
    def widest(cls) -> "ImageCheckLimits":
        """The limits that pass the most pictures."""
        ranges = ((name, ends) for name, ends in cls.model_json_schema()["properties"].items() if name != "picture")
        return cls(**{name: ends["minimum" if name.startswith("min") else "maximum"] for name, ends in ranges})
