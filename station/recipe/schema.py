"""A recipe: everything that belongs to one product."""

from collections import Counter
from collections.abc import Iterable
from functools import cache
from typing import Annotated, Literal, Self, get_args

from pydantic import Field, model_validator

from station.config.cameras import Exposure, LineScan
from station.config.lights import LightSetting
from station.config.yaml_file import Name, Section, Text
from station.recipe.steps import ClaheStep, GrooveLocator, OutlineLocator, RectangleStep, Shape, Step
from station.vision.findings.settings import ModelSettings, Tiles
from station.vision.model_spec import ANOMALY

Score = Annotated[float, Field(ge=0.001, lt=1)]
Size = Annotated[float, Field(gt=0)]
MAX_DEADLINE_MS = 60_000
Milliseconds = Annotated[int, Field(ge=1, le=MAX_DEADLINE_MS)]
Edge = Literal["left", "top", "right", "bottom"]
EDGES: tuple[Edge, ...] = get_args(Edge)
PixelFormat = Literal[
    "Mono8", "Mono12",
    "BayerRG8", "BayerBG8", "BayerGR8", "BayerGB8",
    "BayerRG12", "BayerBG12", "BayerGR12", "BayerGB12",
]  # fmt: skip


def _refuse_repeats(what: str, names: Iterable[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"two {what} are named {repeated[0]!r}")


class ImageCheckLimits(Section):
    """Limits on the picture itself. Their ranges leave no way to switch one off."""

    min_brightness: Annotated[float, Field(ge=5, le=250)] = 20
    max_saturated: Annotated[float, Field(ge=0, le=0.8)] = 0.3
    min_contrast: Annotated[float, Field(ge=1, le=128)] = 4
    max_noise: Annotated[float, Field(gt=0, le=0.9)] = 0.75
    max_blank_rows: Annotated[float, Field(ge=0, le=0.5)] = 0.05
    max_blank_area: Annotated[float, Field(ge=0, le=0.8)] = 0.3
    min_sharpness: Annotated[float, Field(ge=0.5, le=100)] = 1.7

    @classmethod
    @cache
    def widest(cls) -> "ImageCheckLimits":
        """Each at the lenient end of its range."""
        ranges = cls.model_json_schema()["properties"].items()
        return cls(**{name: ends["minimum" if name.startswith("min") else "maximum"] for name, ends in ranges})


class Rule(Section):
    """Applies when `count` defects of the class each reach every limit given.

    An `accept` rule only states where the class is tolerated. It never overrides another rule.
    """

    kind: Name = Field(alias="class")
    verdict: Literal["reject", "rework", "accept"]
    score: Score | None = None
    area_px: Size | None = None
    area_mm2: Size | None = None
    length_px: Size | None = None
    length_mm: Size | None = None
    count: Annotated[int, Field(ge=1, le=100)] = 1
    zone: Name | None = None

    @property
    def sizes(self) -> dict[str, float]:
        """The limits on size that it gives, by their keys."""
        limits = {name: getattr(self, name) for name in ("area_px", "area_mm2", "length_px", "length_mm")}
        return {name: limit for name, limit in limits.items() if limit}


class AnomalySettings(Section):
    """A model of good parts beside the region's own, for defects that nobody has labelled."""

    model: Text
    threshold: Score
    verdict: Literal["reject", "rework"] = "rework"


class Region(Section):
    """A piece of a frame, the model that looks at it and the rules for what it finds.

    At `measure_at_edges` the part ends or another picture overlaps, so a defect there counts at the size that is seen.
    """

    name: Name
    steps: Annotated[tuple[Step, ...], Field(max_length=50)] = ()
    gates: ImageCheckLimits = ImageCheckLimits()
    model: Text
    anomaly: AnomalySettings | None = None
    tiles: Tiles = Tiles()
    threshold: Score = 0.5
    doubt: Score | None = None
    zones: dict[Name, Shape] = Field(default={}, max_length=50)
    measure_at_edges: Annotated[tuple[Edge, ...], Field(max_length=4)] = ()
    rules: Annotated[tuple[Rule, ...], Field(max_length=200)] = ()

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if self.doubt is not None and self.doubt >= self.threshold:
            raise ValueError(f"doubt ({self.doubt}) must lie under the threshold ({self.threshold})")
        enhanced = False
        for step in self.steps:
            if enhanced and isinstance(step, RectangleStep | OutlineLocator | GrooveLocator):
                raise ValueError(f"step {step.step} must come before clahe, so that the gates see the region as shot")
            enhanced |= isinstance(step, ClaheStep)
        return self

    @property
    def lowest_score(self) -> float:
        """Under this, nothing that the model finds can change the verdict."""
        return min(score for score in (self.threshold, self.doubt, *(rule.score for rule in self.rules)) if score)

    @property
    def limits_size(self) -> bool:
        return any(rule.sizes for rule in self.rules)

    @property
    def model_settings(self) -> ModelSettings:
        return ModelSettings(self.tiles, self.threshold, self.lowest_score, self.limits_size)

    @property
    def models(self) -> tuple[str, ...]:
        return (self.model, self.anomaly.model) if self.anomaly else (self.model,)

    def for_anomaly(self, anomaly: AnomalySettings) -> "Region":
        """The same piece of the frame, as the anomaly model alone judges it."""
        rules = (Rule.model_validate({"class": ANOMALY, "verdict": anomaly.verdict}),)
        own = {"model": anomaly.model, "threshold": anomaly.threshold, "rules": rules}
        return self.model_copy(update={**own, "doubt": None, "anomaly": None})


class View(Section):
    """One shot of the part."""

    name: Name
    camera: Name
    exposure_us: Exposure
    gain_db: Annotated[float, Field(ge=0, le=48)] = 0
    gain_raw: Annotated[int, Field(ge=0, le=65535)] | None = None
    pixel_format: PixelFormat = "Mono8"
    line_scan: LineScan | None = None
    lights: Annotated[tuple[LightSetting, ...], Field(max_length=16)] = ()
    calibration: Text | None = None
    regions: Annotated[tuple[Region, ...], Field(min_length=1, max_length=32)]

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        _refuse_repeats("regions", (region.name for region in self.regions))
        return self


class RejectRate(Section):
    percent: Annotated[float, Field(gt=0, lt=100)]
    parts: Annotated[int, Field(ge=2, le=100_000)]


class StopLimits(Section):
    """When the line should stop for a person, and how often one part ID may go to rework."""

    rejects_in_a_row: Annotated[int, Field(ge=1, le=100_000)] | None = None
    reject_rate: RejectRate | None = None
    max_reworks: Annotated[int, Field(ge=1, le=100)] | None = None


class MasterPart(Section):
    """A known part, with the verdict that it must get and, if named, a class of defect that must be found on it."""

    name: Name
    verdict: Literal["accept", "reject", "rework"]
    kind: Name | None = Field(default=None, alias="class")


class MasterCheckSettings(Section):
    interval_minutes: Annotated[float, Field(ge=0.1, le=44_640)] = 480
    parts: Annotated[tuple[MasterPart, ...], Field(max_length=20)]

    @model_validator(mode="after")
    def _can_prove_something(self) -> Self:
        _refuse_repeats("masters", (part.name for part in self.parts))
        if {part.verdict == "accept" for part in self.parts} != {True, False}:
            raise ValueError("a check needs a good master and a bad one")
        return self


class Recipe(Section):
    format: Literal[1] = 1
    number: Annotated[int, Field(ge=1, le=65535)]
    description: Annotated[str, Field(max_length=1000)] = ""
    deadline_ms: Milliseconds = 500
    span_ms: Milliseconds = 100
    interval_ms: Annotated[int, Field(ge=1, le=3_600_000)] | None = None
    stops: StopLimits = StopLimits()
    masters: MasterCheckSettings | None = None
    views: Annotated[tuple[View, ...], Field(min_length=1, max_length=32)]

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        _refuse_repeats("views", (view.name for view in self.views))
        for camera in self.cameras:
            if len({view.pixel_format for view in self.views_of(camera)}) > 1:
                raise ValueError(f"the views of camera {camera!r} must share one pixel_format")
        return self

    @property
    def regions(self) -> list[tuple[View, Region]]:
        """Every region with its view, in the order in which they are inspected."""
        return [(view, region) for view in self.views for region in view.regions]

    @property
    def cameras(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(view.camera for view in self.views))

    def views_of(self, camera: str) -> tuple[View, ...]:
        return tuple(view for view in self.views if view.camera == camera)
